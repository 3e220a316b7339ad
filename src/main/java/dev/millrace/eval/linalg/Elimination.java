package dev.millrace.eval.linalg;

import dev.millrace.eval.array.Complex;

/** Factorizations and solutions by elimination, each in place. */
final class Elimination {
  private Elimination() {}

  /**
   * Turns the lower triangle of a Hermitian matrix into its Cholesky factor.
   *
   * @return zero, or the order of the first leading minor that is not positive definite
   */
  static int cholesky(Matrix a) {
    int n = a.rows();
    Matrix row = a.zeros(n, 1);
    for (int j = 0; j < n; j++) {
      for (int k = 0; k < j; k++) {
        row.set(k, 0, a.get(j, k).conjugate());
      }
      a.subtractProduct(j, j, n, a, 0, j, row, 0);
      double pivot = a.get(j, j).re();
      if (!(pivot > 0)) {
        return j + 1;
      }
      a.set(j, j, Complex.of(Math.sqrt(pivot)));
      a.divide(j, j + 1, a.get(j, j));
    }
    return 0;
  }

  /**
   * LU with partial pivoting. Step {@code j} exchanges row {@code j} with row {@code pivots[j]}.
   *
   * @return zero, or the number, from one, of the first pivot that is zero
   */
  static int lu(Matrix a, int[] pivots) {
    int singular = 0;
    for (int j = 0; j < a.columns(); j++) {
      substituteDown(a, Math.min(j, pivots.length), true, a, j);
      if (j >= pivots.length) {
        continue;
      }
      pivots[j] = j;
      double heaviest = weight(a.get(j, j));
      for (int i = j + 1; i < a.rows(); i++) {
        if (weight(a.get(i, j)) > heaviest) {
          heaviest = weight(a.get(i, j));
          pivots[j] = i;
        }
      }
      a.swapRows(j, pivots[j]);
      if (!a.get(j, j).isZero()) {
        a.divide(j, j + 1, a.get(j, j));
      } else if (singular == 0) {
        singular = j + 1;
      }
    }
    return singular;
  }

  /** Replaces {@code b} by the {@code x} of {@code a x = b}, reading one triangle of {@code a}. */
  static void solveTriangular(Matrix a, boolean lower, boolean unitDiagonal, Matrix b) {
    for (int column = 0; column < b.columns(); column++) {
      if (lower) {
        substituteDown(a, a.rows(), unitDiagonal, b, column);
      } else {
        substituteUp(a, unitDiagonal, b, column);
      }
    }
  }

  /** Solves for the first entries of a column, and takes their share out of the rest. */
  private static void substituteDown(
      Matrix a, int count, boolean unitDiagonal, Matrix b, int column) {
    for (int first = 0; first < count; first += Matrix.PANEL) {
      int last = Math.min(first + Matrix.PANEL, count);
      for (int k = first; k < last; k++) {
        solveEntry(a, k, first, k, unitDiagonal, b, column);
      }
      b.subtractProduct(column, last, a.rows(), a, first, last, b, column);
    }
  }

  private static void substituteUp(Matrix a, boolean unitDiagonal, Matrix b, int column) {
    for (int last = a.rows(); last > 0; last -= Matrix.PANEL) {
      int first = Math.max(last - Matrix.PANEL, 0);
      for (int k = last - 1; k >= first; k--) {
        solveEntry(a, k, k + 1, last, unitDiagonal, b, column);
      }
      b.subtractProduct(column, 0, first, a, first, last, b, column);
    }
  }

  /** Solves for entry {@code k}, which has yet to lose its share of those in a short range. */
  private static void solveEntry(
      Matrix a, int k, int from, int to, boolean unitDiagonal, Matrix b, int column) {
    double re = b.get(k, column).re();
    double im = b.get(k, column).im();
    for (int j = from; j < to; j++) {
      Complex share = a.get(k, j).times(b.get(j, column));
      re -= share.re();
      im -= share.im();
    }
    Complex rest = new Complex(re, im);
    b.set(k, column, unitDiagonal ? rest : b.quotient(rest, a.get(k, k)));
  }

  /**
   * Replaces {@code b} by the solution of a tridiagonal system, with partial pivoting. Row {@code
   * i} of the system is row {@code i} of the three diagonals.
   *
   * @return zero, or the number, from one, of a pivot that is zero
   */
  static int solveTridiagonal(Matrix below, Matrix diagonal, Matrix above, Matrix b) {
    int n = b.rows();
    // Row i holds the entries of columns i, i + 1 and i + 2 once it has been eliminated.
    Matrix band =
        b.tabulate(
            n,
            3,
            (i, j) ->
                switch (i == 0 ? j + 1 : j) {
                  case 0 -> below.get(i, 0);
                  case 1 -> diagonal.get(i, 0);
                  case 2 -> i + 1 < n ? above.get(i, 0) : Complex.ZERO;
                  default -> Complex.ZERO;
                });
    for (int i = 0; i < n; i++) {
      if (i + 1 < n && weight(band.get(i + 1, 0)) > weight(band.get(i, 0))) {
        band.swapRows(i, i + 1);
        b.swapRows(i, i + 1);
      }
      if (band.get(i, 0).isZero()) {
        return i + 1;
      }
      if (i + 1 < n) {
        Complex factor = b.quotient(band.get(i + 1, 0), band.get(i, 0));
        band.set(i + 1, 0, band.get(i + 1, 1).minus(factor.times(band.get(i, 1))));
        band.set(i + 1, 1, band.get(i + 1, 2).minus(factor.times(band.get(i, 2))));
        band.set(i + 1, 2, Complex.ZERO);
        for (int j = 0; j < b.columns(); j++) {
          b.set(i + 1, j, b.get(i + 1, j).minus(factor.times(b.get(i, j))));
        }
      }
    }
    for (int j = 0; j < b.columns(); j++) {
      for (int i = n - 1; i >= 0; i--) {
        Complex rest = b.get(i, j);
        for (int k = 1; k <= 2 && i + k < n; k++) {
          rest = rest.minus(band.get(i, k).times(b.get(i + k, j)));
        }
        b.set(i, j, b.quotient(rest, band.get(i, 0)));
      }
    }
    return 0;
  }

  /** The measure by which LAPACK picks pivots. */
  static double weight(Complex value) {
    return Math.abs(value.re()) + Math.abs(value.im());
  }
}
