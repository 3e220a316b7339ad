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

  private static final int AS_IT_IS = 111;

  @Override
  public boolean takesWideMatrices() {
    return true;
  }

  @Override
  public int hermitianEigen(
      ColumnMajor a, boolean lower, boolean wantsVectors, MemorySegment values) {
    boolean isComplex = a.type().isComplex();
    char triangle = lower ? 'L' : 'U';
    int n = a.rows();
    if (!wantsVectors || !isWorthDividing(a)) {
      return library.lapack(
          a,
          isComplex ? "heevd" : "syevd",
          wantsVectors ? 'V' : 'N',
          triangle,
          n,
          a.data(),
          n,
          values);
    }
    ElementType real = a.type().componentType();
    try (Workspace workspace = new Workspace()) {
      MemorySegment beside = workspace.array(real, n - 1);
      MemorySegment scales = workspace.array(a.type(), n - 1);
      ColumnMajor basis = workspace.matrixToOverwrite(a.type(), n, n);
      library.lapack(
          a, isComplex ? "hetrd" : "sytrd", triangle, n, a.data(), n, values, beside, scales);
      TridiagonalEigen eigen =
          new TridiagonalEigen(
              library,
              workspace,
              new ArrayLiteral(ArrayShape.of(real, n), values),
              new ArrayLiteral(ArrayShape.of(real, n - 1), beside));
      ColumnMajor vectors =
          eigen.solve(
              () -> {
                basis.data().copyFrom(a.data());
                library.lapack(
                    basis, isComplex ? "ungtr" : "orgtr", triangle, n, basis.data(), n, scales);
              });
      // A complex matrix times a real one is a real product with twice the rows.
      multiply(asReal(basis), vectors, asReal(a));
      return eigen.status();
    }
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
                b.columns(from, to).data(),
                b.rows(),
                zero,
                product.columns(from, to).data(),
                product.rows()));
  }

  private boolean isWorthDividing(ColumnMajor a) {
    if (a.columns() < MIN_DIVIDED_SIDE) {
      return false;
    }
    ColumnMajor real = asReal(a);
    long count = (long) real.rows() * real.columns();
    int at = library.call("cblas_i" + real.letter() + "amax", (int) count, a.data(), 1);
    double largest =
        Math.abs(new ArrayLiteral(ArrayShape.of(real.type(), count), a.data()).getDouble(at));
    return largest < UNSCALED && largest > 1 / UNSCALED;
  }

  private static ColumnMajor asReal(ColumnMajor a) {
    return new ColumnMajor(
        a.type().componentType(), a.rows() * (a.type().isComplex() ? 2 : 1), a.columns(), a.data());
  }
}
