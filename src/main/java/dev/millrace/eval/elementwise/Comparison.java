package dev.millrace.eval.elementwise;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.FloatFormat;

/** The orders of {@code compare}. */
public final class Comparison {
  private Comparison() {}

  static ScalarOperation of(ElementType type, Attributes.Compare compare) {
    Direction direction = compare.direction();
    if (type.isFloat() && !compare.totalOrder()) {
      return (a, b, _) ->
          holds(direction, FloatFormat.decode(type, a), FloatFormat.decode(type, b)) ? 1 : 0;
    }
    return (a, b, _) -> holds(direction, total(type, a, b), 0) ? 1 : 0;
  }

  static boolean holds(Direction direction, double x, double y) {
    return switch (direction) {
      case EQ -> x == y;
      case NE -> x != y;
      case LT -> x < y;
      case LE -> x <= y;
      case GT -> x > y;
      case GE -> x >= y;
    };
  }

  static int ofIntegers(ElementType type, long a, long b) {
    return type.isSigned() ? Long.compare(a, b) : Long.compareUnsigned(a, b);
  }

  /** The order in which floats run from -NaN through -0 and +0 to +NaN. */
  public static int total(ElementType type, long a, long b) {
    return type.isFloat() ? Long.compare(rank(type, a), rank(type, b)) : ofIntegers(type, a, b);
  }

  private static long rank(ElementType type, long bits) {
    long sign = 1L << (type.bits() - 1);
    if (type == ElementType.F8E8M0FNU || (bits & sign) == 0) {
      return bits;
    }
    long magnitude = bits ^ sign;
    boolean nanInPlaceOfZero = magnitude == 0 && Double.isNaN(FloatFormat.decode(type, bits));
    return nanInPlaceOfZero ? Long.MIN_VALUE : ~magnitude;
  }
}
