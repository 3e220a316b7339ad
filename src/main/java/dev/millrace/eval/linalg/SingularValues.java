package dev.millrace.eval.linalg;

import dev.millrace.eval.array.Complex;
import dev.millrace.hlo.CallOptions;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * The decomposition {@code a = left diag(values) right*}, largest value first, by Golub and Kahan:
 * a reduction to a real bidiagonal matrix, then shifted QR steps.
 */
record SingularValues(Matrix left, Matrix values, Matrix right) {
  private static final double EPSILON = Math.ulp(1.0);
  private static final int STEPS_PER_VALUE = 60;

  /**
   * Gives nothing if the matrix holds a NaN or an infinity.
   *
   * @param wanted with none, both sets of vectors have no rows
   */
  static Optional<SingularValues> of(Matrix input, CallOptions.SingularVectors wanted) {
    int m = input.rows();
    int n = input.columns();
    if (m < n) {
      return of(input.adjoint(), wanted)
          .map(svd -> new SingularValues(/* left= */ svd.right, svd.values, /* right= */ svd.left));
    }
    double largest = input.largestPart();
    if (!Double.isFinite(largest)) {
      return Optional.empty();
    }
    double scale = largest == 0 ? 1 : Math.scalb(1.0, Math.getExponent(largest));
    Bidiagonal b =
        new Bidiagonal(input.tabulate(m, n, (i, j) -> input.get(i, j).over(scale)), wanted);
    if (!b.diagonalize()) {
      return Optional.empty();
    }
    List<Integer> order =
        IntStream.range(0, n)
            .boxed()
            .sorted(Comparator.comparingDouble(i -> -Math.abs(b.d[i])))
            .toList();
    return Optional.of(
        new SingularValues(
            input.tabulate(
                b.u.rows(), b.u.columns(), (i, j) -> b.u.get(i, j < n ? order.get(j) : j)),
            input.tabulate(n, 1, (i, _) -> Complex.of(Math.abs(b.d[order.get(i)]) * scale)),
            input.tabulate(
                b.v.rows(),
                n,
                (i, j) -> b.v.get(i, order.get(j)).times(b.d[order.get(j)] < 0 ? -1 : 1))));
  }

  /**
   * A tall matrix as {@code u b v*}, where {@code b} has diagonal {@code d} and above it {@code e}.
   */
  private static final class Bidiagonal {
    final double[] d;
    final double[] e;
    final Matrix u;
    final Matrix v;

    Bidiagonal(Matrix a, CallOptions.SingularVectors wanted) {
      int n = a.columns();
      d = new double[n];
      e = new double[n];
      List<Reflector> fromLeft = new ArrayList<>();
      List<Reflector> fromRight = new ArrayList<>();
      Matrix rows = a.zeros(n, n);
      for (int j = 0; j < n; j++) {
        fromLeft.add(Householder.eliminateColumn(a, j));
        d[j] = a.get(j, j).re();
        if (j + 1 < n) {
          for (int k = j + 1; k < n; k++) {
            rows.set(k, j, a.get(j, k).conjugate());
          }
          fromRight.add(Reflector.annihilate(rows, j + 1, j));
          fromRight.getLast().applyRight(a, j + 1);
          e[j] = rows.get(j + 1, j).re();
        }
      }
      boolean none = wanted == CallOptions.SingularVectors.NONE;
      int width = wanted == CallOptions.SingularVectors.FULL ? a.rows() : n;
      u = none ? a.zeros(0, n) : Householder.product(fromLeft, a.identity(a.rows(), width));
      v = none ? u : Householder.product(fromRight, a.identity(n, n));
    }

    /** The entries are scaled to about one, so smallness needs no other measure. */
    boolean diagonalize() {
      for (int last = d.length - 1, steps = 0; last > 0; ) {
        int first = last;
        while (first > 0 && !isSplit(first - 1)) {
          first--;
        }
        if (first == last) {
          last--;
          continue;
        }
        if (steps++ > STEPS_PER_VALUE * d.length) {
          return false;
        }
        int zero =
            IntStream.range(first, last)
                .filter(i -> Math.abs(d[i]) <= EPSILON * EPSILON)
                .findFirst()
                .orElse(-1);
        if (zero >= 0) {
          clearRow(zero, last);
        } else {
          step(first, last);
        }
      }
      return true;
    }

    private boolean isSplit(int i) {
      return Math.abs(e[i]) <= EPSILON * (Math.abs(d[i]) + Math.abs(d[i + 1]) + EPSILON);
    }

    /** A row whose diagonal entry is zero is rotated into the rows below it. */
    private void clearRow(int row, int last) {
      double stray = e[row];
      d[row] = 0;
      e[row] = 0;
      for (int k = row + 1; k <= last; k++) {
        Rotation rotation = Rotation.of(d[k], stray);
        d[k] = rotation.length();
        stray = -rotation.s() * e[k];
        e[k] *= rotation.c();
        rotation.apply(u, k, row);
      }
    }

    private void step(int first, int last) {
      double shift = smallerSingularValue(d[last - 1], e[last - 1], d[last]);
      double x = (d[first] - shift) * (d[first] + shift);
      double bulge = d[first] * e[first];
      for (int k = first; k < last; k++) {
        Rotation right = Rotation.of(x, bulge);
        if (k > first) {
          e[k - 1] = right.length();
        }
        Rotation left = Rotation.of(right.c() * d[k] + right.s() * e[k], right.s() * d[k + 1]);
        double above = right.c() * e[k] - right.s() * d[k];
        double next = right.c() * d[k + 1];
        d[k] = left.length();
        e[k] = left.c() * above + left.s() * next;
        d[k + 1] = left.c() * next - left.s() * above;
        x = e[k];
        if (k + 1 < last) {
          bulge = left.s() * e[k + 1];
          e[k + 1] *= left.c();
        }
        right.apply(v, k, k + 1);
        left.apply(u, k, k + 1);
      }
    }

    /** Of the triangular matrix with rows {@code (f, g)} and {@code (0, h)}. */
    private static double smallerSingularValue(double f, double g, double h) {
      double sum = Math.abs(f) + Math.abs(h);
      double difference = Math.abs(f) - Math.abs(h);
      return 2 * Math.abs(f * h) / (Math.hypot(sum, g) + Math.hypot(difference, g));
    }
  }
}
