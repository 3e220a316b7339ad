package dev.millrace.backend.cpu.gemm.portable;

/** Replaces each sum of some rows of C, which are whole vectors. */
interface EpilogueKernel {
  /**
   * Takes each sum through all steps.
   *
   * @param operands for each step, the address of its first column, or of a vector if it is
   *     uniform. That of a matrix is its distance from C
   * @param uniform a bit for each step
   */
  void apply(long[] operands, int uniform, long c, long cRow, int rows, int rowBytes);
}
