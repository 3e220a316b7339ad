package dev.millrace.compiler.scalar;

import dev.millrace.hlo.Attributes.ReducePrecision;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.FloatFormat;

/** Rounds a float to fewer digits; then what is outside a smaller range becomes 0 or infinite. */
final class PrecisionReduction {
  private PrecisionReduction() {}

  static Expression apply(ElementType type, Expression x, ReducePrecision kept) {
    int mantissaBits =
        switch (type) {
          case F64 -> Double.PRECISION - 1;
          case F32 -> Float.PRECISION - 1;
          default -> FloatFormat.of(type).mantissaBits();
        };
    int dropped = mantissaBits - kept.mantissaBits();
    Expression reduced = dropped > 0 ? dropDigits(type, x, dropped) : x;
    if (kept.exponentBits() < type.bits() - 1 - mantissaBits) {
      int bias = (1 << (kept.exponentBits() - 1)) - 1;
      Expression size = reduced.abs();
      Expression flushed = size.below(Math.scalb(1.0, 1 - bias)).select(0, size);
      reduced =
          size.below(Math.scalb(1.0, bias + 1))
              .select(flushed, Double.POSITIVE_INFINITY)
              .timesSignOf(reduced);
    }
    return x.isNaN().select(x, reduced);
  }

  /** Works on the type's own bits, where its subnormals have fewer digits. */
  private static Expression dropDigits(ElementType type, Expression x, int dropped) {
    boolean narrow = NarrowFloats.includes(type);
    Expression bits = narrow ? NarrowFloats.encode(type, x) : x.bits();
    Expression rounded = NarrowFloats.withRoundingBias(bits, dropped).and(-1L << dropped);
    return narrow
        ? NarrowFloats.decode(type, IntegerExpressions.zeroExtend(rounded, type.bits()))
        : rounded.asFloat();
  }
}
