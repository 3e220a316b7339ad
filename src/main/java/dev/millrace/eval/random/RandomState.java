package dev.millrace.eval.random;

import java.util.random.RandomGenerator;

/** What {@code rng} and {@code rng-get-and-update-state} draw from. Not safe to share. */
public final class RandomState {
  private long position;
  private long low;
  private long high;

  /** All of a state, to go on from in another process. */
  public record Saved(long position, long low, long high) {}

  public RandomState(long seed) {
    position = seed;
    low = nextLong();
  }

  public Saved save() {
    return new Saved(position, low, high);
  }

  public void restore(Saved saved) {
    position = saved.position();
    low = saved.low();
    high = saved.high();
  }

  RandomGenerator generator() {
    return this::nextLong;
  }

  /** The 128-bit counter, low word first, as it was before {@code delta} was added. */
  public long[] getAndAdd(long delta) {
    long[] before = {low, high};
    low += delta;
    high += Long.compareUnsigned(low, before[0]) < 0 ? 1 : 0;
    return before;
  }

  /** SplitMix64. The JDK's generators do not give up their state. */
  private long nextLong() {
    position += 0x9e3779b97f4a7c15L;
    long z = (position ^ (position >>> 30)) * 0xbf58476d1ce4e5b9L;
    z = (z ^ (z >>> 27)) * 0x94d049bb133111ebL;
    return z ^ (z >>> 31);
  }
}
