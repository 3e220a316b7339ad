package dev.millrace.compiler.scalar;

import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.tensor.ElementType;
import java.util.List;

/**
 * One array element as a kernel holds it. An integer narrower than its value is always sign- or
 * zero-extended, and a narrow float is an {@code F32} that its type can represent exactly.
 *
 * @param parts one value, or the real and the imaginary part
 */
public record Element(ElementType type, List<NodeValue> parts) {
  public Element {
    parts = List.copyOf(parts);
  }

  public static Element of(ElementType type, NodeValue... parts) {
    return new Element(type, List.of(parts));
  }

  /** The type of each part of an element of {@code type}. */
  public static ValueType partType(ElementType type) {
    return switch (type) {
      case PRED -> ValueType.BOOL;
      case S64, U64 -> ValueType.I64;
      case F64, C128 -> ValueType.F64;
      default -> type.isInteger() ? ValueType.I32 : ValueType.F32;
    };
  }

  /** The only part, or the real one. */
  public NodeValue value() {
    return parts.getFirst();
  }
}
