package dev.millrace.engine.model;

import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/**
 * How long calls wait for a run whose length a caller decides, and which may never end: twice as
 * long as its calls usually take one after another. Past that a batch has gained nothing.
 */
final class Patience {
  private static final Duration LEAST = Duration.ofMillis(250);

  private final long[] recentNanos = new long[15];
  private long count;

  /** Notes the time of a call that ran by itself. */
  synchronized void note(long nanos) {
    recentNanos[(int) (count++ % recentNanos.length)] = nanos;
  }

  synchronized Duration with(int calls) {
    long[] sorted = Arrays.copyOf(recentNanos, (int) Math.clamp(count, 1, recentNanos.length));
    Arrays.sort(sorted);
    Duration usual = Duration.ofNanos(sorted[(sorted.length - 1) / 2]);
    return Collections.max(List.of(LEAST, usual.multipliedBy(2L * calls)));
  }
}
