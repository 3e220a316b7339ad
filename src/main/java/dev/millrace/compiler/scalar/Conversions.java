package dev.millrace.compiler.scalar;

import static dev.millrace.compiler.kernel.ValueType.F32;
import static dev.millrace.compiler.kernel.ValueType.F64;
import static dev.millrace.compiler.kernel.ValueType.I32;
import static dev.millrace.compiler.kernel.ValueType.I64;

import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.tensor.ElementType;

/** Conversions between predicates, integers and real floats. */
final class Conversions {
  private Conversions() {}

  /** Converts a value. A narrow float comes back as a wider one that is yet to be rounded. */
  static Expression convert(Expression x, ElementType from, ElementType to) {
    ValueType target = Element.partType(to);
    if (from == to) {
      return x;
    }
    if (to == ElementType.PRED) {
      return x.isNot(0);
    }
    if (from == ElementType.PRED) {
      return to == ElementType.S1 ? x.count(I32).negate() : x.count(target);
    }
    if (to.isInteger()) {
      return from.isInteger() ? resize(x, from, to) : saturate(x, to);
    }
    if (!NarrowFloats.includes(to)) {
      return from.isInteger() ? integerToFloat(x, from, target) : x.convert(target);
    }
    if (from.isFloat()) {
      return x;
    }
    return from.bits() < Integer.SIZE ? x.convert(F32) : integerToFloat(fitToDouble(x), from, F64);
  }

  /** Rounds away from zero if {@code random}, read as a fraction, is below the part cut off. */
  static Expression roundStochastically(Expression x, Expression random, ElementType randomType) {
    Expression size = x.convert(F64).abs();
    Expression whole = size.apply(Op.FLOOR);
    Expression fraction = size.minus(whole).times(Math.scalb(1.0, randomType.bits()));
    Expression up = random.apply(Op.LESS_UNSIGNED, saturate(fraction, randomType));
    return whole.plus(up.count(F64)).timesSignOf(x.convert(F64));
  }

  private static Expression resize(Expression x, ElementType from, ElementType to) {
    Expression resized = x.convert(Element.partType(to));
    if (from == ElementType.U32 && resized.type() == I64) {
      return resized.and(0xFFFF_FFFFL);
    }
    boolean fits = from.bits() < to.bits() && (to.isSigned() || !from.isSigned());
    return fits ? resized : IntegerExpressions.wrap(to, resized);
  }

  private static Expression integerToFloat(Expression x, ElementType from, ValueType to) {
    return switch (from) {
      case U32 -> x.shiftRightUnsigned(16).convert(to).fma(0x1p16, x.and(0xFFFF).convert(to));
      case U64 -> {
        Expression large = x.below(0);
        Expression halved = x.shiftRightUnsigned(1).or(x.and(1));
        Expression converted = large.select(halved, x).convert(to);
        yield large.select(converted.plus(converted), converted);
      }
      default -> x.convert(to);
    };
  }

  /** Rounds an integer with more digits than a double to odd, so that it converts exactly. */
  private static Expression fitToDouble(Expression x) {
    if (x.type() != I64) {
      return x;
    }
    long lowBits = 0x7FF;
    Expression odd = x.and(lowBits).plus(x.integer(lowBits)).or(x).and(~lowBits);
    return x.abs().apply(Op.LESS_UNSIGNED, x.integer(1L << 53)).select(x, odd);
  }

  private static Expression saturate(Expression x, ElementType to) {
    ValueType target = Element.partType(to);
    int digits = to.isSigned() ? to.bits() - 1 : to.bits();
    double limit = Math.scalb(1.0, digits);
    Expression inRange = x.convert(target);
    if (digits == target.bits()) {
      Expression upper = x.minus(limit / 2).convert(target).xor(inRange.topBit());
      inRange = x.below(limit / 2).select(inRange, upper);
    }
    Expression largest = inRange.integer(digits == Long.SIZE ? -1 : (1L << digits) - 1);
    Expression capped = x.below(limit).select(inRange, largest);
    return to.isSigned()
        ? x.above(-limit).select(capped, x.isNaN().select(0, largest.not()))
        : x.above(0).select(capped, 0);
  }
}
