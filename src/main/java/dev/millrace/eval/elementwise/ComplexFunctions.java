package dev.millrace.eval.elementwise;

import dev.millrace.eval.array.Complex;

/**
 * The principal branches of the elementary functions, arranged so that nothing overflows or cancels
 * on the way to a result that can be represented. The sign of a zero picks the side of a cut.
 */
public final class ComplexFunctions {
  private static final double LOG_2 = Math.log(2);
  private static final double HUGE = 0x1p500;
  private static final double TINY = 0x1p-500;

  /** Near where {@code exp} overflows. */
  private static final double LARGE_EXPONENT = 700;

  private ComplexFunctions() {}

  public static Complex sign(Complex z) {
    return z.isZero() ? z : z.over(z.abs());
  }

  static Complex exp(Complex z) {
    if (z.re() == Double.NEGATIVE_INFINITY && !Double.isFinite(z.im())) {
      return Complex.ZERO;
    }
    if (z.re() > LARGE_EXPONENT && z.im() != 0) {
      double root = Math.exp(z.re() / 2);
      return Complex.polar(root, z.im()).times(root);
    }
    return Complex.polar(Math.exp(z.re()), z.im());
  }

  static Complex expm1(Complex z) {
    Complex exp = exp(z);
    if (Math.abs(z.re()) > 1) {
      return new Complex(exp.re() - 1, exp.im());
    }
    double halfSine = Math.sin(z.im() / 2);
    return new Complex(Math.expm1(z.re()) * Math.cos(z.im()) - 2 * halfSine * halfSine, exp.im());
  }

  static Complex log(Complex z) {
    double larger = Math.max(Math.abs(z.re()), Math.abs(z.im()));
    double smaller = Math.min(Math.abs(z.re()), Math.abs(z.im()));
    if (larger > 0.5 && larger < 2) {
      double excess = Math.fma(larger - 1, larger + 1, smaller * smaller);
      return new Complex(Math.log1p(excess) / 2, z.angle());
    }
    int scale = larger > HUGE ? -2 : larger < TINY ? 100 : 0;
    return new Complex(Math.log(z.times(Math.scalb(1.0, scale)).abs()) - scale * LOG_2, z.angle());
  }

  static Complex log1p(Complex z) {
    Complex sum = new Complex(z.re() + 1, z.im());
    if (z.abs() < 0.5) {
      double excess = Math.fma(z.im(), z.im(), 2 * z.re()) + z.re() * z.re();
      return new Complex(Math.log1p(excess) / 2, sum.angle());
    }
    return log(sum);
  }

  public static Complex sqrt(Complex z) {
    if (z.isZero()) {
      return new Complex(0, z.im());
    }
    if (Double.isInfinite(z.im())) {
      return new Complex(Double.POSITIVE_INFINITY, z.im());
    }
    double scale = z.abs() > HUGE ? 0.5 : z.abs() < TINY ? 0x1p50 : 1;
    Complex scaled = z.times(scale * scale);
    double larger = Math.sqrt((Math.abs(scaled.re()) + scaled.abs()) / 2) / scale;
    double smaller = Math.abs(z.im()) / (2 * larger);
    return z.re() >= 0
        ? new Complex(larger, Math.copySign(smaller, z.im()))
        : new Complex(smaller, Math.copySign(larger, z.im()));
  }

  static Complex rsqrt(Complex z) {
    return z.isInfinite() ? new Complex(0, Math.copySign(0, -z.im())) : Complex.ONE.over(sqrt(z));
  }

  static Complex cbrt(Complex z) {
    return Complex.polar(Math.cbrt(z.abs()), z.angle() / 3);
  }

  static Complex power(Complex base, Complex exponent) {
    if (exponent.isZero() || (base.re() == 1 && base.im() == 0)) {
      return Complex.ONE;
    }
    if (exponent.im() == 0) {
      return base.isZero() && exponent.re() > 0
          ? Complex.ZERO
          : Complex.polar(Math.pow(base.abs(), exponent.re()), base.angle() * exponent.re());
    }
    return exp(exponent.times(log(base)));
  }

  static Complex logistic(Complex z) {
    return z.re() < 0
        ? exp(z).over(Complex.ONE.plus(exp(z)))
        : Complex.ONE.over(Complex.ONE.plus(exp(z.negate())));
  }

  static Complex sinh(Complex z) {
    return new Complex(timesSinh(Math.cos(z.im()), z.re()), timesCosh(Math.sin(z.im()), z.re()));
  }

  static Complex cosh(Complex z) {
    return new Complex(timesCosh(Math.cos(z.im()), z.re()), timesSinh(Math.sin(z.im()), z.re()));
  }

  static Complex tanh(Complex z) {
    if (Math.abs(z.re()) > 20) {
      double sine = Double.isInfinite(z.re()) ? 0 : Math.sin(z.im()) * Math.cos(z.im());
      return new Complex(Math.signum(z.re()), 4 * sine * Math.exp(-2 * Math.abs(z.re())));
    }
    double sinh = Math.sinh(z.re());
    double cos = Math.cos(z.im());
    double denominator = sinh * sinh + cos * cos;
    return new Complex(
        sinh * Math.cosh(z.re()) / denominator,
        z.im() == 0 ? z.im() : Math.sin(z.im()) * cos / denominator);
  }

  /** Kahan's form, from the roots of {@code 1 - z} and {@code 1 + z}. */
  static Complex asin(Complex z) {
    if (z.abs() > HUGE) {
      return new Complex(
          Math.atan2(z.re(), Math.abs(z.im())), Math.copySign(log(z).re() + LOG_2, z.im()));
    }
    Complex below = sqrt(new Complex(1 - z.re(), -z.im()));
    Complex above = sqrt(new Complex(1 + z.re(), z.im()));
    return new Complex(
        Math.atan2(z.re(), below.times(above).re()),
        FloatArithmetic.asinh(below.conjugate().times(above).im()));
  }

  static Complex acos(Complex z) {
    double re =
        z.abs() > HUGE
            ? Math.abs(z.angle())
            : 2
                * Math.atan2(
                    sqrt(new Complex(1 - z.re(), z.im())).re(),
                    sqrt(new Complex(1 + z.re(), z.im())).re());
    return new Complex(re, -asin(z).im());
  }

  static Complex acosh(Complex z) {
    Complex acos = acos(z);
    return new Complex(Math.abs(acos.im()), Math.copySign(acos.re(), z.im()));
  }

  static Complex atanh(Complex z) {
    if (z.abs() > HUGE) {
      return new Complex(Complex.ONE.over(z).re(), Math.copySign(Math.PI / 2, z.im()));
    }
    double x = Math.abs(z.re());
    double y = z.im();
    double distance = Math.hypot(1 - x, y);
    double re =
        distance < TINY
            ? (LOG_2 - Math.log(distance)) / 2
            : Math.log1p(4 * x / distance / distance) / 4;
    return new Complex(Math.copySign(re, z.re()), Math.atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2);
  }

  static Complex atan2(Complex y, Complex x) {
    return log(x.plus(y.timesI()).over(sqrt(x.times(x).plus(y.times(y))))).overI();
  }

  private static double timesCosh(double factor, double x) {
    if (factor == 0) {
      return factor;
    }
    double root = Math.exp(Math.abs(x) / 2);
    return Math.abs(x) > LARGE_EXPONENT ? factor * root / 2 * root : factor * Math.cosh(x);
  }

  private static double timesSinh(double factor, double x) {
    if (x == 0 && Double.isNaN(factor)) {
      return x;
    }
    return Math.abs(x) > LARGE_EXPONENT
        ? timesCosh(factor, x) * Math.signum(x)
        : factor * Math.sinh(x);
  }
}
