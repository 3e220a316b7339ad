package dev.millrace.hlo.analysis;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Precision;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.FloatFormat;
import java.util.Comparator;
import java.util.stream.Stream;

/**
 * The type in which a dot or convolution is computed. As in XLA, it is the highest of the types of
 * the two operands and the result: the operands are converted to it, and the sum is rounded to it
 * before it is converted to the result's type. An {@code algorithm} may raise it.
 */
public final class WorkingType {
  /** Complex over real, floats by range and then by digits, integers by width and then by sign. */
  private static final Comparator<ElementType> HEIGHT =
      Comparator.comparing(ElementType::isComplex)
          .thenComparing(type -> type.componentType().isFloat())
          .thenComparingInt(type -> largestExponent(type.componentType()))
          .thenComparingInt(type -> isNarrowFloat(type) ? FloatFormat.of(type).mantissaBits() : 23)
          .thenComparingInt(ElementType::bits)
          .thenComparing(ElementType::isInteger)
          .thenComparing(ElementType::isSigned);

  private WorkingType() {}

  public static ElementType of(Instruction product) {
    ElementType highest =
        Stream.of(product, product.operand(0), product.operand(1))
            .map(value -> value.arrayShape().type())
            .max(HEIGHT)
            .orElseThrow();
    return switch (precision(product)) {
      case DEFAULT, HIGH, HIGHEST -> highest;
      case TF32, F32 -> isNarrowFloat(highest) ? ElementType.F32 : highest;
      case F64 ->
          highest.isComplex() ? ElementType.C128 : highest.isFloat() ? ElementType.F64 : highest;
    };
  }

  private static Precision precision(Instruction product) {
    return switch (product.attributes()) {
      case Attributes.Dot dot -> dot.precision();
      case Attributes.RaggedDot ragged -> ragged.dot().precision();
      case Attributes.Convolution convolution -> convolution.precision();
      default -> throw new IllegalArgumentException(product + " is not a product");
    };
  }

  private static boolean isNarrowFloat(ElementType type) {
    return type.isFloat() && type.bits() < Float.SIZE;
  }

  private static int largestExponent(ElementType type) {
    if (isNarrowFloat(type)) {
      return Math.getExponent(FloatFormat.of(type).decode(FloatFormat.of(type).largestFinite()));
    }
    return type == ElementType.F64 ? Double.MAX_EXPONENT : Float.MAX_EXPONENT;
  }
}
