package dev.millrace.eval.array;

/** A complex number in f64. */
public record Complex(double re, double im) {
  public static final Complex ZERO = of(0);
  public static final Complex ONE = of(1);
  public static final Complex NAN = new Complex(Double.NaN, Double.NaN);

  public static Complex of(double re) {
    return new Complex(re, 0);
  }

  public static Complex polar(double radius, double angle) {
    return new Complex(radius * Math.cos(angle), angle == 0 ? angle : radius * Math.sin(angle));
  }

  public Complex plus(Complex other) {
    return new Complex(re + other.re, im + other.im);
  }

  public Complex minus(Complex other) {
    return new Complex(re - other.re, im - other.im);
  }

  public Complex times(Complex other) {
    return new Complex(re * other.re - im * other.im, re * other.im + im * other.re);
  }

  public Complex times(double factor) {
    return new Complex(re * factor, im * factor);
  }

  public Complex over(double divisor) {
    return new Complex(re / divisor, im / divisor);
  }

  /** Smith's division, which does not square the divisor, with C's rules for zero and infinity. */
  public Complex over(Complex other) {
    Complex quotient;
    if (Math.abs(other.re) < Math.abs(other.im)) {
      double ratio = other.re / other.im;
      quotient = new Complex(re * ratio + im, im * ratio - re).over(other.re * ratio + other.im);
    } else {
      double ratio = other.im / other.re;
      quotient = new Complex(im * ratio + re, im - re * ratio).over(other.im * ratio + other.re);
    }
    if (!Double.isNaN(quotient.re) || !Double.isNaN(quotient.im)) {
      return quotient;
    }
    if (other.isZero()) {
      return times(Math.copySign(Double.POSITIVE_INFINITY, other.re));
    }
    if (isInfinite() && other.isFinite()) {
      return infiniteParts().times(other.conjugate()).times(Double.POSITIVE_INFINITY);
    }
    if (other.isInfinite() && isFinite()) {
      return times(other.infiniteParts().conjugate()).times(0);
    }
    return quotient;
  }

  public Complex negate() {
    return new Complex(-re, -im);
  }

  public Complex conjugate() {
    return new Complex(re, -im);
  }

  public Complex timesI() {
    return new Complex(-im, re);
  }

  public Complex overI() {
    return new Complex(im, -re);
  }

  public double abs() {
    return im == 0 ? Math.abs(re) : Math.hypot(re, im);
  }

  public double angle() {
    return Math.atan2(im, re);
  }

  public boolean isZero() {
    return re == 0 && im == 0;
  }

  public boolean isFinite() {
    return Double.isFinite(re) && Double.isFinite(im);
  }

  public boolean isInfinite() {
    return Double.isInfinite(re) || Double.isInfinite(im);
  }

  private Complex infiniteParts() {
    return new Complex(
        Math.copySign(Double.isInfinite(re) ? 1 : 0, re),
        Math.copySign(Double.isInfinite(im) ? 1 : 0, im));
  }
}
