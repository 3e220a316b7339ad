package dev.millrace.tensor.format;

import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Shape;
import java.util.ArrayList;
import java.util.List;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;

/** Finds the sizes of data that is given for a shape such as {@code f32[<=8]} or {@code f32[b]}. */
final class SizesWithinBounds {
  private SizesWithinBounds() {}

  static boolean occurIn(Shape shape) {
    return shape.isSymbolic()
        || shape.leaves().stream().anyMatch(leaf -> !leaf.dynamicDimensions().isEmpty());
  }

  /** A count settles one dynamic dimension; where there are more, all take their bounds. */
  static ArrayShape ofCount(ArrayShape bounds, long elements) {
    if (bounds.isSymbolic()) {
      return symbolicOfCount(bounds, elements);
    }
    List<Long> sizes = new ArrayList<>(bounds.dimensions());
    if (bounds.dynamicDimensions().size() == 1 && bounds.elementCount() > 0) {
      int open = bounds.dynamicDimensions().iterator().next();
      long others = bounds.elementCount() / sizes.get(open);
      sizes.set(open, Math.min(sizes.get(open), elements / others));
    }
    return ArrayShape.of(bounds.type(), sizes);
  }

  /** Goes by the first array at each level of the data, which starts at the next token. */
  static ArrayShape ofJson(ArrayShape bounds, JsonParser json) {
    List<Long> lengths = new ArrayList<>();
    json.nextToken();
    measure(json, lengths);
    if (lengths.size() == (bounds.type().isComplex() ? 2 : 1)) {
      return ofCount(bounds, lengths.getFirst());
    }
    List<Long> sizes = new ArrayList<>(bounds.dimensions());
    for (int open : bounds.dynamicDimensions()) {
      sizes.set(open, Math.min(sizes.get(open), open < lengths.size() ? lengths.get(open) : 0));
    }
    for (int open : bounds.symbolicSizes().keySet()) {
      sizes.set(open, open < lengths.size() ? lengths.get(open) : 0);
    }
    return ArrayShape.of(bounds.type(), sizes);
  }

  private static ArrayShape symbolicOfCount(ArrayShape shape, long elements) {
    if (shape.symbolicSizes().size() > 1) {
      throw Refusals.invalid(
          "flat data does not show the sizes of " + shape + ": nest it, or state its shape");
    }
    long others = shape.dimensions().stream().reduce(1L, (a, b) -> a * Math.abs(b));
    if (others == 0 || elements % others != 0) {
      throw Refusals.invalid("%s cannot hold %d elements".formatted(shape, elements));
    }
    List<Long> sizes = new ArrayList<>(shape.dimensions());
    sizes.set(sizes.indexOf(ArrayShape.SYMBOLIC), elements / others);
    return ArrayShape.of(shape.type(), sizes);
  }

  private static void measure(JsonParser json, List<Long> lengths) {
    if (json.currentToken() != JsonToken.START_ARRAY) {
      json.skipChildren();
      return;
    }
    long length = 0;
    for (; json.nextToken() != JsonToken.END_ARRAY; length++) {
      if (length == 0) {
        measure(json, lengths);
      } else {
        json.skipChildren();
      }
    }
    lengths.addFirst(length);
  }
}
