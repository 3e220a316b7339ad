package dev.millrace.eval.linalg;

import dev.millrace.eval.array.Complex;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * The eigenvalues of a Hermitian matrix in ascending order, as a column, and its eigenvectors: a
 * reduction to a real tridiagonal matrix, then QR steps with Wilkinson's shift.
 */
record HermitianEigen(Matrix values, Matrix vectors) {
  private static final double EPSILON = Math.ulp(1.0);
  private static final int STEPS_PER_VALUE = 60;

  /** Overwrites the matrix. Gives nothing if it holds a NaN or an infinity. */
  static Optional<HermitianEigen> of(Matrix a) {
    if (!Double.isFinite(a.largestPart())) {
      return Optional.empty();
    }
    int n = a.rows();
    Matrix vectors = Householder.product(Householder.hessenberg(a), a.identity(n, n));
    double[] d = IntStream.range(0, n).mapToDouble(i -> a.get(i, i).re()).toArray();
    double[] e = IntStream.range(1, n).mapToDouble(i -> a.get(i, i - 1).re()).toArray();
    double norm = 0;
    for (int i = 0; i < n; i++) {
      norm = Math.max(norm, Math.abs(d[i]) + (i == 0 ? 0 : Math.abs(e[i - 1])));
    }
    for (int last = n - 1, steps = 0; last > 0; ) {
      int first = last;
      while (first > 0 && !negligible(e[first - 1], d[first - 1], d[first], norm)) {
        first--;
      }
      if (first == last) {
        last--;
      } else if (steps++ > STEPS_PER_VALUE * n) {
        return Optional.empty();
      } else {
        step(d, e, first, last, vectors);
      }
    }
    List<Integer> order =
        IntStream.range(0, n).boxed().sorted(Comparator.comparingDouble(i -> d[i])).toList();
    return Optional.of(
        new HermitianEigen(
            a.tabulate(n, 1, (i, _) -> Complex.of(d[order.get(i)])),
            a.tabulate(n, n, (i, j) -> vectors.get(i, order.get(j)))));
  }

  private static boolean negligible(double between, double before, double after, double norm) {
    return Math.abs(between) <= EPSILON * (Math.abs(before) + Math.abs(after) + EPSILON * norm);
  }

  /** Chases the bulge that the shift makes down the block from {@code first} to {@code last}. */
  private static void step(double[] d, double[] e, int first, int last, Matrix vectors) {
    double gap = (d[last - 1] - d[last]) / (2 * e[last - 1]);
    double shift = d[last] - e[last - 1] / (gap + Math.copySign(Math.hypot(gap, 1), gap));
    double x = d[first] - shift;
    double bulge = e[first];
    for (int k = first; k < last; k++) {
      Rotation rotation = Rotation.of(x, bulge);
      double c = rotation.c();
      double s = rotation.s();
      if (k > first) {
        e[k - 1] = rotation.length();
      }
      double mixed = (d[k + 1] - d[k]) * s + 2 * c * e[k];
      d[k] += s * mixed;
      d[k + 1] -= s * mixed;
      e[k] = c * mixed - e[k];
      x = e[k];
      if (k + 1 < last) {
        bulge = s * e[k + 1];
        e[k + 1] *= c;
      }
      rotation.apply(vectors, k, k + 1);
    }
  }
}
