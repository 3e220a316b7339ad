package dev.millrace.frontend.proto;

import static java.util.stream.Collectors.joining;

import dev.millrace.hlo.Axes;
import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Layout;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;
import dev.millrace.tensor.format.ProtoSchema;
import dev.millrace.tensor.format.Refusals;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** A module's shapes. It repeats a few very often, and each is made once. */
final class ProtoShapes {
  private final ParseOptions.Limit tupleDepth;
  private final Map<Wire.Shape, Shape> known = new HashMap<>();

  ProtoShapes(ParseOptions.Limit tupleDepth) {
    this.tupleDepth = tupleDepth;
  }

  Shape of(Wire.Shape shape) {
    return known.computeIfAbsent(shape, _ -> of(shape, 0));
  }

  private Shape of(Wire.Shape shape, int depth) {
    if (shape.getType() != ProtoSchema.TYPE_TUPLE) {
      return shape.getType() == ProtoSchema.TYPE_TOKEN ? TokenShape.INSTANCE : array(shape);
    }
    if (depth == tupleDepth.maximum()) {
      throw new MillraceException(Fault.TOO_LARGE, tupleDepth.exceededBy("the nesting of tuples"));
    }
    return new TupleShape(shape.getElementsList().stream().map(it -> of(it, depth + 1)).toList());
  }

  private static ArrayShape array(Wire.Shape shape) {
    if (shape.getDimensionsList().contains(Long.MIN_VALUE)) {
      throw Messages.unsupported("a dimension '?' without a bound");
    }
    ArrayShape plain =
        Refusals.checkedShape(ProtoSchema.elementType(shape.getType()), shape.getDimensionsList());
    Set<Integer> bounded = new HashSet<>();
    for (int d = 0; d < Math.min(plain.rank(), shape.getIsBoundCount()); d++) {
      if (shape.getIsBound(d)) {
        bounded.add(d);
      }
    }
    return new ArrayShape(
        plain.type(), plain.dimensions(), layout(shape.getLayout(), plain.rank()), bounded);
  }

  private static Layout layout(Wire.Layout layout, int rank) {
    List<Integer> order =
        layout.getMinorToMajorCount() == 0
            ? Axes.range(rank).reversed()
            : Messages.toInts(layout.getMinorToMajorList());
    if (!Axes.sorted(order).equals(Axes.range(rank))) {
      throw Messages.invalid("its layout must list each of the " + rank + " dimensions once");
    }
    String tiles = layout.getTilesList().stream().map(ProtoShapes::tile).collect(joining());
    String tail = layout.getTailAlignment() > 1 ? "L(" + layout.getTailAlignment() + ")" : "";
    return new Layout(order, (tiles.isEmpty() ? "" : "T" + tiles) + tail);
  }

  /** The least number joins a dimension to the next. */
  private static String tile(Wire.Layout.Tile tile) {
    return tile.getSizesList().stream()
        .map(size -> size == Long.MIN_VALUE ? "*" : size.toString())
        .collect(joining(",", "(", ")"));
  }
}
