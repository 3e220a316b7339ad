package dev.millrace.testing;

import dev.millrace.eval.array.Complex;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.BiFunction;
import java.util.function.IntToDoubleFunction;

/** Complex matrices in f64, for making hard problems and measuring residuals. */
public record TestMatrix(int rows, int columns, List<Complex> entries) {
  /** The sizes of a hard problem's eigenvalues or singular values. */
  public enum Spectrum {
    EVEN,
    ILL_CONDITIONED,
    REPEATED,
    RANK_DEFICIENT,
    HUGE,
    TINY,
    ZERO;

    IntToDoubleFunction of(int n) {
      return i ->
          switch (this) {
            case EVEN -> i - n / 3.0;
            case ILL_CONDITIONED -> Math.pow(1e-14, (double) i / n);
            case REPEATED -> 1 + i % 2;
            case RANK_DEFICIENT -> i < n / 2 ? i + 1 : 0;
            case HUGE -> 1e30 * (i + 1);
            case TINY -> 1e-30 * (i + 1);
            case ZERO -> 0;
          };
    }
  }

  public static TestMatrix of(int rows, int columns, BiFunction<Integer, Integer, Complex> entry) {
    Complex[] entries = new Complex[rows * columns];
    Arrays.setAll(entries, at -> entry.apply(at / columns, at % columns));
    return new TestMatrix(rows, columns, List.of(entries));
  }

  /** One matrix of a batch. */
  public static TestMatrix of(ArrayLiteral array, int item) {
    int rank = array.shape().rank();
    int rows = (int) array.shape().dimension(rank - 2);
    int columns = (int) array.shape().dimension(rank - 1);
    return of(rows, columns, (i, j) -> read(array, ((long) item * rows + i) * columns + j));
  }

  /** One vector of a batch, on a diagonal. */
  public static TestMatrix diagonal(ArrayLiteral array, int item) {
    int n = array.shape().dimensions().getLast().intValue();
    return of(n, n, (i, j) -> i.equals(j) ? read(array, (long) item * n + i) : Complex.ZERO);
  }

  public static TestMatrix hermitian(int n, Spectrum spectrum, boolean complex, Random random) {
    TestMatrix q = unitary(n, complex, random);
    return q.times(scales(n, n, spectrum)).times(q.adjoint());
  }

  public static TestMatrix general(
      int rows, int columns, Spectrum spectrum, boolean complex, Random random) {
    return unitary(rows, complex, random)
        .times(scales(rows, columns, spectrum))
        .times(unitary(columns, complex, random));
  }

  public static ArrayLiteral batch(ElementType type, List<TestMatrix> items) {
    TestMatrix first = items.getFirst();
    ArrayLiteral array =
        ArrayLiteral.allocate(ArrayShape.of(type, items.size(), first.rows, first.columns));
    long at = 0;
    for (TestMatrix item : items) {
      for (Complex entry : item.entries) {
        array.setDouble(at++, entry.re());
        if (type.isComplex()) {
          array.setDouble(at++, entry.im());
        }
      }
    }
    return array;
  }

  public Complex get(int row, int column) {
    return entries.get(row * columns + column);
  }

  public TestMatrix adjoint() {
    return of(/* rows= */ columns, /* columns= */ rows, (i, j) -> get(j, i).conjugate());
  }

  public TestMatrix times(TestMatrix other) {
    return of(
        rows,
        other.columns,
        (i, j) -> {
          Complex sum = Complex.ZERO;
          for (int k = 0; k < columns; k++) {
            sum = sum.plus(get(i, k).times(other.get(k, j)));
          }
          return sum;
        });
  }

  public double distanceTo(TestMatrix other) {
    return of(rows, columns, (i, j) -> get(i, j).minus(other.get(i, j))).norm();
  }

  /** How far the columns are from being orthonormal. */
  public double skew() {
    return adjoint().times(this).distanceTo(of(columns, columns, TestMatrix::identity));
  }

  public double norm() {
    return Math.sqrt(entries.stream().mapToDouble(z -> z.re() * z.re() + z.im() * z.im()).sum());
  }

  private static TestMatrix scales(int rows, int columns, Spectrum spectrum) {
    IntToDoubleFunction value = spectrum.of(Math.min(rows, columns));
    return of(rows, columns, (i, j) -> Complex.of(i.equals(j) ? value.applyAsDouble(i) : 0));
  }

  /** A product of two reflections. */
  private static TestMatrix unitary(int n, boolean complex, Random random) {
    return reflection(n, complex, random).times(reflection(n, complex, random));
  }

  private static TestMatrix reflection(int n, boolean complex, Random random) {
    TestMatrix v =
        of(n, 1, (_, _) -> new Complex(random.nextGaussian(), complex ? random.nextGaussian() : 0));
    TestMatrix outer = v.times(v.adjoint());
    double half = v.norm() * v.norm() / 2;
    return of(n, n, (i, j) -> identity(i, j).minus(outer.get(i, j).over(half)));
  }

  private static Complex identity(int row, int column) {
    return Complex.of(row == column ? 1 : 0);
  }

  private static Complex read(ArrayLiteral array, long at) {
    return array.type().isComplex()
        ? ElementAccess.getComplex(array, at)
        : Complex.of(array.getDouble(at));
  }
}
