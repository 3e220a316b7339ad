package dev.millrace.engine;

import static dev.millrace.engine.Programs.filled;
import static dev.millrace.engine.Programs.s32;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.engine.JobStatus.State;
import dev.millrace.status.OutfeedPage;
import dev.millrace.status.Progress;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * Many jobs at once, with cancels, closed infeeds, streams that break, evictions, and clients that
 * are slow, repeat themselves or vanish. {@code -Dseed} and {@code -Dstress.jobs} vary it.
 */
class StressTest extends EngineFixture {
  private static final long SEED = Long.getLong("seed", 1);
  private static final int JOBS = Integer.getInteger("stress.jobs", 120);
  private static final int CLIENTS = 6;

  private enum Ending {
    NATURAL,
    CANCEL,
    CLOSE
  }

  private record Scenario(String platform, int replicas, int length, int steps, boolean sums) {
    static Scenario draw(Random random) {
      return new Scenario(
          random.nextInt(4) == 0 ? "reference" : "cpu",
          1 + random.nextInt(4),
          random.nextInt(8) == 0 ? 70_000 : 2,
          1 + random.nextInt(24),
          random.nextBoolean());
    }

    String hlo() {
      String shape = "s32[" + length + "]";
      return sums ? Programs.summing(shape) : Programs.echo(shape);
    }

    Literal fed(int replica, long step) {
      return filled(length, 100 * step + replica);
    }

    Literal expected(int replica, long step) {
      long total = 100 * step * replicas + IntStream.range(0, replicas).sum();
      return sums ? filled(length, total) : fed(replica, step);
    }
  }

  @Test
  @Timeout(600)
  void nothingIsLostDoubledOrOutOfOrder() {
    System.out.println("StressTest seed " + SEED);
    Limits tight =
        Limits.DEFAULTS
            .with(Limit.JOBS_PER_DEVICE, 2)
            .with(Limit.CACHE_ENTRIES, 5)
            .with(Limit.INFEED_QUEUE, 3)
            .with(Limit.OUTFEED_SIZE, 1000);
    restart(it -> it.hostDevices(4).limits(tight).bulkheads(bulkheadsOf(2, Duration.ZERO)));
    Random faults = new Random(SEED);
    ObservedBackend.Hook flaky =
        _ -> {
          if (faults.nextInt(400) == 0) {
            throw ObservedBackend.fault();
          }
        };
    backend.beforeKernel = flaky;
    backend.beforeUpload = flaky;
    backend.beforeDownload = flaky;

    List<CompletableFuture<List<State>>> clients =
        new Random(SEED)
            .longs(CLIENTS)
            .mapToObj(Random::new)
            .map(
                random ->
                    inBackground(
                        () -> Stream.generate(() -> oneJob(random)).limit(JOBS / CLIENTS).toList()))
            .toList();

    assertThat(clients.stream().flatMap(client -> client.join().stream()))
        .contains(State.SUCCEEDED, State.FAILED, State.CANCELLED);
    assertThat(engine.counters().jobs()).isEqualTo(new Counters.JobLoad(0, 0, 0, 0, 0));
  }

  private State oneJob(Random random) {
    Scenario scenario = Scenario.draw(random);
    Ending ending = random.nextBoolean() ? Ending.NATURAL : Ending.values()[1 + random.nextInt(2)];
    int endAt = random.nextInt(scenario.steps());
    Job job = submit(scenario);
    List<CompletableFuture<Long>> feeders = new ArrayList<>();
    for (long seed : random.longs(scenario.replicas()).toArray()) {
      int replica = feeders.size();
      feeders.add(
          inBackground(() -> feedAll(job, scenario, replica, new Random(seed), ending, endAt)));
    }

    long[] received = readAll(job, scenario, new Random(random.nextLong()));

    JobStatus status = job.status();
    List<Long> accepted = feeders.stream().map(CompletableFuture::join).toList();
    Fault fault = status.problem().map(MillraceException::fault).orElse(null);
    if (fault == Fault.DEVICE_FAILED) {
      assertThat(status.problem().orElseThrow()).hasMessageContaining("injected");
    } else if (fault != null) {
      assertThat(fault)
          .isEqualTo(ending == Ending.CANCEL ? Fault.CANCELLED : Fault.INFEED_EXHAUSTED);
      assertThat(ending).isNotEqualTo(Ending.NATURAL);
    }
    for (int replica = 0; replica < scenario.replicas(); replica++) {
      Progress progress = status.replicas().get(replica);
      assertThat(received[replica]).isEqualTo(progress.outfeedSteps());
      if (fault == null) {
        assertThat(received[replica]).isEqualTo(scenario.steps());
      } else if (fault == Fault.INFEED_EXHAUSTED) {
        long due =
            scenario.sums()
                ? accepted.stream().min(Long::compare).orElseThrow()
                : accepted.get(replica);
        assertThat(received[replica]).as("%s", status).isEqualTo(due);
      }
    }
    engine.jobs().delete(job);
    return status.state();
  }

  private Job submit(Scenario scenario) {
    while (true) {
      try {
        return invoke(scenario.platform(), scenario.hlo())
            .arguments(s32(scenario.steps()))
            .replicas(scenario.replicas())
            .submit();
      } catch (MillraceException e) {
        assertThat(e.fault()).isIn(Fault.BUSY, Fault.DEVICE_FAILED);
      }
    }
  }

  /** Returns how many values were accepted. The first replica's feeder also ends the job. */
  private static long feedAll(
      Job job, Scenario scenario, int replica, Random random, Ending ending, int endAt) {
    long next = 0;
    try {
      while (next < scenario.steps()) {
        if (replica == 0 && next >= endAt && ending == Ending.CANCEL) {
          job.cancel();
        } else if (replica == 0 && next >= endAt && ending == Ending.CLOSE) {
          job.closeInfeed();
        }
        dawdle(random);
        long step = random.nextInt(5) == 0 ? Math.max(0, next - 1) : next;
        Duration wait = Duration.ofMillis(random.nextInt(5));
        next = feed(job, replica, step, wait, scenario.fed(replica, step)).nextStep();
      }
    } catch (MillraceException e) {
      assertThat(e.fault()).isIn(Fault.WRONG_STATE, Fault.DEVICE_FAILED);
    }
    return next;
  }

  /** Returns how many values each replica gave, having checked each. */
  private static long[] readAll(Job job, Scenario scenario, Random random) {
    long[] received = new long[scenario.replicas()];
    long next = 0;
    while (true) {
      dawdle(random);
      int limit = 1 + random.nextInt(6);
      Duration wait = Duration.ofMillis(random.nextInt(20));
      OutfeedPage page =
          random.nextBoolean()
              ? job.poll(OptionalLong.of(next), limit, wait)
              : job.claim(limit, wait);
      if (random.nextInt(4) == 0) {
        job.giveBack(page);
        continue; // The reply never arrived.
      }
      job.delivered(page);
      for (OutfeedPage.Entry entry : page.values()) {
        assertThat(entry.index()).isEqualTo(next++);
        assertThat(entry.step()).isEqualTo(received[entry.replica()]++);
        assertThat(entry.value()).isEqualTo(scenario.expected(entry.replica(), entry.step()));
      }
      if (page.done()) {
        return received;
      }
    }
  }

  private static void dawdle(Random random) {
    if (random.nextInt(8) == 0) {
      LockSupport.parkNanos(random.nextInt(3_000_000));
    }
  }
}
