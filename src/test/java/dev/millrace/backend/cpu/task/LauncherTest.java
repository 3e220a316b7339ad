package dev.millrace.backend.cpu.task;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.device.host.RawMemory;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class LauncherTest {
  private static final int THREADS = 3;
  private static final double LARGE_NANOS = 1e6;

  @AutoClose private final WorkerPool pool = new WorkerPool(THREADS);
  private final Launcher launcher = new Launcher(pool);

  @Test
  void everyUnitRunsOnceThoughMoreCallersThanThreadsShareThePool() throws Exception {
    Callable<Boolean> caller =
        () -> {
          Launcher own = new Launcher(pool);
          return IntStream.rangeClosed(1, 300).allMatch(units -> runsEachUnitOnce(own, units));
        };
    try (ExecutorService callers = Executors.newCachedThreadPool()) {
      for (Future<Boolean> result : callers.invokeAll(List.of(caller, caller, caller, caller))) {
        assertThat(result.get()).isTrue();
      }
    }
  }

  @Test
  void aLargePhaseGetsEveryThreadEachWithItsOwnScratch() {
    CountDownLatch arrivals = new CountDownLatch(THREADS);
    Set<Long> scratches = ConcurrentHashMap.newKeySet();
    launch(
        new Phase(
            THREADS,
            LARGE_NANOS,
            Long.BYTES,
            (_, from, _, scratch) -> {
              RawMemory.ALL.set(JAVA_LONG, scratch.address(), from);
              scratches.add(scratch.address());
              arrivals.countDown();
              assertThat(arrives(arrivals)).isTrue();
              assertThat(RawMemory.ALL.get(JAVA_LONG, scratch.address())).isEqualTo(from);
            }));

    assertThat(scratches).hasSize(THREADS).allMatch(address -> address % RawMemory.ALIGNMENT == 0);
  }

  @Test
  void aSmallPhaseIsOneCallOnTheCallersThread() {
    Set<String> calls = ConcurrentHashMap.newKeySet();
    launch(
        new Phase(
            100,
            500,
            0,
            (_, from, to, _) -> calls.add(Thread.currentThread() + " " + from + " " + to)));

    assertThat(calls).containsExactly(Thread.currentThread() + " 0 100");
  }

  @Test
  void aFailureReachesTheCallerAndLeavesThePoolWorking() {
    Phase failing = new Phase(100, LARGE_NANOS, 0, (_, _, to, _) -> assertThat(to).isLessThan(100));

    assertThatThrownBy(() -> launch(failing)).isInstanceOf(AssertionError.class);
    assertThat(runsEachUnitOnce(launcher, 100)).isTrue();
  }

  @Test
  void aLongKernelStopsSoonAfterItIsCancelled() {
    AtomicLong done = new AtomicLong();
    Phase anHour = new Phase(1_000_000, 3.6e12, 0, (_, from, to, _) -> done.addAndGet(to - from));

    launcher.launch(new CpuKernel(List.of(anHour, anHour), 0), () -> done.get() >= 10);

    assertThat(done.get()).isBetween(10L, 10L + THREADS);
  }

  private void launch(Phase phase) {
    launcher.launch(CpuKernel.of(phase), () -> false);
  }

  /** Runs two phases, of which the second needs all of the first to be done. */
  private static boolean runsEachUnitOnce(Launcher launcher, int units) {
    AtomicIntegerArray counts = new AtomicIntegerArray(units);
    Phase count =
        new Phase(
            units,
            LARGE_NANOS,
            0,
            (_, from, to, _) ->
                IntStream.range((int) from, (int) to).forEach(counts::incrementAndGet));
    Phase triple =
        new Phase(
            units,
            LARGE_NANOS,
            0,
            (_, from, to, _) ->
                IntStream.range(units - (int) to, units - (int) from)
                    .forEach(i -> counts.updateAndGet(i, n -> 3 * n)));
    launcher.launch(new CpuKernel(List.of(count, triple), 0), () -> false);
    return IntStream.range(0, units).allMatch(i -> counts.get(i) == 3);
  }

  private static boolean arrives(CountDownLatch arrivals) {
    try {
      return arrivals.await(30, SECONDS);
    } catch (InterruptedException e) {
      throw new AssertionError(e);
    }
  }
}
