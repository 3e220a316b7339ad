package dev.millrace.engine;

import static dev.millrace.engine.Invocation.ENDLESS;
import static dev.millrace.engine.Programs.s32;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.engine.JobStatus.State;
import dev.millrace.status.FeedReceipt;
import dev.millrace.status.OutfeedPage;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.TupleLiteral;
import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import org.apache.commons.io.file.PathUtils;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class JobRestartTest extends EngineFixture {
  @TempDir Path folder;
  private Path store;
  private int crashes;

  @BeforeEach
  void openStore() {
    store = folder.resolve("store");
    restart();
  }

  @OnEachPlatform
  void aShutdownSuspendsAJobWithItsFeedsAndItsRandomState(String platform) {
    List<Literal> expected =
        drain(loop(platform, Steps.NOISY_TOTAL, 4).seed(3).infeed(s32(1), 4).submit()).getFirst();
    Job job = loop(platform, Steps.NOISY_TOTAL, 4).seed(3).labels(Map.of("a", "b")).submit();
    feed(job, -1, 0, LONG, s32(1), s32(1));
    assertThat(job.poll(OptionalLong.empty(), 1, LONG).next()).isEqualTo(1);

    engine.drain(LONG);
    assertRefused(() -> job.feed(s32(1)), Fault.UNAVAILABLE, "suspended");
    assertRefused(() -> job.poll(OptionalLong.of(1), 1, LONG), Fault.UNAVAILABLE, "suspended");
    restart();

    Job again = find(job);
    assertThat(again.labels()).containsEntry("a", "b");
    assertThat(again.undelivered()).isEqualTo(1);
    assertThat(feed(again, -1, 1, LONG, s32(999), s32(1), s32(1)).nextStep()).isEqualTo(4);
    assertThat(drain(again).getFirst()).isEqualTo(expected);
    assertThat(again.join().literal()).isEqualTo(TupleLiteral.of(expected.getLast()));
  }

  @OnEachPlatform
  void replicasThatWereFedUnevenlyGoOnFromOneStep(String platform) {
    Job job = loop(platform, Steps.SHARED_TOTAL, ENDLESS).replicas(2).submit();
    feed(job, 0, 0, LONG, s32(1), s32(2), s32(3));
    feed(job, 1, 0, LONG, s32(10));
    eventually(() -> job.status().replicas().getFirst().infeedSteps() == 2);
    restart();
    Job again = find(job);
    feed(again, 1, 1, LONG, s32(20), s32(30));
    again.closeInfeed();
    assertThat(drain(again)).containsOnly(List.of(s32(11), s32(33), s32(66)));
  }

  @OnEachPlatform
  void anyLoopWithFeedsGoesOnAfterItsBuffersHaveGone(String platform) {
    Job job;
    try (Buffer steps = engine.buffers().upload(Value.of(s32(3)), platform, "")) {
      job = invoke(platform, Steps.PROMPTING).arguments(List.of(steps)).submit();
    }
    job.feed(s32(5));
    restart();
    find(job).feed(s32(7));
    restart();
    Job again = find(job);
    again.feed(s32(1));
    assertThat(again.join().literal()).isEqualTo(s32(39));
    assertThat(drain(again).getFirst()).containsExactly(s32(0), s32(5), s32(12));
  }

  @Test
  void generatedInfeedIsTheSameAfterARestart() {
    String large =
        """
        ENTRY step {
          total = s32[] parameter(0)
          batch = s32[70000] parameter(1)
          first = s32[1] slice(batch), slice={[0:1]}
          value = s32[] reshape(first)
          next = s32[] add(total, value)
          ROOT result = (s32[], s32[]) tuple(next, next)
        }""";
    List<Literal> expected =
        drain(loop("cpu", large, 60).seed(1).randomInfeed(60).submit()).getFirst();
    restart(it -> it.storeDirectory(store).limits(Limits.DEFAULTS.with(Limit.OUTFEED_SIZE, 1000)));
    Job job = loop("cpu", large, 60).seed(1).randomInfeed(60).submit();
    awaitWaitingOn(job, 0, "outfeed");
    restart();
    assertThat(drain(find(job)).getFirst()).isEqualTo(expected);
  }

  @Test
  void jobsThatHaveEndedKeepTheirResultsAndOutfeedUntilTheyAreForgotten() {
    Job done = loop("cpu", Steps.TOTAL, 2).infeed(s32(4), 2).submit();
    Job failed = loop("cpu", Steps.TOTAL, 2).infeed(s32(4), 1).submit();
    Job plain =
        invoke("cpu", Programs.adding(1)).arguments(Programs.f32s(1, 2, 3)).compare(true).submit();
    Result result = plain.join();
    done.join();
    String message = failed.await(LONG).problem().orElseThrow().getMessage();
    restart();
    restart();

    assertThat(engine.jobs().list("")).hasSize(3);
    assertThat(find(plain).join()).isEqualTo(result);
    assertThat(find(done).join().literal()).isEqualTo(TupleLiteral.of(s32(8)));
    assertThat(drain(find(done)).getFirst()).containsExactly(s32(4), s32(8));
    assertRefused(find(failed)::join, Fault.INFEED_EXHAUSTED, message);
    assertThat(Steps.describe(find(failed).state(0))).isEqualTo("1: 4");
    assertRefused(() -> engine.jobs().get(done.id(), "another"), Fault.NOT_FOUND, "no job");

    engine.jobs().list("").forEach(engine.jobs()::delete);
    restart();
    assertThat(engine.jobs().list("")).isEmpty();
    assertThat(store.resolve("jobs")).isEmptyDirectory();
  }

  @Test
  void afterACrashAJobThatWasNotDurableHasFailedAndSaysSo() throws IOException {
    Job suspendedOnce = loop("cpu", Steps.TOTAL, ENDLESS).submit();
    suspendedOnce.feed(s32(5));
    suspendedOnce.poll(OptionalLong.of(0), 1, LONG);
    restart();
    find(suspendedOnce).feed(s32(6));
    Job fresh = loop("cpu", Steps.TOTAL, ENDLESS).submit();
    crash();
    for (Job job : List.of(suspendedOnce, fresh)) {
      assertThat(find(job).status().state()).isEqualTo(State.FAILED);
      assertRefused(find(job)::join, Fault.UNAVAILABLE, "crashed", "not durable");
    }
    assertThat(Steps.describe(find(suspendedOnce).state(0))).isEqualTo("1: 5");
  }

  @OnEachPlatform
  void aDurableJobShowsTheSameOutfeedInTheSameOrderAfterACrash(String platform) throws IOException {
    Job job = loop(platform, Steps.SHARED_TOTAL, ENDLESS).replicas(4).durable(true).submit();
    for (int step = 0; step < 20; step++) {
      feed(job, -1, step, LONG, s32(step));
    }
    job.follow(0, 1, LONG);
    eventually(() -> job.peek(OptionalLong.of(0), 100, LONG).next() == 80);
    OutfeedPage before = job.peek(OptionalLong.of(0), 100, LONG);
    job.poll(OptionalLong.empty(), 7, LONG);
    crash();
    assertThat(find(job).undelivered()).isEqualTo(7);
    assertThat(find(job).peek(OptionalLong.of(0), 100, LONG)).isEqualTo(before);
    find(job).closeInfeed();
    crash();
    assertThat(find(job).join().literals()).containsOnly(TupleLiteral.of(s32(4 * 190)));
    crash();
    assertThat(find(job).status().state()).isEqualTo(State.SUCCEEDED);
    assertThat(find(job).peek(OptionalLong.of(0), 100, LONG).values()).isEqualTo(before.values());
  }

  @Test
  void aJobThatCannotGoOnHereWaitsInTheStoreUntilItCanOrIsDeleted() {
    Job kept = loop("cpu", Steps.SHARED_TOTAL, 1).replicas(4).submit();
    Job unwanted = loop("cpu", Steps.SHARED_TOTAL, 1).replicas(4).submit();
    restart(settings -> settings.storeDirectory(store).hostDevices(2));
    for (Job job : List.of(kept, unwanted)) {
      assertRefused(() -> find(job), Fault.UNAVAILABLE, "4 replicas", "2 devices");
    }
    assertThat(engine.jobs().deleteStranded(unwanted.id(), "another")).isFalse();
    assertThat(engine.jobs().deleteStranded(unwanted.id(), "")).isTrue();
    restart();
    assertRefused(() -> find(unwanted), Fault.NOT_FOUND, "no job");
    find(kept).feed(s32(1));
    assertThat(find(kept).join().literal()).isEqualTo(TupleLiteral.of(s32(4)));
  }

  @Test
  void aCancelledDurableJobStaysCancelled() throws IOException {
    Job job = loop("cpu", Steps.TOTAL, ENDLESS).durable(true).submit();
    job.cancel();
    crash();
    assertThat(find(job).status().state()).isEqualTo(State.CANCELLED);
  }

  @Test
  void aRecordThatACrashHasCutOffIsLeftOut() throws IOException {
    Job job = loop("cpu", Steps.TOTAL, ENDLESS).durable(true).submit();
    job.feed(s32(1));
    long whole = Files.size(fileOf(job));
    job.feed(s32(2));
    byte[] bytes = Files.readAllBytes(fileOf(job));
    for (long length = whole + 1; length < bytes.length; length += 17) {
      engine.close();
      Files.write(fileOf(job), Arrays.copyOf(bytes, (int) length));
      restart();
      assertThat(feed(find(job), -1, 0, LONG, s32(1), s32(20)).nextStep()).isEqualTo(2);
      assertThat(find(job).follow(0, 1, LONG).values()).hasSize(1);
      assertThat(find(job).follow(1, 1, LONG).values().getFirst().value()).isEqualTo(s32(21));
    }
  }

  @Test
  void aDiskThatTakesNothingHoldsTheFeederUpAndLosesNothing() throws IOException {
    Job job = loop("cpu", Steps.TOTAL, ENDLESS).durable(true).submit();
    job.feed(s32(1));
    Path aside = Files.move(fileOf(job), folder.resolve("aside"));
    Files.createSymbolicLink(fileOf(job), Path.of("/dev/full"));

    FeedReceipt receipt = feed(job, -1, 1, Duration.ZERO, s32(2));
    assertThat(receipt.nextStep()).isEqualTo(1);
    assertThat(receipt.refusal().map(MillraceException::fault)).contains(Fault.BUSY);
    assertThat(receipt.refusal().orElseThrow()).hasMessageContaining("millrace.store-directory");
    assertRefused(() -> job.poll(OptionalLong.of(0), 1, LONG), Fault.BUSY, "lost nothing");

    Files.delete(fileOf(job));
    Files.move(aside, fileOf(job));
    feed(job, -1, 1, LONG, s32(2));
    job.closeInfeed();
    crash();
    assertThat(drain(find(job)).getFirst()).containsExactly(s32(1), s32(3));
  }

  @Test
  void snapshotsBoundTheLog() throws IOException {
    String step =
        """
        ENTRY step {
          total = s32[] parameter(0)
          batch = s32[262144] parameter(1)
          first = s32[1] slice(batch), slice={[0:1]}
          value = s32[] reshape(first)
          ROOT next = s32[] add(total, value)
        }""";
    Job job = loop("cpu", step, ENDLESS).durable(true).submit();
    ArrayLiteral mebibyte = Programs.filled(262144, 1);
    for (int i = 0; i < 24; i++) {
      job.feed(mebibyte);
    }
    eventually(() -> Files.size(fileOf(job)) < 9 << 20);
    crash();
    find(job).closeInfeed();
    assertThat(find(job).join().literal()).isEqualTo(TupleLiteral.of(s32(24)));
  }

  /**
   * The files are those of format 1: a suspended job, a durable one that crashed, and an ended one.
   */
  @Test
  void opensTheJobsOfFormat1() throws IOException, URISyntaxException {
    engine.close();
    store = folder.resolve("fixture");
    PathUtils.copyDirectory(Path.of(getClass().getResource("jobs-1").toURI()), store);
    restart();
    List<Job> jobs = engine.jobs().list("");
    assertThat(jobs).hasSize(3);

    feed(jobs.get(0), -1, 2, LONG, s32(1));
    assertThat(jobs.get(0).join().literal()).isEqualTo(s32(39));
    assertThat(drain(jobs.get(0)).getFirst()).containsExactly(s32(0), s32(5), s32(12));

    assertThat(jobs.get(1).join().literal()).isEqualTo(TupleLiteral.of(s32(8)));

    feed(jobs.get(2), 1, 2, LONG, s32(30));
    jobs.get(2).closeInfeed();
    assertThat(drain(jobs.get(2))).containsOnly(List.of(s32(11), s32(33), s32(66)));
  }

  private void restart() {
    restart(settings -> settings.storeDirectory(store));
  }

  /** Goes on from a copy of the store as it is now, which the old engine cannot add to. */
  private void crash() throws IOException {
    Path copy = folder.resolve("crash-" + crashes++);
    for (String part : List.of("jobs", "contents")) {
      Files.createDirectories(copy.resolve(part));
      if (Files.exists(store.resolve(part))) {
        PathUtils.copyDirectory(store.resolve(part), copy.resolve(part));
      }
    }
    store = copy;
    restart();
  }

  private Path fileOf(Job job) {
    return store.resolve("jobs").resolve(job.id() + ".job");
  }

  private Job find(Job job) {
    return engine.jobs().get(job.id(), "");
  }

  private Invocation loop(String platform, String step, long steps) {
    return Steps.loop(engine, platform, step, steps);
  }
}
