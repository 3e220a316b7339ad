package dev.millrace.backend.cpu.select;

import java.util.Arrays;
import java.util.stream.IntStream;

/** How far the elements of one vector lie from the address that its lanes share. */
final class Spread {
  /** Elements within so many consecutive vectors are moved whole and permuted. */
  static final int MAX_VECTORS = 4;

  private final long[] offsets;
  private final long least;
  private final long span;

  Spread(long[] offsets) {
    this.offsets = offsets;
    this.least = Arrays.stream(offsets).min().orElseThrow();
    this.span = Arrays.stream(offsets).max().orElseThrow() - least + 1;
  }

  int lanes() {
    return offsets.length;
  }

  long offset(int lane) {
    return offsets[lane];
  }

  long least() {
    return least;
  }

  /** Whether each lane's element follows that of the lane before. */
  boolean isContiguous() {
    return IntStream.range(0, offsets.length).allMatch(lane -> offsets[lane] == least + lane);
  }

  /** How many vectors of so many elements cover these, from the least on. */
  long vectors(int elements) {
    return Math.ceilDiv(span, elements);
  }

  /** Each lane's distance from the least, which {@link #vectors} has shown to be small. */
  int[] distances() {
    return Arrays.stream(offsets).mapToInt(offset -> (int) (offset - least)).toArray();
  }
}
