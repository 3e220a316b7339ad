package dev.millrace.runtime.lapack;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.lang.foreign.MemorySegment;

/**
 * OpenBLAS as a solver. For a large matrix it takes a driver's steps itself, so that those which
 * are independent run side by side. How they are divided depends on the sizes alone, so the results
 * are the same on any number of cores, and the vectors keep the driver's signs.
 */
record HostSolver(OpenBlas library) implements DenseSolver {
  private static final int MIN_DIVIDED_SIDE = 96;

  /** Within this factor of 1, no driver scales its matrix. */
  private static final double UNSCALED = 1e10;

  private static final int PANEL_COLUMNS = 16;
  private static final int REFLECTIONS_AT_ONCE = 64;
  private static final int AS_IT_IS = 111;

  @Override
  public boolean takesWideMatrices() {
    return true;
  }

  @Override
  public int hermitianEigen(
      ColumnMajor a, boolean lower, boolean wantsVectors, MemorySegment values) {
    boolean isComplex = a.type().isComplex();
    int n = a.rows();
    if (!wantsVectors || !lower || !isWorthDividing(a)) {
      return library.lapack(
          a,
          isComplex ? "heevd" : "syevd",
          wantsVectors ? 'V' : 'N',
          lower ? 'L' : 'U',
          n,
          a.data(),
          n,
          values);
    }
    ElementType real = a.type().componentType();
    try (Workspace workspace = new Workspace()) {
      MemorySegment beside = workspace.array(real, n - 1);
      MemorySegment scales = workspace.array(a.type(), n - 1);
      // The size of its workspace is what chooses the width of its panels.
      int count = PANEL_COLUMNS * n;
      library.lapack(
          a,
          isComplex ? "hetrd_work" : "sytrd_work",
          'L',
          n,
          a.data(),
          n,
          values,
          beside,
          scales,
          workspace.array(a.type(), count),
          count);
      TridiagonalEigen eigen =
          new TridiagonalEigen(
              library,
              workspace,
              new ArrayLiteral(ArrayShape.of(real, n), values),
              new ArrayLiteral(ArrayShape.of(real, n - 1), beside));
      ColumnMajor couplings = workspace.matrix(a.type(), REFLECTIONS_AT_ONCE, n - 1);
      ColumnMajor vectors = eigen.solve(() -> couple(a, scales, couplings));
      if (isComplex) {
        ColumnMajor widened = workspace.matrixToOverwrite(a.type(), vectors.rows(), n);
        library.lapack(
            a, "lacp2", 'A', n, n, vectors.data(), vectors.rows(), widened.data(), widened.rows());
        vectors = widened;
      }
      reflect(a, couplings, vectors);
      library.lapack(a, "lacpy", 'A', n, n, vectors.data(), vectors.rows(), a.data(), n);
      return eigen.status();
    }
  }

  /** Finds the triangles that let blocks of a tridiagonal form's reflections act as products. */
  private void couple(ColumnMajor reflections, MemorySegment scales, ColumnMajor couplings) {
    int count = couplings.columns();
    for (int first = 0; first < count; first += REFLECTIONS_AT_ONCE) {
      library.lapack(
          reflections,
          "larft",
          'F',
          'C',
          count - first,
          Math.min(REFLECTIONS_AT_ONCE, count - first),
          reflections.from(first + 1, first),
          reflections.rows(),
          scales.asSlice((long) first * reflections.type().bytes()),
          couplings.from(0, first),
          REFLECTIONS_AT_ONCE);
    }
  }

  /** They leave the first row as it is. */
  private void reflect(ColumnMajor reflections, ColumnMajor couplings, ColumnMajor vectors) {
    int n = reflections.rows();
    LapackThreads.inBlocks(
        n,
        (from, to) ->
            library.lapack(
                reflections,
                "gemqrt",
                'L',
                'N',
                n - 1,
                to - from,
                n - 1,
                REFLECTIONS_AT_ONCE,
                reflections.from(1, 0),
                n,
                couplings.data(),
                REFLECTIONS_AT_ONCE,
                vectors.from(1, from),
                vectors.rows()));
  }

  @Override
  public int singularValues(
      ColumnMajor a, char job, MemorySegment values, ColumnMajor left, ColumnMajor adjointOfRight) {
    int m = a.rows();
    int n = a.columns();
    if (job != 'S' || m < 2L * n || !isWorthDividing(a)) {
      return library.lapack(
          a,
          "gesdd",
          job,
          m,
          n,
          a.data(),
          m,
          values,
          left.data(),
          left.leading(),
          adjointOfRight.data(),
          adjointOfRight.leading());
    }
    try (Workspace workspace = new Workspace()) {
      MemorySegment scales = workspace.array(a.type(), n);
      ColumnMajor triangle = workspace.matrix(a.type(), n, n);
      ColumnMajor leftOfTriangle = workspace.matrix(a.type(), n, n);
      qr(a, scales);
      library.lapack(a, "lacpy", 'U', n, n, a.data(), m, triangle.data(), n);
      int[] status = {0};
      LapackThreads.together(
          () -> status[0] = singularValues(triangle, job, values, leftOfTriangle, adjointOfRight),
          () -> householderProduct(a, n, scales));
      multiply(a, leftOfTriangle, left);
      return status[0];
    }
  }

  @Override
  public int lu(ColumnMajor a, MemorySegment pivots) {
    return library.lapack(a, "getrf", a.rows(), a.columns(), a.data(), a.rows(), pivots);
  }

  @Override
  public int cholesky(ColumnMajor a, boolean lower) {
    return library.lapack(a, "potrf", lower ? 'L' : 'U', a.rows(), a.data(), a.rows());
  }

  @Override
  public void qr(ColumnMajor a, MemorySegment scales) {
    library.lapack(a, "geqrf", a.rows(), a.columns(), a.data(), a.rows(), scales);
  }

  @Override
  public void householderProduct(ColumnMajor a, int reflections, MemorySegment scales) {
    String name = a.type().isComplex() ? "ungqr" : "orgqr";
    library.lapack(a, name, a.rows(), a.columns(), reflections, a.data(), a.rows(), scales);
  }

  private void multiply(ColumnMajor a, ColumnMajor b, ColumnMajor product) {
    Object one = OpenBlas.scalar(a.type(), 1);
    Object zero = OpenBlas.scalar(a.type(), 0);
    LapackThreads.inBlocks(
        b.columns(),
        (from, to) ->
            library.call(
                "cblas_" + a.letter() + "gemm",
                OpenBlas.COLUMN_MAJOR,
                AS_IT_IS,
                AS_IT_IS,
                a.rows(),
                to - from,
                a.columns(),
                one,
                a.data(),
                a.rows(),
                b.from(0, from),
                b.rows(),
                zero,
                product.from(0, from),
                product.rows()));
  }

  private boolean isWorthDividing(ColumnMajor a) {
    if (a.columns() < MIN_DIVIDED_SIDE) {
      return false;
    }
    ElementType real = a.type().componentType();
    long count = a.data().byteSize() / real.bytes();
    String search = real == ElementType.F32 ? "cblas_isamax" : "cblas_idamax";
    int at = library.call(search, (int) count, a.data(), 1);
    double largest = Math.abs(new ArrayLiteral(ArrayShape.of(real, count), a.data()).getDouble(at));
    return largest < UNSCALED && largest > 1 / UNSCALED;
  }
}
