package dev.millrace.frontend.stablehlo.special;

import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ElementType;

/** The logarithm of the gamma function, its derivatives, and Hurwitz's zeta, in f32 or f64. */
public final class GammaFunctions {
  /** Lanczos's approximation with g = 7: a constant, and the residue at each pole. */
  private static final double G = 7;

  private static final double LANCZOS_CONSTANT = 0.9999999999998099;
  private static final double[] LANCZOS = {
    676.5203681218851,
    -1259.1392167224028,
    771.3234287776531,
    -176.6150291621406,
    12.507343278686905,
    -0.13857109526572012,
    9.984369578019572e-06,
    1.5056327351493116e-07
  };

  /** The Bernoulli numbers B2, B4 and so on. */
  private static final double[] BERNOULLI = {
    1.0 / 6,
    -1.0 / 30,
    1.0 / 42,
    -1.0 / 30,
    5.0 / 66,
    -691.0 / 2730,
    7.0 / 6,
    -3617.0 / 510,
    43867.0 / 798,
    -174611.0 / 330,
    854513.0 / 138,
    -236364091.0 / 2730
  };

  private static final int ZETA_TERMS = 10;
  private static final double INFINITY = Double.POSITIVE_INFINITY;

  private GammaFunctions() {}

  public static Term logGamma(Term x) {
    Term z = reflected(x);
    Term logT = logOfShifted(z);
    // (z + 1/2) log t - t, arranged so that neither part overflows alone.
    Term power = z.plus(0.5).minus(z.plus(G + 0.5).over(logT)).times(logT);
    Term direct = power.plus(Math.log(2 * Math.PI) / 2).plus(series(z).log());
    Term fraction = x.abs().minus(x.abs().floor());
    Term fromPole = fraction.apply(Opcode.MINIMUM, x.number(1).minus(fraction));
    Term logSine = fromPole.times(Math.PI).apply(Opcode.SINE).log();
    Term mirrored =
        logSine
            .apply(Opcode.IS_FINITE)
            .choose(x.number(Math.log(Math.PI)).minus(logSine).minus(direct), logSine.negated());
    return x.is(Direction.LT, 0.5)
        .choose(mirrored, direct)
        .butWhere(x.abs().is(Direction.EQ, INFINITY), INFINITY);
  }

  public static Term digamma(Term x) {
    Term z = reflected(x);
    Term slope = x.number(0);
    for (int i = 0; i < LANCZOS.length; i++) {
      Term distance = z.plus(i + 1);
      slope = slope.minus(distance.times(distance).under(LANCZOS[i]));
    }
    Term direct = logOfShifted(z).plus(slope.over(series(z))).minus(z.plus(G + 0.5).under(G));
    Term angle = x.minus(x.plus(0.5).floor()).times(Math.PI);
    Term mirrored =
        direct.minus(angle.apply(Opcode.COSINE).times(Math.PI).over(angle.apply(Opcode.SINE)));
    return x.is(Direction.LT, 0.5).choose(mirrored, direct).butWhere(isPole(x), Double.NaN);
  }

  public static Term polygamma(Term n, Term x) {
    Term sign = n.apply(Opcode.REMAINDER, n.number(2)).times(2).plus(-1);
    Term factorial = logGamma(n.plus(1)).apply(Opcode.EXPONENTIAL);
    Term natural = n.isWhole().and(n.is(Direction.GE, 0));
    return n.is(Direction.EQ, 0)
        .choose(digamma(x), sign.times(factorial).times(zeta(n.plus(1), x)))
        .butWhere(natural.apply(Opcode.NOT), Double.NaN);
  }

  /** The first terms of the sum of {@code (q + k)^-s}, and the rest by Euler and Maclaurin. */
  public static Term zeta(Term s, Term q) {
    Term head = q.apply(Opcode.POWER, s.negated());
    for (int k = 1; k < ZETA_TERMS; k++) {
      head = head.plus(q.plus(k).apply(Opcode.POWER, s.negated()));
    }
    Term a = q.plus(ZETA_TERMS);
    Term next = a.apply(Opcode.POWER, s.negated());
    Term inverseSquare = a.times(a).under(1);
    Term correction = s.number(0);
    for (int k = BERNOULLI.length; k > 1; k--) {
      Term growth = s.plus(2 * k - 3).times(s.plus(2 * k - 2)).times(inverseSquare);
      correction = growth.times(correction.plus(BERNOULLI[k - 1] / factorial(2 * k)));
    }
    Term integral = next.times(a).over(s.plus(-1));
    Term edge = next.times(s.over(a).times(correction.plus(BERNOULLI[0] / 2)).plus(0.5));
    double epsilon = s.type() == ElementType.F32 ? Math.ulp(1f) : Math.ulp(1.0);
    Term sum =
        next.abs()
            .is(Direction.LT, head.abs().times(epsilon))
            .choose(head, head.plus(integral).plus(edge));
    // At a pole the two sides agree only for an even power.
    Term atPole = s.number(Double.NaN).butWhere(s.times(0.5).isWhole(), INFINITY);
    Term defined =
        sum.butWhere(s.is(Direction.LT, 1), Double.NaN)
            .butWhere(q.is(Direction.LE, 0).and(s.isWhole().apply(Opcode.NOT)), Double.NaN);
    return isPole(q).choose(atPole, defined).butWhere(s.is(Direction.EQ, 1), INFINITY);
  }

  /** The argument of Lanczos's formula, which holds from one half up. Below, it is reflected. */
  private static Term reflected(Term x) {
    return x.is(Direction.LT, 0.5).choose(x.negated(), x.plus(-1));
  }

  private static Term series(Term z) {
    Term sum = z.number(LANCZOS_CONSTANT);
    for (int i = 0; i < LANCZOS.length; i++) {
      sum = sum.plus(z.plus(i + 1).under(LANCZOS[i]));
    }
    return sum;
  }

  /** {@code log(z + g + 1/2)}, without rounding a small z away. */
  private static Term logOfShifted(Term z) {
    return z.over(z.number(G + 0.5)).apply(Opcode.LOG_PLUS_ONE).plus(Math.log(G + 0.5));
  }

  private static Term isPole(Term x) {
    return x.is(Direction.LE, 0).and(x.isWhole());
  }

  private static double factorial(int n) {
    return n == 0 ? 1 : n * factorial(n - 1);
  }
}
