package dev.millrace.tensor.format;

import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.List;
import java.util.SequencedMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A value as it was read. Input often arrives before the program that says which shape it must
 * have, so finishing it is a second step.
 */
public sealed interface UncheckedValue {
  /** A value that states its own shape. */
  record Complete(Literal literal) implements UncheckedValue {}

  /** Data that takes its shape or type from its use. The function gets null when there is none. */
  record Shapeless(Function<@Nullable Shape, UncheckedValue> shaper) implements UncheckedValue {}

  record Tuple(List<UncheckedValue> elements) implements UncheckedValue {}

  /** The arrays of an npz or safetensors file, in the file's order. */
  record Archive(SequencedMap<String, UncheckedValue> entries) implements UncheckedValue {}

  /** A tuple or a reference, and the shape that its writer says it has. */
  record Stated(UncheckedValue content, Shape shape) implements UncheckedValue {}

  /** The id of a value that lives on a device. */
  record Reference(String buffer) implements UncheckedValue {}

  /** Makes the parts of a finished value. */
  interface Builder<V> {
    V literal(Literal literal);

    V tuple(List<V> elements);

    /** Looks a buffer up, and calls {@link UncheckedValue#checkShape} on it. */
    V reference(String buffer, @Nullable Shape expected);
  }

  /** Finishes this value and checks it against {@code expected}, if there is such a shape. */
  default <V> V finish(@Nullable Shape expected, Builder<V> builder) {
    return switch (this) {
      case Complete(Literal literal) -> {
        checkShape(literal.shape(), expected);
        yield builder.literal(literal);
      }
      case Shapeless shapeless -> shapeless.shaper().apply(expected).finish(expected, builder);
      case Stated(UncheckedValue content, Shape shape) -> {
        checkShape(shape, expected);
        yield content.finish(shape, builder);
      }
      case Reference(String buffer) -> builder.reference(buffer, expected);
      case Archive archive -> ArchiveNames.nest(archive, expected).finish(expected, builder);
      case Tuple(List<UncheckedValue> elements) -> finishTuple(elements, expected, builder);
    };
  }

  /** Finishes a value that must lie wholly in host memory. */
  default Literal toLiteral(@Nullable Shape expected) {
    return finish(
        expected,
        new Builder<Literal>() {
          @Override
          public Literal literal(Literal literal) {
            return literal;
          }

          @Override
          public Literal tuple(List<Literal> elements) {
            return new TupleLiteral(elements);
          }

          @Override
          public Literal reference(String buffer, @Nullable Shape shape) {
            throw Refusals.invalid("a buffer cannot stand here: give the data itself");
          }
        });
  }

  static void checkShape(Shape actual, @Nullable Shape expected) {
    if (expected != null && !expected.admits(actual)) {
      throw Refusals.invalid("expected " + expected + ", got " + actual);
    }
  }

  private static <V> V finishTuple(
      List<UncheckedValue> elements, @Nullable Shape expected, Builder<V> builder) {
    TupleShape tuple = expected instanceof TupleShape shape ? shape : null;
    if (expected != null && (tuple == null || tuple.elements().size() != elements.size())) {
      throw Refusals.invalid("expected " + expected + ", got a tuple of " + elements.size());
    }
    List<V> finished = new ArrayList<>();
    for (UncheckedValue element : elements) {
      Shape shape = tuple == null ? null : tuple.elements().get(finished.size());
      finished.add(
          Refusals.at("tuple element " + finished.size(), () -> element.finish(shape, builder)));
    }
    return builder.tuple(finished);
  }
}
