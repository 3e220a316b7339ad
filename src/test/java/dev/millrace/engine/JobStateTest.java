package dev.millrace.engine;

import static dev.millrace.engine.Invocation.ENDLESS;
import static dev.millrace.engine.Programs.s32;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.engine.JobStatus.State;
import dev.millrace.status.DeviceStatus;
import dev.millrace.status.LoopState;
import dev.millrace.status.OutfeedPage;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.TupleLiteral;
import java.time.Duration;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class JobStateTest extends EngineFixture {
  @OnEachPlatform
  void stateCanBeReadWhileAJobWaitsAndAfterItsEnd(String platform) {
    Job job = loop(platform, Steps.TOTAL, 4).submit();
    assertThat(states(job)).containsExactly("0: 0");
    feedAndAwait(job, 1, 2, 3);
    assertThat(states(job)).containsExactly("3: 6");
    job.feed(s32(4));
    assertThat(job.join().literal()).isEqualTo(TupleLiteral.of(s32(10)));
    assertThat(states(job)).containsExactly("4: 10");
  }

  @OnEachPlatform
  void runningReplicasGiveTheirStateAtOneStep(String platform) {
    Job job =
        loop(platform, Steps.SHARED_TOTAL, ENDLESS).replicas(4).infeed(s32(1), ENDLESS).submit();
    var reader = inBackground(() -> drain(job));
    long last = 0;
    while (last < 300) {
      List<LoopState> all = job.state();
      assertThat(all.getFirst().step()).isGreaterThanOrEqualTo(last);
      last = all.getFirst().step();
      assertThat(all.stream().map(Steps::describe)).containsOnly(last + ": " + 4 * last);
    }
    assertThat(job.cancel().state()).isEqualTo(State.CANCELLED);
    long steps = job.state(0).step();
    assertThat(states(job)).containsOnly(steps + ": " + 4 * steps);
    assertThat(reader.join()).allSatisfy(values -> assertThat(values).hasSize((int) steps));
  }

  @OnEachPlatform
  void aReplicaThatWaitsForAnotherWithinAStepGivesTheStepBefore(String platform) {
    Job job = loop(platform, Steps.SHARED_TOTAL, ENDLESS).replicas(2).submit();
    feed(job, 0, 0, LONG, s32(1), s32(2), s32(3));
    feed(job, 1, 0, LONG, s32(10), s32(20));
    awaitWaitingOn(job, 0, "all-reduce");
    eventually(() -> job.status().replicas().getFirst().infeedSteps() == 3);
    assertThat(states(job)).containsExactly("2: 33", "2: 33");
    feed(job, 1, 2, LONG, s32(30));
    job.closeInfeed();
    assertThat(job.join().literals()).containsOnly(TupleLiteral.of(s32(66)));
    assertThat(drain(job)).containsOnly(List.of(s32(11), s32(33), s32(66)));
  }

  @OnEachPlatform
  void replicasThatNeverMeetKeepTheirOwnPace(String platform) {
    Job job = loop(platform, Steps.TOTAL, ENDLESS).replicas(2).submit();
    feed(job, 0, 0, LONG, s32(1), s32(2));
    eventually(() -> job.status().replicas().getFirst().outfeedSteps() == 2);
    assertThat(states(job)).containsExactly("2: 3", "0: 0");
  }

  @OnEachPlatform
  void aLoopThatWaitsWithinAStepHasAStateToo(String platform) {
    Job job = invoke(platform, Steps.PROMPTING).arguments(s32(3)).submit();
    feedAndAwait(job, 5, 7);
    awaitWaitingOn(job, 0, "infeed");
    eventually(() -> job.status().replicas().getFirst().outfeedSteps() == 3);
    assertThat(states(job)).containsExactly("2: 12");
    job.feed(s32(1));
    assertThat(job.join().literal()).isEqualTo(s32(39));
    assertThat(drain(job).getFirst()).containsExactly(s32(0), s32(5), s32(12));
    assertThat(states(job)).containsExactly("3: 13");
  }

  @OnEachPlatform
  void aCancelOrATimeoutWithinAStepKeepsTheStepBefore(String platform) {
    Job cancelled = loop(platform, Steps.STUCK_AT_ZERO, ENDLESS).submit();
    Job late = loop(platform, Steps.STUCK_AT_ZERO, 9).timeout(Duration.ofSeconds(1)).submit();
    for (Job job : List.of(cancelled, late)) {
      feed(job, -1, 0, LONG, s32(1), s32(2), s32(0));
    }
    eventually(() -> cancelled.status().replicas().getFirst().infeedSteps() == 3);
    assertThat(cancelled.cancel().state()).isEqualTo(State.CANCELLED);
    assertThat(late.await(LONG).problem().map(MillraceException::fault)).contains(Fault.TIMEOUT);
    for (Job job : List.of(cancelled, late)) {
      assertThat(states(job)).containsExactly("2: 3");
      assertThat(drain(job).getFirst()).containsExactly(s32(1), s32(3));
    }
  }

  @OnEachPlatform
  void closingTheInfeedEarlyFailsACountedLoopButKeepsItsState(String platform) {
    Job job = loop(platform, Steps.SHARED_TOTAL, 60).replicas(2).submit();
    feed(job, -1, 0, LONG, s32(1), s32(2));
    feed(job, 0, 2, LONG, s32(100));
    job.closeInfeed();
    assertRefused(job::join, Fault.INFEED_EXHAUSTED, "after 2 steps");
    assertThat(states(job)).containsExactly("2: 6", "2: 6");
  }

  @Test
  void aLateCancelForgetsNothing() {
    Job job = loop("cpu", Steps.TOTAL, 1).submit();
    job.feed(s32(5));
    job.join();
    assertThat(job.cancel().result()).isPresent();
    assertThat(engine.jobs().get(job.id(), "")).isSameAs(job);
  }

  @Test
  void peekingMovesNoCursor() {
    Job job = loop("cpu", Steps.TOTAL, ENDLESS).submit();
    feedAndAwait(job, 1, 2, 3);
    assertThat(values(job.peek(OptionalLong.of(2), 9, LONG))).containsExactly(s32(6));
    assertThat(values(job.poll(OptionalLong.empty(), 1, LONG))).containsExactly(s32(1));
    assertThat(values(job.peek(OptionalLong.empty(), 9, LONG))).hasSize(3);
    assertThat(values(job.poll(OptionalLong.empty(), 1, LONG))).containsExactly(s32(3));
    job.poll(OptionalLong.of(2), 1, LONG);
    assertThat(values(job.peek(OptionalLong.empty(), 9, LONG))).containsExactly(s32(6));
  }

  @Test
  void otherModulesSayWhyTheyHaveNoState() {
    String twice =
        """
        ENTRY e {
          t = token[] after-all()
          x = s32[] constant(1)
          ROOT early = token[] outfeed(x, t), outfeed_shape=s32[]
        }""";
    assertRefused(() -> invoke("cpu", twice).submit().state(), Fault.UNSUPPORTED, "'early'");
    assertRefused(() -> invoke("cpu", twice).durable(true).submit(), Fault.UNSUPPORTED, "'early'");
    assertRefused(
        () -> loop("cpu", Steps.TOTAL, 1).durable(true).submit(),
        Fault.INVALID_ARGUMENT,
        "millrace.store-directory");
  }

  @Test
  void theOptimizedTextHasOnlyTheModulesOwnOutfeed() {
    Executable executable = engine.compile(Steps.PROMPTING, CompileOptions.on("cpu"));
    assertThat(engine.compile(executable.optimized().hlo()).signature().outfeeds())
        .isEqualTo(executable.signature().outfeeds());
  }

  @OnEachPlatform
  void idleSessionsHoldOnlyTheirStateAndSpreadOverTheDevices(String platform) {
    restartWith(Limit.JOBS_PER_DEVICE, 4);
    List<Job> jobs =
        IntStream.range(0, 200).mapToObj(_ -> loop(platform, Steps.TOTAL, 2).submit()).toList();
    jobs.forEach(job -> job.feed(s32(1)));
    jobs.forEach(job -> assertThat(job.poll(OptionalLong.of(0), 1, LONG).values()).hasSize(1));
    eventually(() -> engine.counters().executions().running() == 0);
    eventually(() -> usedBytes(platform) == 200 * Integer.BYTES);
    assertThat(engine.devices()).allSatisfy(it -> assertThat(it.streams().borrowed()).isZero());
    assertThat(jobs.stream().map(job -> job.status().replicas().getFirst().device()).distinct())
        .hasSize(8);
    for (Job job : jobs) {
      assertThat(job.status().state()).isEqualTo(State.RUNNING);
      job.feed(s32(2));
    }
    jobs.forEach(job -> assertThat(job.join().literal()).isEqualTo(TupleLiteral.of(s32(3))));
  }

  @OnEachPlatform
  void randomNumbersGoOnWhereAParkedJobLeftThem(String platform) {
    Job steady = loop(platform, Steps.NOISY_TOTAL, 3).seed(7).infeed(s32(1), 3).submit();
    Job pausing = loop(platform, Steps.NOISY_TOTAL, 3).seed(7).submit();
    for (int step = 0; step < 3; step++) {
      eventually(() -> engine.counters().executions().running() == 0);
      feed(pausing, -1, step, LONG, s32(1));
      pausing.poll(OptionalLong.of(step), 1, LONG);
    }
    assertThat(pausing.join().literal()).isEqualTo(steady.join().literal());
  }

  private long usedBytes(String platform) {
    return engine.devices().stream()
        .filter(it -> it.platform().equals(platform))
        .map(DeviceStatus::memory)
        .mapToLong(it -> it.usedBytes() - it.constantBytes())
        .sum();
  }

  private Invocation loop(String platform, String step, long steps) {
    return Steps.loop(engine, platform, step, steps);
  }

  private static void feedAndAwait(Job job, long... values) {
    LongStream.of(values).forEach(value -> job.feed(s32(value)));
    eventually(() -> job.status().replicas().getFirst().outfeedSteps() >= values.length);
  }

  private static List<String> states(Job job) {
    return job.state().stream().map(Steps::describe).toList();
  }

  private static List<Literal> values(OutfeedPage page) {
    return page.values().stream().map(OutfeedPage.Entry::value).toList();
  }
}
