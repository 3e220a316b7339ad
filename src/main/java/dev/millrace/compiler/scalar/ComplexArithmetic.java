package dev.millrace.compiler.scalar;

import static dev.millrace.compiler.kernel.ValueType.F64;

import dev.millrace.compiler.kernel.Op;
import dev.millrace.hlo.Opcode;

/**
 * The opcodes from complex numbers to complex numbers. Functions are computed in {@code F64}
 * whatever the type, since their parts cancel, and overflow only where the result does.
 */
final class ComplexArithmetic {
  /** The exponential of this is close to overflow. */
  private static final double LARGE_EXPONENT = 700;

  /** The square of this is close to overflow. */
  private static final double LARGE = 0x1p500;

  private ComplexArithmetic() {}

  static ComplexExpression unary(Opcode opcode, ComplexExpression z) {
    return opcode == Opcode.NEGATE
        ? z.negate()
        : function(opcode, z.convert(F64)).convert(z.re().type());
  }

  static ComplexExpression binary(Opcode opcode, ComplexExpression z, ComplexExpression w) {
    return switch (opcode) {
      case ADD -> z.plus(w);
      case SUBTRACT -> z.minus(w);
      case MULTIPLY -> z.times(w);
      case MINIMUM -> z.where(z.precedes(w, Op.LESS_EQUAL).or(z.is(z).not()), w);
      case MAXIMUM -> z.where(w.precedes(z, Op.LESS_EQUAL).or(z.is(z).not()), w);
      case DIVIDE -> z.convert(F64).over(w.convert(F64)).convert(z.re().type());
      case POWER -> power(z.convert(F64), w.convert(F64)).convert(z.re().type());
      case ATAN2 -> atan2(z.convert(F64), w.convert(F64)).convert(z.re().type());
      default -> throw Elements.undefined(opcode, "complex numbers");
    };
  }

  private static ComplexExpression function(Opcode opcode, ComplexExpression z) {
    return switch (opcode) {
      case SIGN -> sign(z);
      case SQRT -> sqrt(z);
      case RSQRT -> rsqrt(z);
      case CBRT -> polar(z.abs().apply(Op.CBRT), z.angle().times(1.0 / 3));
      case EXPONENTIAL -> exp(z);
      case EXPONENTIAL_MINUS_ONE -> expm1(z);
      case LOG -> log(z);
      case LOG_PLUS_ONE -> log1p(z);
      case LOGISTIC -> logistic(z);
      case SINH -> sinh(z);
      case COSH -> cosh(z);
      case TANH -> tanh(z);
      case SINE -> sinh(z.timesI()).overI();
      case COSINE -> cosh(z.timesI());
      case TAN -> tanh(z.timesI()).overI();
      case ASIN -> asin(z);
      case ACOS -> acos(z);
      case ASINH -> asin(z.timesI()).overI();
      case ACOSH -> acosh(z);
      case ATANH -> atanh(z);
      default -> throw Elements.undefined(opcode, "complex numbers");
    };
  }

  private static ComplexExpression sign(ComplexExpression z) {
    ComplexExpression scaled = z.times(rangeScale(z));
    Expression length = scaled.abs();
    return z.where(
        z.isZero(), new ComplexExpression(scaled.re().over(length), scaled.im().over(length)));
  }

  /** An even power of two that takes a number away from the ends of the range. */
  private static Expression rangeScale(ComplexExpression z) {
    Expression larger = z.largerPart();
    return larger
        .above(LARGE)
        .select(0.25, larger.below(1 / LARGE).select(0x1p108, larger.constant(1)));
  }

  private static ComplexExpression sqrt(ComplexExpression z) {
    Expression scale = rangeScale(z);
    ComplexExpression scaled = z.times(scale);
    Expression major = scaled.re().abs().plus(scaled.abs()).times(0.5).sqrt().over(scale.sqrt());
    Expression minor = z.isZero().select(0, z.im().abs().over(major.times(2)));
    Expression left = z.re().below(0);
    ComplexExpression root =
        new ComplexExpression(
            left.select(minor, major), left.select(major, minor).timesSignOf(z.im()));
    return new ComplexExpression(z.im().abs(), z.im()).where(z.im().isInfinite(), root);
  }

  private static ComplexExpression rsqrt(ComplexExpression z) {
    Expression zero = z.re().constant(0);
    return new ComplexExpression(zero, zero.timesSignOf(z.im().negate()))
        .where(z.isInfinite(), z.constant(1, 0).over(sqrt(z)));
  }

  private static ComplexExpression exp(ComplexExpression z) {
    Expression x = z.re();
    Expression large = x.above(LARGE_EXPONENT).and(z.im().isNot(0));
    Expression radius = large.select(x.times(0.5), x).apply(Op.EXP);
    Expression vanishes = x.is(Double.NEGATIVE_INFINITY).and(z.im().isFinite().not());
    return z.constant(0, 0).where(vanishes, polar(radius, z.im()).times(large.select(radius, 1)));
  }

  private static ComplexExpression polar(Expression radius, Expression angle) {
    ComplexExpression z = turn(angle).times(radius);
    return new ComplexExpression(z.re(), angle.is(0).select(angle, z.im()));
  }

  private static ComplexExpression logistic(ComplexExpression z) {
    Expression left = z.re().below(0);
    ComplexExpression tail = exp(z.where(left, z.negate()));
    return tail.where(left, z.constant(1, 0)).over(tail.plus(1));
  }

  private static ComplexExpression turn(Expression angle) {
    return new ComplexExpression(angle.apply(Op.COS), angle.apply(Op.SIN));
  }

  private static ComplexExpression expm1(ComplexExpression z) {
    Expression versine = z.im().times(0.5).apply(Op.SIN).squared().times(2);
    Expression near = z.re().apply(Op.EXPM1).fma(z.im().apply(Op.COS), versine.negate());
    ComplexExpression exp = exp(z);
    return new ComplexExpression(z.re().abs().below(1).select(near, exp.re().minus(1)), exp.im());
  }

  private static ComplexExpression log(ComplexExpression z) {
    Expression larger = z.largerPart();
    Expression near =
        larger.minus(1).fma(larger.plus(1), z.smallerPart().squared()).apply(Op.LOG1P).times(0.5);
    Expression scale = rangeScale(z);
    Expression far = z.times(scale).abs().apply(Op.LOG).minus(scale.apply(Op.LOG));
    return new ComplexExpression(
        larger.above(0.5).and(larger.below(2)).select(near, far), z.angle());
  }

  private static ComplexExpression log1p(ComplexExpression z) {
    ComplexExpression far = log(z.plus(1));
    Expression near = z.re().fma(z.re().plus(2), z.im().squared()).apply(Op.LOG1P).times(0.5);
    return new ComplexExpression(z.largerPart().below(0.5).select(near, far.re()), far.im());
  }

  private static ComplexExpression power(ComplexExpression z, ComplexExpression w) {
    ComplexExpression general =
        polar(z.abs().apply(Op.POWER, w.re()), z.angle().times(w.re()))
            .where(w.im().is(0), exp(w.times(log(z))));
    Expression positive = w.re().above(0).and(w.im().is(0));
    Expression one = w.isZero().or(z.is(z.constant(1, 0)));
    return z.constant(1, 0).where(one, z.constant(0, 0).where(z.isZero().and(positive), general));
  }

  private static ComplexExpression atan2(ComplexExpression y, ComplexExpression x) {
    return log(x.plus(y.timesI()).over(sqrt(x.times(x).plus(y.times(y))))).overI();
  }

  private static ComplexExpression sinh(ComplexExpression z) {
    ComplexExpression turn = turn(z.im());
    return new ComplexExpression(timesSinh(turn.re(), z.re()), timesCosh(turn.im(), z.re()));
  }

  private static ComplexExpression cosh(ComplexExpression z) {
    ComplexExpression turn = turn(z.im());
    return new ComplexExpression(timesCosh(turn.re(), z.re()), timesSinh(turn.im(), z.re()));
  }

  private static Expression timesSinh(Expression factor, Expression x) {
    Expression moderate =
        x.is(0).and(factor.isNaN()).select(x, factor.times(RealArithmetic.sinh(x)));
    return x.abs().above(LARGE_EXPONENT).select(timesHalfExp(factor, x).timesSignOf(x), moderate);
  }

  private static Expression timesCosh(Expression factor, Expression x) {
    return x.abs()
        .below(LARGE_EXPONENT)
        .select(factor.times(RealArithmetic.cosh(x)), timesHalfExp(factor, x));
  }

  private static Expression timesHalfExp(Expression factor, Expression x) {
    Expression root = x.abs().times(0.5).apply(Op.EXP);
    return factor.is(0).select(factor, factor.times(root).times(0.5).times(root));
  }

  /** Kahan's form, which has no cancellation. */
  private static ComplexExpression tanh(ComplexExpression z) {
    Expression x = z.re();
    ComplexExpression turn = turn(z.im());
    Expression sinh = RealArithmetic.sinh(x);
    Expression scale = sinh.fma(sinh, turn.re().squared());
    Expression product = turn.re().times(turn.im());
    ComplexExpression near =
        new ComplexExpression(sinh.times(RealArithmetic.cosh(x)).over(scale), product.over(scale));
    Expression decay = x.abs().times(-2).apply(Op.EXP).times(4);
    ComplexExpression far =
        new ComplexExpression(
            x.constant(1).timesSignOf(x), x.isInfinite().select(0, product.times(decay)));
    ComplexExpression result = far.where(x.abs().above(22), near);
    return new ComplexExpression(result.re(), z.im().is(0).select(z.im(), result.im()));
  }

  /** The roots of {@code 1 - z} and {@code 1 + z}, from which Kahan builds the inverse sines. */
  private record Roots(ComplexExpression minus, ComplexExpression plus) {
    Roots(ComplexExpression z) {
      this(sqrt(z.negate().plus(1)), sqrt(z.plus(1)));
    }

    Expression imaginaryOfAsin() {
      return RealArithmetic.asinh(minus.conjugate().times(plus).im());
    }
  }

  private static ComplexExpression asin(ComplexExpression z) {
    Roots roots = new Roots(z);
    Expression angle = z.re().apply(Op.ATAN2, roots.minus.times(roots.plus).re());
    ComplexExpression far =
        new ComplexExpression(
            z.re().apply(Op.ATAN2, z.im().abs()), logOfTwice(z).timesSignOf(z.im()));
    return far.where(isLarge(z), new ComplexExpression(angle, roots.imaginaryOfAsin()));
  }

  private static ComplexExpression acos(ComplexExpression z) {
    Roots roots = new Roots(z);
    Expression angle = roots.minus.re().apply(Op.ATAN2, roots.plus.re()).times(2);
    ComplexExpression far =
        new ComplexExpression(z.angle().abs(), logOfTwice(z).timesSignOf(z.im()));
    return far.where(isLarge(z), new ComplexExpression(angle, roots.imaginaryOfAsin())).conjugate();
  }

  private static ComplexExpression acosh(ComplexExpression z) {
    ComplexExpression acos = acos(z);
    return new ComplexExpression(acos.im().abs(), acos.re().timesSignOf(z.im()));
  }

  private static ComplexExpression atanh(ComplexExpression z) {
    Expression x = z.re().abs();
    Expression y = z.im();
    Expression distance = new ComplexExpression(x.subtractedFrom(1), y).abs();
    Expression ratio = x.over(distance).over(distance).times(4);
    Expression real =
        ratio
            .isInfinite()
            .select(
                distance.apply(Op.LOG).subtractedFrom(RealArithmetic.LN_2).times(0.5),
                ratio.apply(Op.LOG1P).times(0.25));
    Expression angle =
        y.times(2).apply(Op.ATAN2, x.subtractedFrom(1).fma(x.plus(1), y.squared().negate()));
    return new ComplexExpression(
        z.isInfinite().select(0, real).timesSignOf(z.re()),
        isLarge(z).select(y.constant(Math.PI / 2).timesSignOf(y), angle.times(0.5)));
  }

  private static Expression isLarge(ComplexExpression z) {
    return z.largerPart().above(LARGE).or(z.isInfinite());
  }

  private static Expression logOfTwice(ComplexExpression z) {
    return log(z).re().plus(RealArithmetic.LN_2);
  }
}
