package dev.millrace.eval.random;

import java.util.SplittableRandom;
import java.util.random.RandomGenerator;

/** What {@code rng} and {@code rng-get-and-update-state} draw from. Not safe to share. */
public final class RandomState {
  private final SplittableRandom generator;
  private long low;
  private long high;

  public RandomState(long seed) {
    generator = new SplittableRandom(seed);
    low = generator.nextLong();
  }

  RandomGenerator generator() {
    return generator;
  }

  /** The 128-bit counter, low word first, as it was before {@code delta} was added. */
  public long[] getAndAdd(long delta) {
    long[] before = {low, high};
    low += delta;
    high += Long.compareUnsigned(low, before[0]) < 0 ? 1 : 0;
    return before;
  }
}
