package dev.millrace.frontend.mlir;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.LongUnaryOperator;
import java.util.stream.LongStream;

/**
 * An MLIR attribute. A dialect's own attributes need no kinds of their own: a case of an enum is a
 * {@link Text}, such as {@code GT}, and a structure is a {@link Dictionary} of its fields.
 */
public sealed interface Attribute {
  /** {@code true} or {@code false}. A unit attribute is {@code true}. */
  record Bool(boolean value) implements Attribute {}

  /** An integer of any width. */
  record Int(long value, ElementType type) implements Attribute {
    public Int(long value) {
      this(value, ElementType.S64);
    }
  }

  /** A float of any width. */
  record Real(double value) implements Attribute {}

  /** A string, the name of a symbol without its {@code @}, or the case of an enum. */
  record Text(String value) implements Attribute {}

  /** {@code [a, b]} or {@code array<i64: 1, 2>}. */
  record Array(List<Attribute> elements) implements Attribute {
    public Array {
      elements = List.copyOf(elements);
    }

    public static Array ofIntegers(List<Long> values) {
      return new Array(values.stream().<Attribute>map(Int::new).toList());
    }
  }

  /** A dictionary, or the fields of a structure such as {@code #stablehlo.gather<...>}. */
  record Dictionary(Map<String, Attribute> entries) implements Attribute {
    public Dictionary {
      entries = Map.copyOf(entries);
    }
  }

  /**
   * The elements of a tensor. Large ones lie off the heap.
   *
   * @param values of the type's shape, or one scalar that every element equals
   */
  record Dense(Type.Tensor type, ArrayLiteral values) implements Attribute {
    /**
     * Takes MLIR's raw form: every element, or one that all equal. Predicates may be packed eight
     * to a byte. Elements of whole bytes are not copied.
     *
     * @return nothing if the bytes are too many or too few, or the type does not give its sizes
     */
    public static Optional<Attribute> ofBytes(Type.Tensor type, MemorySegment bytes) {
      if (!type.isStatic() || type.dimensions().size() > Type.Tensor.MAX_RANK) {
        return Optional.empty();
      }
      ArrayShape shape = ArrayShape.of(type.element(), type.dimensions());
      if (bytes.byteSize() != shape.byteSize()) {
        if (shape.type() == ElementType.PRED
            && bytes.byteSize() == Math.ceilDiv(shape.elementCount(), 8)) {
          return Optional.of(
              new Dense(type, filled(shape, i -> bytes.get(JAVA_BYTE, i / 8) >> (i % 8))));
        }
        shape = ArrayShape.of(shape.type());
      }
      if (bytes.byteSize() != shape.byteSize()) {
        return Optional.empty();
      }
      // MLIR leaves the unused bits of a narrow element open.
      ArrayLiteral raw = new ArrayLiteral(shape, bytes);
      return Optional.of(
          new Dense(type, shape.type().bits() < 8 ? filled(shape, raw::getLong) : raw));
    }

    private static ArrayLiteral filled(ArrayShape shape, LongUnaryOperator element) {
      ArrayLiteral literal = ArrayLiteral.allocate(shape);
      LongStream.range(0, literal.positions())
          .forEach(i -> literal.setLong(i, element.applyAsLong(i)));
      return literal;
    }
  }

  /** A type as an attribute. */
  record OfType(Type type) implements Attribute {}

  /**
   * An attribute that was not understood. It is harmless unless the conversion needs it.
   *
   * @param name what a refusal calls it
   */
  record Opaque(String name) implements Attribute {}
}
