package dev.millrace.eval.linalg;

import dev.millrace.eval.array.Complex;

/**
 * A Householder reflection {@code I - tau v v*} in LAPACK's form: {@code v} is zero above {@code
 * row}, one at it, and below it is what a column of {@code storage} holds.
 */
record Reflector(Matrix storage, int row, int column, Complex tau) {
  /**
   * The reflection whose adjoint zeroes a column below {@code row}. The entry at {@code row}
   * becomes real, with the opposite sign, and {@code v} is stored below it.
   */
  static Reflector annihilate(Matrix a, int row, int column) {
    Complex head = a.get(row, column);
    double tail = a.norm(column, row + 1);
    if (tail == 0 && head.im() == 0) {
      return new Reflector(a, row, column, Complex.ZERO);
    }
    Complex beta = Complex.of(-Math.copySign(Math.hypot(head.abs(), tail), head.re()));
    a.divide(column, row + 1, head.minus(beta));
    a.set(row, column, beta);
    return new Reflector(a, row, column, beta.minus(head).over(beta.re()));
  }

  Reflector adjoint() {
    return new Reflector(storage, row, column, tau.conjugate());
  }

  /** Multiplies a matrix's columns, from {@code first} on, by this from the left. */
  void applyLeft(Matrix target, int first) {
    for (int j = first; j < target.columns() && !tau.isZero(); j++) {
      Complex product = target.get(row, j).plus(storage.inner(column, row + 1, target, j));
      Complex factor = tau.times(product).negate();
      target.set(row, j, target.get(row, j).plus(factor));
      target.addScaled(j, row + 1, target.rows(), storage, column, factor);
    }
  }

  /** Multiplies a matrix's rows, from {@code first} on, by this from the right. */
  void applyRight(Matrix target, int first) {
    if (tau.isZero()) {
      return;
    }
    Matrix product = target.zeros(target.rows(), 1);
    for (int j = row; j < target.columns(); j++) {
      product.addScaled(0, first, target.rows(), target, j, entry(j));
    }
    for (int j = row; j < target.columns(); j++) {
      target.addScaled(
          j, first, target.rows(), product, 0, tau.times(entry(j).conjugate()).negate());
    }
  }

  private Complex entry(int index) {
    return index == row ? Complex.ONE : storage.get(index, column);
  }
}
