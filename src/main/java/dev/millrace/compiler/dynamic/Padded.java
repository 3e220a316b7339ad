package dev.millrace.compiler.dynamic;

import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** A value stored at its bounds, and its actual sizes. */
record Padded(Instruction data, Sizes sizes) {
  /**
   * The sizes that are known only in a run, as s64 scalars that lie within their bounds.
   *
   * @param dimensions of an array
   * @param elements of a tuple; none if all of it is static
   */
  record Sizes(Map<Integer, Instruction> dimensions, List<Sizes> elements) {
    static final Sizes STATIC = new Sizes(Map.of(), List.of());

    static Sizes ofTuple(List<Sizes> elements) {
      return elements.stream().allMatch(Sizes::isStatic) ? STATIC : new Sizes(Map.of(), elements);
    }

    boolean isStatic() {
      return dimensions.isEmpty() && elements.isEmpty();
    }

    Sizes element(int index) {
      return elements.isEmpty() ? STATIC : elements.get(index);
    }

    /** A shape, marked where these sizes are dynamic and nowhere else. */
    Shape mark(Shape shape) {
      return switch (shape) {
        case ArrayShape array -> Marks.with(array, dimensions.keySet());
        case TupleShape(List<Shape> parts) ->
            new TupleShape(
                IntStream.range(0, parts.size())
                    .mapToObj(i -> element(i).mark(parts.get(i)))
                    .toList());
        case TokenShape token -> token;
      };
    }
  }

  static Padded whole(Instruction data) {
    return new Padded(data, Sizes.STATIC);
  }

  /** An array, or a tuple of arrays that all have the given sizes. */
  static Padded of(Instruction data, Map<Integer, Instruction> dimensions) {
    Sizes sizes = new Sizes(Map.copyOf(dimensions), List.of());
    return new Padded(
        data,
        data.shape() instanceof TupleShape(List<Shape> elements)
            ? Sizes.ofTuple(Collections.nCopies(elements.size(), sizes))
            : sizes);
  }

  ArrayShape bounds() {
    return data.arrayShape();
  }

  boolean isDynamic(int dimension) {
    return sizes.dimensions().containsKey(dimension);
  }

  /** A copy of an array's dynamic sizes, free to change. */
  Map<Integer, Instruction> dynamic() {
    return new HashMap<>(sizes.dimensions());
  }

  /** The dynamic sizes among some dimensions, each under its position in the list. */
  Map<Integer, Instruction> dynamic(List<Integer> dimensions) {
    Map<Integer, Instruction> picked = new HashMap<>();
    sizes.dimensions().forEach((d, size) -> picked.put(dimensions.indexOf(d), size));
    picked.remove(-1);
    return picked;
  }

  /** The dimensions that are not listed, in order. */
  List<Integer> dimensionsExcept(List<Integer> listed) {
    return Axes.except(bounds().rank(), listed);
  }

  Shape markedShape() {
    return sizes.mark(data.shape());
  }
}
