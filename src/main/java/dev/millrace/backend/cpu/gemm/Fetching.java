package dev.millrace.backend.cpu.gemm;

/**
 * What a band prefetches.
 *
 * @param a whether A is used only once
 * @param stepsOfB how many steps of the depth to prefetch B ahead; 0 leaves it to the processor
 * @param aheadBytes how far to prefetch from {@link StripFrame#AHEAD} for each step of the depth
 * @param blockBytes the size of the block that is prefetched so
 */
public record Fetching(boolean a, long stepsOfB, double aheadBytes, long blockBytes) {
  /** Enough to hide the way from L2. */
  public static final int NEAR_STEPS = 8;

  static final Fetching NOTHING = new Fetching(false, 0, 0, 0);
}
