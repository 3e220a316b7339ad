package dev.millrace.backend.cpu.vector;

/** Reduces consecutive rows to one lane each, and overwrites up to a vector after the last. */
public interface RowFold {
  /**
   * Folds rows of {@code points} lanes each.
   *
   * @param initial a vector of what any accumulator may start from
   * @param mask of the input, as for a {@link LaneKernel}
   */
  void run(long totals, long initial, long input, int mask, int rows, int points);
}
