package dev.millrace.eval.linalg;

import dev.millrace.eval.array.Complex;
import dev.millrace.eval.elementwise.ComplexFunctions;

/**
 * The eigenvectors of a general matrix, by substitution in its Schur form. As in LAPACK, each has
 * length one, and its largest entry is real.
 */
final class Eigenvectors {
  private static final double RESCALE_PAST = 0x1p300;

  private Eigenvectors() {}

  /**
   * One complex column for each of the decomposition's eigenvalues.
   *
   * @param left whether to solve {@code u* a = value u*} in place of {@code a v = value v}
   */
  static Matrix of(Schur schur, boolean left) {
    Schur triangular = schur.triangular();
    Matrix form = left ? triangular.form().adjoint() : triangular.form();
    int n = form.rows();
    double smallest = Math.max(Math.ulp(form.largestPart()), Double.MIN_NORMAL);
    Matrix result = form.zeros(n, n);
    for (int k = 0; k < n; k++) {
      if (k > 0 && schur.startsPair(k - 1)) {
        for (int i = 0; i < n; i++) {
          result.set(i, k, result.get(i, k - 1).conjugate());
        }
        continue;
      }
      Matrix weights = substitute(form, k, left, smallest);
      for (int j = 0; j < n; j++) {
        result.addScaled(k, 0, n, triangular.vectors(), j, weights.get(j, 0));
      }
      normalize(result, k, !schur.form().isComplex() && !schur.startsPair(k));
    }
    return result;
  }

  /** The eigenvector of a triangular matrix for its entry {@code k}, which may be repeated. */
  private static Matrix substitute(Matrix form, int k, boolean lower, double smallestPivot) {
    int n = form.rows();
    Matrix x = form.zeros(n, 1);
    x.set(k, 0, Complex.ONE);
    for (int j = k; j >= 0 && j < n; j += lower ? 1 : -1) {
      if (j != k) {
        Complex pivot = form.get(k, k).minus(form.get(j, j));
        x.set(
            j,
            0,
            x.get(j, 0).over(pivot.abs() < smallestPivot ? Complex.of(-smallestPivot) : pivot));
      }
      if (x.get(j, 0).abs() > RESCALE_PAST) {
        x.divide(0, 0, Complex.of(x.get(j, 0).abs()));
      }
      x.addScaled(0, lower ? j + 1 : 0, lower ? n : j, form, j, x.get(j, 0));
    }
    return x;
  }

  private static void normalize(Matrix vectors, int k, boolean real) {
    int largest = 0;
    for (int i = 1; i < vectors.rows(); i++) {
      largest = vectors.get(i, k).abs() > vectors.get(largest, k).abs() ? i : largest;
    }
    Complex phase = ComplexFunctions.sign(vectors.get(largest, k));
    vectors.divide(k, 0, phase.times(vectors.norm(k, 0)));
    for (int i = 0; i < vectors.rows(); i++) {
      if (real || i == largest) {
        vectors.set(i, k, Complex.of(vectors.get(i, k).re()));
      }
    }
  }
}
