package dev.millrace.backend.cpu.gemm.portable;

/** Computes one tile of C, in whole vectors. */
interface TileKernel {
  /**
   * Adds the products down the depth to the tile's sums.
   *
   * @param starts from {@link DepthWalk#starts}
   * @param before the sums to start from, with rows {@code beforeRow} apart
   * @param rows at most those of the kernel, which computes the last again for any others
   */
  void multiply(
      DepthWalk walk,
      long[] starts,
      long a,
      long b,
      long before,
      long beforeRow,
      long c,
      long cRow,
      int rows);
}
