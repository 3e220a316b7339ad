package dev.millrace.cli;

import dev.millrace.cli.BenchTarget.Totals;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;

/** What a number of callers get from a model, each sending again as soon as it has an answer. */
final class Measurement {
  static final String HEADING =
      "callers  requests/s    p50 ms    p90 ms    p99 ms    max ms  batch  refused";

  /** A program in this process runs on its caller's thread, and recurses as deep as it nests. */
  private static final long STACK_BYTES = 16 << 20;

  /** A refusal is quick, and asking again at once would take the time of those who got in. */
  private static final Duration PAUSE_WHEN_REFUSED = Duration.ofMillis(10);

  /**
   * One caller's requests. They are whole ones, so a slow model is measured as well as a fast one.
   *
   * @param nanos from the start of the first to the end of the last
   */
  private record Series(LongStream latencies, long count, long nanos) {}

  private final Runnable call;
  private final int callers;
  private final long start;
  private final Duration time;
  private final LongAdder refused = new LongAdder();
  private volatile boolean failed;

  private Measurement(Runnable call, int callers, Duration warmUp, Duration time) {
    this.call = call;
    this.callers = callers;
    this.start = System.nanoTime() + warmUp.toNanos();
    this.time = time;
  }

  /** Returns a line of the table. */
  static String take(
      BenchTarget target, Runnable call, int callers, Duration warmUp, Duration time) {
    return new Measurement(call, callers, warmUp, time).take(target);
  }

  private String take(BenchTarget target) {
    List<CompletableFuture<Series>> running = new ArrayList<>();
    try (ExecutorService threads =
        Executors.newThreadPerTaskExecutor(Thread.ofPlatform().stackSize(STACK_BYTES).factory())) {
      for (int i = 0; i < callers; i++) {
        running.add(CompletableFuture.supplyAsync(this::callAgainAndAgain, threads));
      }
      while (!failed && System.nanoTime() - start < 0) {
        LockSupport.parkNanos(PAUSE_WHEN_REFUSED.toNanos());
      }
      Totals before = target.totals();
      List<Series> all = running.stream().map(CompletableFuture::join).toList();
      return row(all, before, target.totals());
    } catch (CompletionException e) {
      throw e.getCause() instanceof RuntimeException cause ? cause : e;
    }
  }

  private Series callAgainAndAgain() {
    while (!failed && System.nanoTime() - start < 0) {
      isAnswered();
    }
    LongStream.Builder latencies = LongStream.builder();
    long count = 0;
    long first = System.nanoTime();
    long now = first;
    do {
      long sent = now;
      boolean answered = isAnswered();
      now = System.nanoTime();
      if (answered) {
        latencies.add(now - sent);
        count++;
      } else {
        refused.increment();
      }
    } while (!failed && now - start < time.toNanos());
    return new Series(latencies.build(), count, now - first);
  }

  private boolean isAnswered() {
    try {
      call.run();
      return true;
    } catch (RuntimeException e) {
      if (e instanceof MillraceException refusal && refusal.fault() == Fault.BUSY) {
        LockSupport.parkNanos(PAUSE_WHEN_REFUSED.toNanos());
        return false;
      }
      failed = true;
      throw e;
    }
  }

  private String row(List<Series> all, Totals before, Totals after) {
    long[] sorted = all.stream().flatMapToLong(Series::latencies).sorted().toArray();
    return String.format(
        Locale.ROOT,
        "%7d %11.1f %9.2f %9.2f %9.2f %9.2f %6.1f %8d",
        callers,
        all.stream().mapToDouble(it -> 1e9 * (double) it.count() / (double) it.nanos()).sum(),
        millis(sorted, 50),
        millis(sorted, 90),
        millis(sorted, 99),
        millis(sorted, 100),
        (double) (after.requests() - before.requests())
            / (double) (after.executions() - before.executions()),
        refused.sum());
  }

  /** By the nearest rank. */
  private static double millis(long[] sorted, long percentile) {
    int rank = (int) Math.ceilDiv(sorted.length * percentile, 100);
    return rank == 0 ? Double.NaN : (double) sorted[rank - 1] / 1e6;
  }
}
