package dev.millrace.eval.linalg;

import dev.millrace.eval.array.Complex;
import dev.millrace.eval.elementwise.ComplexFunctions;
import java.util.Optional;

/**
 * The decomposition {@code a = vectors form vectors*}, by shifted QR steps on a Hessenberg matrix.
 * The form is upper triangular, except that a real one keeps each conjugate pair of eigenvalues in
 * a block of two rows with equal diagonal entries.
 */
record Schur(Matrix form, Matrix vectors) {
  private static final double EPSILON = Math.ulp(1.0);
  private static final int STEPS_PER_VALUE = 300;
  private static final int STEPS_BEFORE_ODD_SHIFT = 10;

  /** Gives nothing if the matrix holds a NaN or an infinity, or the steps do not converge. */
  static Optional<Schur> of(Matrix input) {
    double largest = input.largestPart();
    if (!Double.isFinite(largest)) {
      return Optional.empty();
    }
    int n = input.rows();
    double scale = largest == 0 ? 1 : Math.scalb(1.0, Math.getExponent(largest));
    Matrix a = input.tabulate(n, n, (i, j) -> input.get(i, j).over(scale));
    Matrix vectors = Householder.product(Householder.hessenberg(a), a.identity(n, n));
    Matrix form = a.tabulate(n, n, (i, j) -> i > j + 1 ? Complex.ZERO : a.get(i, j));
    return new Schur(form, vectors).converge()
        ? Optional.of(new Schur(a.tabulate(n, n, (i, j) -> form.get(i, j).times(scale)), vectors))
        : Optional.empty();
  }

  /** The eigenvalues as a complex column. Of a conjugate pair, the upper one comes first. */
  Matrix values() {
    Matrix values = form.zeros(form.rows(), 1).toComplex();
    for (int i = 0; i < form.rows(); i++) {
      double im =
          startsPair(i) ? pairHeight(i) : i > 0 && startsPair(i - 1) ? -pairHeight(i - 1) : 0;
      values.set(i, 0, form.get(i, i).plus(new Complex(0, im)));
    }
    return values;
  }

  boolean startsPair(int i) {
    return i + 1 < form.rows() && !form.get(i + 1, i).isZero();
  }

  /** The same decomposition in complex numbers, where the form is triangular. */
  Schur triangular() {
    Schur result = new Schur(form.toComplex(), vectors.toComplex());
    for (int i = 0; i < form.rows(); i++) {
      if (startsPair(i)) {
        result.turnTowards(i, new Complex(0, pairHeight(i)), form.get(i + 1, i));
        result.form.set(i + 1, i, Complex.ZERO);
      }
    }
    return result;
  }

  private double pairHeight(int i) {
    return Math.sqrt(form.get(i, i + 1).abs()) * Math.sqrt(form.get(i + 1, i).abs());
  }

  private boolean converge() {
    for (int last = form.rows() - 1, steps = 0; last > 0; ) {
      int first = last;
      while (first > 0 && !splitAbove(first)) {
        first--;
      }
      if (first == last || (first == last - 1 && !form.isComplex())) {
        if (first < last) {
          standardize(first);
        }
        last = first - 1;
        steps = 0;
      } else if (++steps > STEPS_PER_VALUE) {
        return false;
      } else {
        step(first, last, steps % STEPS_BEFORE_ODD_SHIFT == 0);
      }
    }
    return true;
  }

  private boolean splitAbove(int i) {
    double neighbours = form.get(i - 1, i - 1).abs() + form.get(i, i).abs();
    if (form.get(i, i - 1).abs() > EPSILON * (neighbours == 0 ? 1 : neighbours + EPSILON)) {
      return false;
    }
    form.set(i, i - 1, Complex.ZERO);
    return true;
  }

  /** A real matrix takes a shift and its conjugate at once, which keeps it real. */
  private void step(int first, int last, boolean stuck) {
    Complex shift =
        stuck
            ? form.get(last, last)
                .plus(new Complex(0.75, 0.66).times(form.get(last, last - 1).abs()))
            : nearerEigenvalue(last);
    Complex head = form.get(first, first).minus(shift);
    Complex below = form.get(first + 1, first);
    if (form.isComplex()) {
      turnTowards(first, head, below);
    } else {
      turnTowards(
          first,
          head.times(head.conjugate()).plus(form.get(first, first + 1).times(below)),
          below.times(head.re() + form.get(first + 1, first + 1).re() - shift.re()),
          below.times(form.get(first + 2, first + 1)));
    }
    for (int k = first + 1; k < last; k++) {
      Complex[] bulge = new Complex[Math.min(form.isComplex() ? 2 : 3, last - k + 1)];
      for (int i = 0; i < bulge.length; i++) {
        bulge[i] = form.get(k + i, k - 1);
      }
      turnTowards(k, bulge);
      for (int i = 1; i < bulge.length; i++) {
        form.set(k + i, k - 1, Complex.ZERO);
      }
    }
  }

  /** Of the block of two rows that ends at {@code last}, the eigenvalue nearer its last entry. */
  private Complex nearerEigenvalue(int last) {
    Complex corner = form.get(last, last);
    Complex gap = form.get(last - 1, last - 1).minus(corner).over(2);
    Complex product = form.get(last - 1, last).times(form.get(last, last - 1));
    Complex root = ComplexFunctions.sqrt(gap.times(gap).plus(product));
    Complex far = gap.times(root.conjugate()).re() < 0 ? gap.minus(root) : gap.plus(root);
    return far.isZero() ? corner : corner.minus(product.over(far));
  }

  /** Splits a real block of two rows if its eigenvalues are real; else evens its diagonal. */
  private void standardize(int i) {
    double gap = form.get(i, i).re() - form.get(i + 1, i + 1).re();
    if (discriminant(i) < 0 && gap != 0) {
      double angle = Math.atan(-gap / (form.get(i, i + 1).re() + form.get(i + 1, i).re())) / 2;
      turnTowards(i, Complex.of(Math.cos(angle)), Complex.of(Math.sin(angle)));
      Complex mean = form.get(i, i).plus(form.get(i + 1, i + 1)).over(2);
      form.set(i, i, mean);
      form.set(i + 1, i + 1, mean);
      gap = 0;
    }
    if (discriminant(i) >= 0) {
      double offset = gap / 2 + Math.copySign(Math.sqrt(discriminant(i)), gap);
      turnTowards(i, Complex.of(offset), form.get(i + 1, i));
      form.set(i + 1, i, Complex.ZERO);
    }
  }

  private double discriminant(int i) {
    double half = (form.get(i, i).re() - form.get(i + 1, i + 1).re()) / 2;
    return half * half + form.get(i, i + 1).re() * form.get(i + 1, i).re();
  }

  /** Changes the basis from {@code first} on, so that its first vector lies along the given one. */
  private void turnTowards(int first, Complex... direction) {
    Matrix storage = form.tabulate(direction.length, 1, (i, _) -> direction[i]);
    Complex tau = Reflector.annihilate(storage, 0, 0).tau();
    storage.set(0, 0, Complex.ONE);
    for (int j = Math.max(0, first - 1); j < form.columns(); j++) {
      Complex product = Complex.ZERO;
      for (int i = 0; i < direction.length; i++) {
        product = product.plus(storage.get(i, 0).conjugate().times(form.get(first + i, j)));
      }
      Complex factor = tau.conjugate().times(product);
      for (int i = 0; i < direction.length; i++) {
        form.set(first + i, j, form.get(first + i, j).minus(storage.get(i, 0).times(factor)));
      }
    }
    reflectColumns(form, first, storage, tau);
    reflectColumns(vectors, first, storage, tau);
  }

  private static void reflectColumns(Matrix target, int first, Matrix vector, Complex tau) {
    Matrix product = target.zeros(target.rows(), 1);
    for (int i = 0; i < vector.rows(); i++) {
      product.addScaled(0, 0, target.rows(), target, first + i, vector.get(i, 0));
    }
    for (int i = 0; i < vector.rows(); i++) {
      Complex factor = tau.times(vector.get(i, 0).conjugate()).negate();
      target.addScaled(first + i, 0, target.rows(), product, 0, factor);
    }
  }
}
