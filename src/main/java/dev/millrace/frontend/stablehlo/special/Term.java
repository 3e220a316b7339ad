package dev.millrace.frontend.stablehlo.special;

import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;

/** An array in a formula. A number beside it stands for an array of its shape and type. */
public record Term(Builder builder, Instruction value) {
  public ElementType type() {
    return value.arrayShape().type();
  }

  public Term as(ElementType type) {
    return of(builder.convert(value, type));
  }

  /** A float as f32 or f64: narrower ones are rounded once, at the end. */
  public Term widened() {
    if (!type().isFloat()) {
      throw new MillraceException(Fault.HLO_INVALID, "it takes floats, not " + type());
    }
    return type() == ElementType.F64 ? this : as(ElementType.F32);
  }

  public Term abs() {
    return apply(Opcode.ABS);
  }

  public Term is(Direction direction, double other) {
    return is(direction, number(other));
  }

  Term is(Direction direction, Term other) {
    return of(builder.compare(direction, value, other.value));
  }

  Term number(double number) {
    return of(builder.filledWithReal(value.arrayShape(), number));
  }

  Term apply(Opcode opcode) {
    return of(builder.apply(opcode, value));
  }

  Term apply(Opcode opcode, Term other) {
    return of(builder.apply(opcode, value, other.value));
  }

  Term plus(Term other) {
    return apply(Opcode.ADD, other);
  }

  Term plus(double other) {
    return plus(number(other));
  }

  Term minus(Term other) {
    return apply(Opcode.SUBTRACT, other);
  }

  Term times(Term other) {
    return apply(Opcode.MULTIPLY, other);
  }

  Term times(double other) {
    return times(number(other));
  }

  Term over(Term other) {
    return apply(Opcode.DIVIDE, other);
  }

  /** The number divided by this. */
  Term under(double numerator) {
    return number(numerator).over(this);
  }

  Term negated() {
    return apply(Opcode.NEGATE);
  }

  Term log() {
    return apply(Opcode.LOG);
  }

  Term floor() {
    return apply(Opcode.FLOOR);
  }

  Term isWhole() {
    return is(Direction.EQ, floor());
  }

  Term and(Term other) {
    return apply(Opcode.AND, other);
  }

  /** For a predicate: the first where it holds, and the second elsewhere. */
  Term choose(Term onTrue, Term onFalse) {
    return of(builder.select(value, onTrue.value, onFalse.value));
  }

  /** This, except that it is the number where the predicate holds. */
  Term butWhere(Term predicate, double number) {
    return predicate.choose(number(number), this);
  }

  /** Takes the coefficients from the highest power down. */
  Term polynomial(double[] coefficients) {
    Term sum = number(coefficients[0]);
    for (int i = 1; i < coefficients.length; i++) {
      sum = sum.times(this).plus(coefficients[i]);
    }
    return sum;
  }

  Term of(Instruction other) {
    return new Term(builder, other);
  }
}
