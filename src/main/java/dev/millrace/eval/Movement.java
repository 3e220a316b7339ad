package dev.millrace.eval;

import dev.millrace.eval.array.Application;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.eval.array.Pacer;
import dev.millrace.eval.array.View;
import dev.millrace.eval.elementwise.Conversion;
import dev.millrace.eval.elementwise.ScalarOperation;
import dev.millrace.hlo.Attributes;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.List;

/** The instructions that copy a box of elements from one place to another. */
final class Movement {
  private Movement() {}

  static ArrayLiteral broadcast(Application operation) {
    ArrayLiteral operand = operation.operand(0);
    List<Integer> dimensions = operation.attributes(Attributes.Dimensions.class).dimensions();
    long[] own = operand.shape().strides();
    long[] strides = new long[operation.shape().rank()];
    for (int d = 0; d < own.length; d++) {
      strides[dimensions.get(d)] = operand.shape().dimension(d) == 1 ? 0 : own[d];
    }
    return new View(operand, 0, strides).toArray(operation.shape(), operation.pacer());
  }

  static ArrayLiteral iota(Application operation) {
    ArrayShape shape = operation.shape();
    int dimension = operation.attributes(Attributes.Dimension.class).dimension();
    long size = shape.elementCount() == 0 ? 0 : shape.dimension(dimension);
    ArrayLiteral line = ArrayLiteral.allocate(ArrayShape.of(shape.type(), size));
    ScalarOperation convert = Conversion.of(ElementType.S64, shape.type().componentType());
    for (long i = 0; i < size; i++) {
      line.setLong(shape.type().isComplex() ? 2 * i : i, convert.apply(i, 0, 0));
      operation.pacer().advance(1);
    }
    long[] strides = new long[shape.rank()];
    strides[dimension] = 1;
    return new View(line, 0, strides).toArray(shape, operation.pacer());
  }

  static ArrayLiteral transpose(Application operation) {
    List<Integer> order = operation.attributes(Attributes.Dimensions.class).dimensions();
    return View.transpose(operation.operand(0), order, operation.pacer());
  }

  static ArrayLiteral reverse(Application operation) {
    View view = View.of(operation.operand(0));
    for (int d : operation.attributes(Attributes.Dimensions.class).dimensions()) {
      view = view.along(d, operation.shape().dimension(d) - 1, -1);
    }
    return view.toArray(operation.shape(), operation.pacer());
  }

  static ArrayLiteral slice(Application operation) {
    List<Attributes.Slice.Range> ranges = operation.attributes(Attributes.Slice.class).ranges();
    View view = View.of(operation.operand(0));
    for (int d = 0; d < ranges.size(); d++) {
      view = view.along(d, ranges.get(d).start(), ranges.get(d).stride());
    }
    return view.toArray(operation.shape(), operation.pacer());
  }

  static ArrayLiteral dynamicSlice(Application operation) {
    return clampedBox(operation.operand(0), operation.shape(), operation, 1)
        .toArray(operation.shape(), operation.pacer());
  }

  static ArrayLiteral dynamicUpdateSlice(Application operation) {
    ArrayLiteral result = ElementAccess.duplicate(operation.operand(0));
    ArrayLiteral update = operation.operand(1);
    View box = clampedBox(result, update.shape(), operation, 2);
    View.of(update).copyTo(box, ElementAccess.sizes(update.shape()), operation.pacer());
    return result;
  }

  /** The box that starts where the operands from {@code firstStart} on say, moved in to fit. */
  private static View clampedBox(
      ArrayLiteral array, ArrayShape box, Application operation, int firstStart) {
    View view = View.of(array);
    for (int d = 0; d < box.rank(); d++) {
      // Older modules give the starts as one vector.
      ArrayLiteral first = operation.operand(firstStart);
      long start =
          first.shape().rank() == 1
              ? ElementAccess.getIndex(first, d)
              : ElementAccess.getIndex(operation.operand(firstStart + d), 0);
      view = view.along(d, Math.clamp(start, 0, array.shape().dimension(d) - box.dimension(d)), 1);
    }
    return view;
  }

  static ArrayLiteral concatenate(Application operation) {
    int dimension = operation.attributes(Attributes.Dimension.class).dimension();
    return concatenate(operation.operands(), dimension, operation.pacer());
  }

  static ArrayLiteral concatenate(List<ArrayLiteral> parts, int dimension, Pacer pacer) {
    long[] sizes = ElementAccess.sizes(parts.getFirst().shape());
    sizes[dimension] = parts.stream().mapToLong(part -> part.shape().dimension(dimension)).sum();
    ArrayLiteral result = ArrayLiteral.allocate(ArrayShape.of(parts.getFirst().type(), sizes));
    long start = 0;
    for (ArrayLiteral part : parts) {
      View place = View.of(result).along(dimension, start, 1);
      View.of(part).copyTo(place, ElementAccess.sizes(part.shape()), pacer);
      start += part.shape().dimension(dimension);
    }
    return result;
  }

  static ArrayLiteral pad(Application operation) {
    List<Attributes.Pad.Padding> paddings = operation.attributes(Attributes.Pad.class).paddings();
    ArrayShape shape = operation.shape();
    ArrayLiteral result =
        new View(operation.operand(1), 0, new long[shape.rank()]).toArray(shape, operation.pacer());
    View from = View.of(operation.operand(0));
    View to = View.of(result);
    long[] kept = ElementAccess.sizes(operation.operand(0).shape());
    for (int d = 0; d < kept.length; d++) {
      // Element i lands at low + i * step; negative padding drops those that land outside.
      long low = paddings.get(d).low();
      long step = paddings.get(d).interior() + 1;
      long first = Math.max(0, Math.ceilDiv(-low, step));
      long end = Math.min(kept[d], Math.ceilDiv(shape.dimension(d) - low, step));
      kept[d] = Math.max(0, end - first);
      from = from.along(d, first, 1);
      to = to.along(d, low + first * step, step);
    }
    from.copyTo(to, kept, operation.pacer());
    return result;
  }
}
