package dev.millrace.eval.linalg;

/** The plane rotation that takes {@code (x, y)} to {@code (length, 0)}. */
record Rotation(double c, double s, double length) {
  static Rotation of(double x, double y) {
    double squares = x * x + y * y;
    double length = isSafeSquare(squares) ? Math.sqrt(squares) : Math.hypot(x, y);
    return length == 0 ? new Rotation(1, 0, 0) : new Rotation(x / length, y / length, length);
  }

  /** Whether a sum of squares has neither overflowed nor lost digits to underflow. */
  static boolean isSafeSquare(double sum) {
    return sum > 0x1p-900 && sum < Double.POSITIVE_INFINITY;
  }

  void apply(Matrix matrix, int firstColumn, int secondColumn) {
    matrix.rotate(firstColumn, secondColumn, c, s);
  }
}
