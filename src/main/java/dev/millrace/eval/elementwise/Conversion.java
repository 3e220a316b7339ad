package dev.millrace.eval.elementwise;

import dev.millrace.eval.array.Pacer;
import dev.millrace.hlo.Attributes;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.FloatFormat;
import java.util.function.LongConsumer;

/** Changes of type and precision. */
public final class Conversion {
  private static final int F64_DIGITS = 53;

  private Conversion() {}

  public static ScalarOperation of(ElementType from, ElementType to) {
    if (from == to) {
      return (a, _, _) -> a;
    }
    if (to == ElementType.PRED) {
      return (a, _, _) -> (from.isFloat() ? FloatFormat.decode(from, a) != 0 : a != 0) ? 1 : 0;
    }
    if (from.isFloat()) {
      return to.isFloat()
          ? (a, _, _) -> FloatFormat.encode(to, FloatFormat.decode(from, a))
          : (a, _, _) -> saturate(FloatFormat.decode(from, a), to);
    }
    return to.isFloat()
        ? (a, _, _) -> FloatFormat.encode(to, toDouble(a, from, to))
        : (a, _, _) -> to.wrap(a);
  }

  /** Converts the element at an index. Of a complex number, a real one takes the real part. */
  static LongConsumer between(ArrayLiteral from, ArrayLiteral to) {
    ScalarOperation part = of(from.type().componentType(), to.type().componentType());
    int fromParts = from.type().isComplex() ? 2 : 1;
    int toParts = to.type().isComplex() ? 2 : 1;
    return i -> {
      for (int p = 0; p < Math.min(fromParts, toParts); p++) {
        to.setLong(i * toParts + p, part.apply(from.getLong(i * fromParts + p), 0, 0));
      }
    };
  }

  public static ArrayLiteral convert(ArrayLiteral array, ElementType type, Pacer pacer) {
    if (array.type() == type) {
      return array;
    }
    ArrayLiteral converted = ArrayLiteral.allocate(array.shape().withType(type));
    LongConsumer element = between(array, converted);
    for (long i = 0, count = array.shape().elementCount(); i < count; i++) {
      element.accept(i);
      pacer.advance(1);
    }
    return converted;
  }

  /** Rounds away from zero when the random bits, read as a fraction, lie below the operand's. */
  static ScalarOperation stochastic(ElementType from, ElementType to) {
    return (a, random, _) -> {
      double value = FloatFormat.decode(from, a);
      double whole = Math.floor(Math.abs(value));
      long fraction = saturate(Math.scalb(Math.abs(value) - whole, from.bits()), ElementType.U64);
      double rounded = Long.compareUnsigned(random, fraction) < 0 ? whole + 1 : whole;
      return saturate(Math.copySign(rounded, value), to);
    };
  }

  /** Rounds to fewer mantissa bits, ties to even; then overflows or flushes by the exponent. */
  static ScalarOperation reducePrecision(ElementType type, Attributes.ReducePrecision kept) {
    int mantissaBits = mantissaBits(type);
    int exponentBits = type.bits() - 1 - mantissaBits;
    int dropped = mantissaBits - kept.mantissaBits();
    return (a, _, _) -> {
      if (Double.isNaN(FloatFormat.decode(type, a))) {
        return a;
      }
      long bits = a;
      if (dropped > 0) {
        bits += (1L << (dropped - 1)) - 1 + ((bits >>> dropped) & 1);
        bits &= -1L << dropped;
      }
      double value = FloatFormat.decode(type, type.wrap(bits));
      if (kept.exponentBits() < exponentBits) {
        int largest = (1 << (kept.exponentBits() - 1)) - 1;
        if (Math.getExponent(value) > largest) {
          value = Math.copySign(Double.POSITIVE_INFINITY, value);
        } else if (Math.getExponent(value) <= -largest) {
          value = Math.copySign(0, value);
        }
      }
      return FloatFormat.encode(type, value);
    };
  }

  private static int mantissaBits(ElementType type) {
    return switch (type) {
      case F64 -> F64_DIGITS - 1;
      case F32 -> Float.PRECISION - 1;
      default -> FloatFormat.of(type).mantissaBits();
    };
  }

  /** Truncates towards zero, and stops at the ends of the type's range. NaN gives zero. */
  private static long saturate(double value, ElementType type) {
    if (type == ElementType.U64) {
      return value >= 0x1p63 ? (long) (value - 0x1p63) | Long.MIN_VALUE : Math.max(0, (long) value);
    }
    long lowest = type.isSigned() ? -1L << (type.bits() - 1) : 0;
    return Math.clamp((long) value, lowest, type.wrap(~lowest));
  }

  /** An integer as an f64 from which rounding to {@code to} is the same as rounding directly. */
  private static double toDouble(long value, ElementType from, ElementType to) {
    boolean negative = from.isSigned() && value < 0;
    long magnitude = negative ? -value : value;
    int keep = to == ElementType.F64 ? Long.SIZE - 1 : F64_DIGITS;
    int shift = Math.max(0, Long.SIZE - Long.numberOfLeadingZeros(magnitude) - keep);
    long sticky = (magnitude & ((1L << shift) - 1)) == 0 ? 0 : 1;
    double rounded = Math.scalb((double) ((magnitude >>> shift) | sticky), shift);
    return negative ? -rounded : rounded;
  }
}
