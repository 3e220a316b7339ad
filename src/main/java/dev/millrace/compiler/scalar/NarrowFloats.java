package dev.millrace.compiler.scalar;

import static dev.millrace.compiler.kernel.ValueType.F32;
import static dev.millrace.compiler.kernel.ValueType.F64;
import static dev.millrace.compiler.kernel.ValueType.I32;

import dev.millrace.compiler.kernel.Op;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.FloatFormat;

/** Moves between {@code F32} and the bits of narrower floats, as {@link FloatFormat} does. */
final class NarrowFloats {
  private static final int MANTISSA_BITS = 23;
  private static final int BIAS = 127;
  private static final int QUIET_BIT = 1 << (MANTISSA_BITS - 1);

  private NarrowFloats() {}

  static boolean includes(ElementType type) {
    return type.isFloat() && type.bits() < Float.SIZE;
  }

  static Expression decode(ElementType type, Expression bits) {
    return switch (type) {
      case BF16 -> bits.shiftLeft(Short.SIZE).asFloat();
      case F16 -> bits.apply(Op.FROM_HALF, F32);
      case F8E8M0FNU -> decodePowerOfTwo(bits);
      default -> decode(FloatFormat.of(type), bits);
    };
  }

  /**
   * Orders bit patterns as {@link RealArithmetic#orderKey} does, in no more bits than they have.
   */
  static Expression orderKey(ElementType type, Expression bits) {
    FloatFormat format = FloatFormat.of(type);
    if (format.specials() == FloatFormat.Specials.POWERS_OF_TWO) {
      return bits;
    }
    Expression signed = IntegerExpressions.signExtend(bits, type.bits());
    Expression key = signed.xor(signed.shiftRight(type.bits()).and(format.signBit() - 1L));
    return format.specials() == FloatFormat.Specials.NAN_NEGATIVE_ZERO
        ? bits.is(format.signBit()).select(-format.signBit() - 1, key)
        : key;
  }

  /** The bits of the nearest value, ties to even. */
  static Expression encode(ElementType type, Expression x) {
    return switch (type) {
      case BF16 -> roundedUpperHalf(x).shiftRightUnsigned(Short.SIZE);
      case F16 -> x.apply(Op.TO_HALF, I32);
      case F8E8M0FNU -> encodePowerOfTwo(x);
      default -> encode(FloatFormat.of(type), x);
    };
  }

  /**
   * Narrows an {@code F64} so that a second rounding, to fewer digits, gives what one alone would:
   * an inexact result takes whichever neighbour is odd.
   */
  static Expression roundToOdd(Expression x) {
    Expression nearest = x.convert(F32);
    Expression back = nearest.convert(F64);
    Expression truncated = nearest.bits().minus(x.abs().below(back.abs()).count(I32));
    return back.is(x).select(nearest, truncated.or(1).asFloat());
  }

  /** Adds what makes cutting off the lowest {@code dropped} bits round to nearest even. */
  static Expression withRoundingBias(Expression bits, int dropped) {
    Expression odd = bits.shiftRightUnsigned(dropped).and(1);
    return bits.plus(bits.integer((1L << (dropped - 1)) - 1)).plus(odd);
  }

  private static Expression roundedUpperHalf(Expression x) {
    return x.isNaN().select(x.bits().or(QUIET_BIT), withRoundingBias(x.bits(), Short.SIZE));
  }

  private static Expression decode(FloatFormat format, Expression bits) {
    int digits = format.mantissaBits();
    Expression magnitude = bits.and(format.signBit() - 1L);
    Expression normal =
        magnitude
            .plus((BIAS - format.bias()) << digits)
            .shiftLeft(MANTISSA_BITS - digits)
            .asFloat();
    Expression subnormal =
        magnitude.convert(F32).times(Math.scalb(1.0, 1 - format.bias() - digits));
    Expression finite = magnitude.below(1 << digits).select(subnormal, normal);
    Expression sign = bits.shiftLeft(Integer.SIZE - 1 - format.exponentBits() - digits);
    Expression special = magnitude.above(format.largestFinite());
    return switch (format.specials()) {
      case IEEE -> {
        Expression infinite = magnitude.is(format.largestFinite() + 1);
        yield infinite
            .select(Double.POSITIVE_INFINITY, special.select(Double.NaN, finite))
            .timesSignOf(sign);
      }
      case NAN_ALL_ONES -> special.select(Double.NaN, finite).timesSignOf(sign);
      case NAN_NEGATIVE_ZERO ->
          bits.is(format.signBit()).select(Double.NaN, finite.timesSignOf(sign));
      case NONE, POWERS_OF_TWO -> finite.timesSignOf(sign);
    };
  }

  private static Expression encode(FloatFormat format, Expression x) {
    int digits = format.mantissaBits();
    int dropped = MANTISSA_BITS - digits;
    Expression size = x.abs();
    Expression normal =
        withRoundingBias(size.bits(), dropped)
            .shiftRightUnsigned(dropped)
            .minus((BIAS - format.bias()) << digits);
    // The last digit of this number is worth one subnormal step, so adding it does the rounding.
    Expression shifter = x.constant(Math.scalb(1.0, 1 - format.bias() + dropped));
    Expression subnormal = size.plus(shifter).bits().minus(shifter.bits());
    Expression magnitude = size.below(Math.scalb(1.0, 1 - format.bias())).select(subnormal, normal);
    Expression sign = x.bits().shiftRight(Integer.SIZE - 1).and(format.signBit());
    int largest = format.largestFinite();
    Expression overflowed = magnitude.apply(Op.MINIMUM, magnitude.integer(largest + 1L));
    return switch (format.specials()) {
      case IEEE -> x.isNaN().select((largest + 1) | (1 << (digits - 1)), overflowed).or(sign);
      case NAN_ALL_ONES -> overflowed.or(sign);
      case NAN_NEGATIVE_ZERO -> magnitude.is(0).select(0, overflowed.or(sign));
      case NONE, POWERS_OF_TWO ->
          x.isNaN()
              .select(
                  format.signBit(),
                  magnitude.apply(Op.MINIMUM, magnitude.integer(largest)).or(sign));
    };
  }

  private static Expression decodePowerOfTwo(Expression bits) {
    Expression normal = bits.shiftLeft(MANTISSA_BITS).asFloat();
    return bits.is(0xFF).select(Double.NaN, bits.is(0).select(0x1p-127, normal));
  }

  private static Expression encodePowerOfTwo(Expression x) {
    Expression normal = x.bits().plus(QUIET_BIT).shiftRightUnsigned(MANTISSA_BITS);
    return x.above(0).select(x.below(0x1.8p-127).select(0, normal), 0xFF);
  }
}
