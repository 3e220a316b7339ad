package dev.millrace.compiler.fft;

import java.util.Arrays;

/** The forward transform of a few values, written out. */
final class Butterflies {
  private Butterflies() {}

  static Sample[] transform(Sample[] x) {
    int n = x.length;
    if (n <= 2) {
      return n == 1 ? x : new Sample[] {x[0].plus(x[1]), x[0].minus(x[1])};
    }
    int factor = n > 4 && n % 4 == 0 ? 4 : Radices.primes(n).getFirst();
    return factor == n ? ofOddPrime(x) : split(x, factor, n / factor);
  }

  /** Transforms the columns of a matrix, turns each entry, and transforms the rows. */
  private static Sample[] split(Sample[] x, int rows, int columns) {
    Sample[][] turned = new Sample[rows][columns];
    for (int column = 0; column < columns; column++) {
      Sample[] entries = new Sample[rows];
      for (int row = 0; row < rows; row++) {
        entries[row] = x[row * columns + column];
      }
      entries = transform(entries);
      for (int row = 0; row < rows; row++) {
        long steps = (long) row * column;
        Sample root = x[0].constant(Roots.cosine(steps, x.length), -Roots.sine(steps, x.length));
        turned[row][column] = entries[row].times(root);
      }
    }
    Sample[][] byRow = Arrays.stream(turned).map(Butterflies::transform).toArray(Sample[][]::new);
    Sample[] y = new Sample[x.length];
    Arrays.setAll(y, k -> byRow[k % rows][k / rows]);
    return y;
  }

  /** A frequency and its negative share their products with sums and differences of pairs. */
  private static Sample[] ofOddPrime(Sample[] x) {
    int n = x.length;
    Sample[] y = new Sample[n];
    y[0] = x[0];
    for (int k = 1; 2 * k < n; k++) {
      y[0] = y[0].plus(x[k].plus(x[n - k]));
      Sample even = x[0];
      Sample odd = x[0].constant(0, 0);
      for (int j = 1; 2 * j < n; j++) {
        even = even.plusTimes(x[j].plus(x[n - j]), Roots.cosine((long) j * k, n));
        odd = odd.plusTimes(x[j].minus(x[n - j]), Roots.sine((long) j * k, n));
      }
      y[k] = even.minus(odd.timesI());
      y[n - k] = even.plus(odd.timesI());
    }
    return y;
  }
}
