package dev.millrace.tensor;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** The type of a value. {@code toString} gives HLO's spelling without layouts. */
public sealed interface Shape permits ArrayShape, TupleShape, TokenShape {
  /** The same logical shape, row-major throughout. */
  Shape withoutLayout();

  /** Whether two shapes differ at most in layout. */
  default boolean matches(Shape other) {
    return withoutLayout().equals(other.withoutLayout());
  }

  /** Whether one of its sizes is a {@link SymbolicSize}. */
  default boolean isSymbolic() {
    return this instanceof TupleShape(List<Shape> elements)
        && elements.stream().anyMatch(Shape::isSymbolic);
  }

  /**
   * Whether a value of the given shape fits. A dynamic dimension takes any size up to its bound,
   * and a symbolic one any at all.
   */
  default boolean admits(Shape given) {
    if (this instanceof TupleShape(List<Shape> ours)
        && given instanceof TupleShape(List<Shape> theirs)) {
      return ours.size() == theirs.size()
          && IntStream.range(0, ours.size()).allMatch(i -> ours.get(i).admits(theirs.get(i)));
    }
    return matches(given)
        || (this instanceof ArrayShape bounds
            && given instanceof ArrayShape array
            && array.type() == bounds.type()
            && array.rank() == bounds.rank()
            && IntStream.range(0, array.rank())
                .allMatch(
                    d ->
                        bounds.dynamicDimensions().contains(d)
                            ? array.dimension(d) <= bounds.dimension(d)
                            : bounds.isOpen(d) || array.dimension(d) == bounds.dimension(d)));
  }

  /** The arrays in this shape, depth first. Tokens hold no data and are left out. */
  default List<ArrayShape> leaves() {
    List<ArrayShape> leaves = new ArrayList<>();
    collect(this, leaves);
    return leaves;
  }

  /** This shape, which the caller knows to be an array. */
  default ArrayShape asArray() {
    if (this instanceof ArrayShape array) {
      return array;
    }
    throw new IllegalStateException(this + " is not an array");
  }

  private static void collect(Shape shape, List<ArrayShape> leaves) {
    switch (shape) {
      case ArrayShape array -> leaves.add(array);
      case TupleShape tuple -> tuple.elements().forEach(element -> collect(element, leaves));
      case TokenShape _ -> {}
    }
  }
}
