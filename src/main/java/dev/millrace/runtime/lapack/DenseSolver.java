package dev.millrace.runtime.lapack;

import java.lang.foreign.MemorySegment;

/**
 * The routines of LAPACK that a GPU's library has too. Each overwrites its matrix as LAPACK does,
 * and gives LAPACK's status if it has one. Several threads may use a solver at once.
 */
public interface DenseSolver {
  /** Whether {@link #singularValues} takes more columns than rows. */
  boolean takesWideMatrices();

  /** {@code syevd} or {@code heevd}. */
  int hermitianEigen(ColumnMajor a, boolean lower, boolean wantsVectors, MemorySegment values);

  /**
   * {@code gesdd} or {@code gesvd}.
   *
   * @param job LAPACK's letter for all, some or none of the vectors
   */
  int singularValues(
      ColumnMajor a, char job, MemorySegment values, ColumnMajor left, ColumnMajor adjointOfRight);

  /** {@code getrf}. */
  int lu(ColumnMajor a, MemorySegment pivots);

  /** {@code potrf}. */
  int cholesky(ColumnMajor a, boolean lower);

  /** {@code geqrf}. */
  void qr(ColumnMajor a, MemorySegment scales);

  /** {@code orgqr} or {@code ungqr}. */
  void householderProduct(ColumnMajor a, int reflections, MemorySegment scales);
}
