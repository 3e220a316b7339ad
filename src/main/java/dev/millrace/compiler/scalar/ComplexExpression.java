package dev.millrace.compiler.scalar;

import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ValueType;

/** A complex expression and its field operations. */
record ComplexExpression(Expression re, Expression im) {
  ComplexExpression constant(double real, double imaginary) {
    return new ComplexExpression(re.constant(real), re.constant(imaginary));
  }

  ComplexExpression convert(ValueType type) {
    return new ComplexExpression(re.convert(type), im.convert(type));
  }

  /** This where the condition holds, and the other elsewhere. */
  ComplexExpression where(Expression condition, ComplexExpression other) {
    return new ComplexExpression(condition.select(re, other.re), condition.select(im, other.im));
  }

  ComplexExpression plus(ComplexExpression other) {
    return new ComplexExpression(re.plus(other.re), im.plus(other.im));
  }

  ComplexExpression plus(double real) {
    return new ComplexExpression(re.plus(real), im);
  }

  ComplexExpression minus(ComplexExpression other) {
    return new ComplexExpression(re.minus(other.re), im.minus(other.im));
  }

  ComplexExpression negate() {
    return new ComplexExpression(re.negate(), im.negate());
  }

  ComplexExpression timesI() {
    return new ComplexExpression(im.negate(), re);
  }

  ComplexExpression overI() {
    return new ComplexExpression(im, re.negate());
  }

  ComplexExpression times(Expression real) {
    return new ComplexExpression(re.times(real), im.times(real));
  }

  ComplexExpression times(ComplexExpression other) {
    return new ComplexExpression(
        re.times(other.re).minus(im.times(other.im)), re.times(other.im).plus(im.times(other.re)));
  }

  /** Smith's division, which squares nothing, with C's rules for zeros and infinities. */
  ComplexExpression over(ComplexExpression divisor) {
    Expression steep = divisor.re.abs().below(divisor.im.abs());
    ComplexExpression top = overI().where(steep, this);
    ComplexExpression bottom = divisor.overI().where(steep, divisor);
    Expression slope = bottom.im.over(bottom.re);
    Expression scale = bottom.im.times(slope).plus(bottom.re);
    ComplexExpression product = top.plus(top.overI().times(slope));
    ComplexExpression quotient =
        new ComplexExpression(product.re.over(scale), product.im.over(scale));

    Expression infinity = re.constant(Double.POSITIVE_INFINITY);
    ComplexExpression byZero = times(infinity.timesSignOf(divisor.re));
    ComplexExpression ofInfinity = direction().times(divisor.conjugate()).times(infinity);
    ComplexExpression byInfinity = times(divisor.direction().conjugate()).times(re.constant(0));
    ComplexExpression recovered =
        byZero.where(
            divisor.isZero(),
            ofInfinity.where(
                isInfinite().and(divisor.isFinite()),
                byInfinity.where(isFinite().and(divisor.isInfinite()), quotient)));
    return recovered.where(quotient.re.isNaN().and(quotient.im.isNaN()), quotient);
  }

  ComplexExpression conjugate() {
    return new ComplexExpression(re, im.negate());
  }

  Expression abs() {
    Expression larger = largerPart();
    Expression ratio = smallerPart().over(larger);
    Expression length = larger.times(ratio.fma(ratio, 1).sqrt());
    return isInfinite().select(Double.POSITIVE_INFINITY, isZero().select(0, length));
  }

  Expression angle() {
    return im.apply(Op.ATAN2, re);
  }

  Expression largerPart() {
    return re.abs().apply(Op.MAXIMUM, im.abs());
  }

  Expression smallerPart() {
    return re.abs().apply(Op.MINIMUM, im.abs());
  }

  Expression is(ComplexExpression other) {
    return re.is(other.re).and(im.is(other.im));
  }

  /** Orders by the real parts, and then by the imaginary ones. */
  Expression precedes(ComplexExpression other, Op onTie) {
    return re.is(other.re).select(im.apply(onTie, other.im), re.below(other.re));
  }

  Expression isZero() {
    return is(constant(0, 0));
  }

  Expression isInfinite() {
    return re.isInfinite().or(im.isInfinite());
  }

  Expression isFinite() {
    return re.isFinite().and(im.isFinite());
  }

  /** Infinite parts as ones and the others as zeros, with their signs. */
  private ComplexExpression direction() {
    return new ComplexExpression(
        re.isInfinite().count(re.type()).timesSignOf(re),
        im.isInfinite().count(im.type()).timesSignOf(im));
  }
}
