package dev.millrace.hlo.text;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.FloatFormat;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TokenLiteral;
import dev.millrace.tensor.TupleLiteral;

/** Prints the value of a constant, in full and exact to the bit. */
final class LiteralPrinter {
  private static final int MAX_EMPTY_ROWS = 1024;

  private LiteralPrinter() {}

  static void print(Literal literal, StringBuilder text) {
    switch (literal) {
      case ArrayLiteral array when hasManyEmptyRows(array.shape()) -> text.append("{}");
      case ArrayLiteral array -> values(array, 0, 0, text);
      case TokenLiteral _ -> text.append("token");
      case TupleLiteral tuple -> {
        String separator = "";
        text.append('(');
        for (Literal element : tuple.elements()) {
          print(element, text.append(separator));
          separator = ", ";
        }
        text.append(')');
      }
    }
  }

  private static boolean hasManyEmptyRows(ArrayShape shape) {
    return shape.elementCount() == 0
        && shape.dimensions().stream().takeWhile(size -> size > 0).reduce(1L, Math::multiplyExact)
            > MAX_EMPTY_ROWS;
  }

  /** Prints one dimension's braces, and gives the index of the element after them. */
  private static long values(ArrayLiteral array, int dimension, long first, StringBuilder text) {
    if (dimension == array.shape().rank()) {
      element(array, first, text);
      return first + 1;
    }
    long next = first;
    text.append('{');
    for (long i = 0; i < array.shape().dimension(dimension); i++) {
      next = values(array, dimension + 1, next, i == 0 ? text : text.append(", "));
    }
    text.append('}');
    return next;
  }

  private static void element(ArrayLiteral array, long index, StringBuilder text) {
    ElementType type = array.type().componentType();
    if (array.type().isComplex()) {
      text.append('(').append(number(type, array.getLong(2 * index))).append(", ");
      text.append(number(type, array.getLong(2 * index + 1))).append(')');
    } else {
      text.append(number(type, array.getLong(index)));
    }
  }

  private static String number(ElementType type, long bits) {
    return switch (type.kind()) {
      case PREDICATE -> String.valueOf(bits != 0);
      case SIGNED -> Long.toString(bits);
      case UNSIGNED -> Long.toUnsignedString(bits);
      case FLOAT, COMPLEX -> floatNumber(type, bits);
    };
  }

  private static String floatNumber(ElementType type, long bits) {
    double value = FloatFormat.decode(type, bits);
    if (Double.isNaN(value)) {
      return nan(type, bits);
    }
    if (Double.isInfinite(value)) {
      return value < 0 ? "-inf" : "inf";
    }
    return decimal(
        type == ElementType.F64 ? Double.toString(value) : Float.toString((float) value));
  }

  /** Java's spelling of a finite number, as C has it. */
  static String decimal(String java) {
    String number = java.replace(".0E", "e").replace('E', 'e');
    return number.endsWith(".0") ? number.substring(0, number.length() - 2) : number;
  }

  private static String nan(ElementType type, long bits) {
    long positive = FloatFormat.encode(type, Double.NaN);
    long mask = LiteralParser.nanPayloadMask(type);
    String sign = (bits & ~mask) == (positive & ~mask) ? "" : "-";
    boolean usual = (bits & mask) == (positive & mask);
    return sign + (usual ? "nan" : "nan(0x" + Long.toHexString(bits & mask) + ")");
  }
}
