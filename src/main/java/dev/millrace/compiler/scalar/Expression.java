package dev.millrace.compiler.scalar;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.OpEvaluator;
import dev.millrace.compiler.kernel.ValueType;
import java.util.OptionalDouble;

/**
 * A value together with the body that it belongs to, so that formulas read from left to right. A
 * plain number takes the type of the expression that it is combined with.
 */
public record Expression(BodyBuilder body, NodeValue value) {
  public ValueType type() {
    return value.type();
  }

  /** A number of this expression's type. */
  public Expression constant(double number) {
    return type().isFloat() ? with(body.real(type(), number)) : integer((long) number);
  }

  /** An integer as wide as this expression. */
  public Expression integer(long bits) {
    return with(body.integer(type().isWide() ? ValueType.I64 : ValueType.I32, bits));
  }

  /** The value of a float, if it is known now. */
  public OptionalDouble knownReal() {
    return body.node(value) instanceof Node.Constant(ValueType type, long bits) && type.isFloat()
        ? OptionalDouble.of(OpEvaluator.real(type, bits))
        : OptionalDouble.empty();
  }

  public Expression apply(Op op) {
    return with(body.apply(op, value));
  }

  public Expression apply(Op op, Expression other) {
    return with(body.apply(op, value, other.value));
  }

  /** An operation whose result has another type. */
  public Expression apply(Op op, ValueType type) {
    return with(body.apply(op, type, value));
  }

  public Expression plus(Expression other) {
    return apply(Op.ADD, other);
  }

  public Expression plus(double number) {
    return plus(constant(number));
  }

  public Expression minus(Expression other) {
    return apply(Op.SUBTRACT, other);
  }

  public Expression minus(double number) {
    return minus(constant(number));
  }

  public Expression subtractedFrom(double number) {
    return constant(number).minus(this);
  }

  public Expression times(Expression other) {
    return apply(Op.MULTIPLY, other);
  }

  public Expression times(double number) {
    return times(constant(number));
  }

  public Expression squared() {
    return times(this);
  }

  public Expression over(Expression other) {
    return apply(Op.DIVIDE, other);
  }

  public Expression reciprocal() {
    return constant(1).over(this);
  }

  /** {@code this * factor + addend}, rounded once. */
  public Expression fma(Expression factor, Expression addend) {
    return with(body.apply(Op.FUSED_MULTIPLY_ADD, value, factor.value, addend.value));
  }

  public Expression fma(double factor, Expression addend) {
    return fma(constant(factor), addend);
  }

  public Expression fma(Expression factor, double addend) {
    return fma(factor, constant(addend));
  }

  public Expression negate() {
    return apply(Op.NEGATE);
  }

  public Expression abs() {
    return apply(Op.ABS);
  }

  public Expression sqrt() {
    return apply(Op.SQRT);
  }

  public Expression and(Expression other) {
    return apply(Op.AND, other);
  }

  public Expression and(long bits) {
    return and(integer(bits));
  }

  public Expression or(Expression other) {
    return apply(Op.OR, other);
  }

  public Expression or(long bits) {
    return or(integer(bits));
  }

  public Expression xor(Expression other) {
    return apply(Op.XOR, other);
  }

  public Expression not() {
    return apply(Op.NOT);
  }

  public Expression shiftLeft(int count) {
    return apply(Op.SHIFT_LEFT, integer(count));
  }

  public Expression shiftRight(int count) {
    return apply(Op.SHIFT_RIGHT, integer(count));
  }

  public Expression shiftRightUnsigned(int count) {
    return apply(Op.SHIFT_RIGHT_UNSIGNED, integer(count));
  }

  public Expression is(Expression other) {
    return apply(Op.EQUAL, other);
  }

  public Expression is(double number) {
    return is(constant(number));
  }

  public Expression isNot(double number) {
    return apply(Op.NOT_EQUAL, constant(number));
  }

  public Expression below(Expression other) {
    return apply(Op.LESS, other);
  }

  public Expression below(double number) {
    return below(constant(number));
  }

  public Expression above(double number) {
    return constant(number).below(this);
  }

  public Expression atMost(double number) {
    return apply(Op.LESS_EQUAL, constant(number));
  }

  public Expression atLeast(double number) {
    return constant(number).apply(Op.LESS_EQUAL, this);
  }

  public Expression isNaN() {
    return apply(Op.NOT_EQUAL, this);
  }

  public Expression isInfinite() {
    return abs().is(Double.POSITIVE_INFINITY);
  }

  public Expression isFinite() {
    return abs().below(Double.POSITIVE_INFINITY);
  }

  /** Chooses by this condition. */
  public Expression select(Expression onTrue, Expression onFalse) {
    return with(body.apply(Op.SELECT, value, onTrue.value, onFalse.value));
  }

  public Expression select(double onTrue, Expression onFalse) {
    return select(onFalse.constant(onTrue), onFalse);
  }

  public Expression select(Expression onTrue, double onFalse) {
    return select(onTrue, onTrue.constant(onFalse));
  }

  /** This condition as 1 or 0. */
  public Expression count(ValueType type) {
    Expression zero = with(type.isFloat() ? body.real(type, 0) : body.integer(type, 0));
    return select(1, zero);
  }

  /** This, or the limit if that is less. NaN stays. */
  public Expression cappedAt(double limit) {
    return above(limit).select(limit, this);
  }

  /** This, or the limit if that is greater. NaN stays. */
  public Expression raisedTo(double limit) {
    return below(limit).select(limit, this);
  }

  public Expression convert(ValueType type) {
    return apply(Op.CONVERT, type);
  }

  /** The bits of a float, as an integer. */
  public Expression bits() {
    return apply(Op.BITCAST, type().isWide() ? ValueType.I64 : ValueType.I32);
  }

  /** The float that has this integer's bits. */
  public Expression asFloat() {
    return apply(Op.BITCAST, type().isWide() ? ValueType.F64 : ValueType.F32);
  }

  /** An integer as wide as this expression, with only its top bit set. */
  public Expression topBit() {
    return integer(1L << (type().bits() - 1));
  }

  public Expression hasSignBit() {
    return bits().below(0);
  }

  /** This float, negated if the sign bit of {@code other} is set. */
  public Expression timesSignOf(Expression other) {
    return bits().xor(other.bits().and(topBit())).asFloat();
  }

  private Expression with(NodeValue other) {
    return new Expression(body, other);
  }
}
