package dev.millrace.eval.linalg;

/** The inner loops of the linear algebra, each in a form that the JIT compiles well. */
final class Vectors {
  private Vectors() {}

  static void addScaled(double[] target, int from, int to, double[] source, double factor) {
    for (int i = from; i < to; i++) {
      target[i] += factor * source[i];
    }
  }

  /** Subtracts four vectors from {@code first} on, each times its weight, in one pass. */
  static void subtractFour(
      double[] target, int from, int to, double[][] sources, double[] weights, int first) {
    double[] a = sources[first];
    double[] b = sources[first + 1];
    double[] c = sources[first + 2];
    double[] d = sources[first + 3];
    double p = weights[first];
    double q = weights[first + 1];
    double r = weights[first + 2];
    double s = weights[first + 3];
    for (int i = from; i < to; i++) {
      target[i] = target[i] - p * a[i] - q * b[i] - r * c[i] - s * d[i];
    }
  }

  /** Four sums at once, since each addition to one has to wait for the last. */
  static double dot(double[] x, double[] y, int from) {
    double a = 0;
    double b = 0;
    double c = 0;
    double d = 0;
    int i = from;
    for (; i < x.length - 3; i += 4) {
      a += x[i] * y[i];
      b += x[i + 1] * y[i + 1];
      c += x[i + 2] * y[i + 2];
      d += x[i + 3] * y[i + 3];
    }
    for (; i < x.length; i++) {
      a += x[i] * y[i];
    }
    return (a + b) + (c + d);
  }

  static void divide(double[] target, int from, double divisor) {
    for (int i = from; i < target.length; i++) {
      target[i] /= divisor;
    }
  }

  static void rotate(double[] x, double[] y, double c, double s) {
    for (int i = 0; i < x.length; i++) {
      double first = x[i];
      double second = y[i];
      x[i] = c * first + s * second;
      y[i] = c * second - s * first;
    }
  }
}
