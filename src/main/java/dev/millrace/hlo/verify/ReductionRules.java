package dev.millrace.hlo.verify;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Rules for the opcodes that apply a scalar computation, and for windows. */
final class ReductionRules {
  private static final List<ElementType> PREDICATE = List.of(ElementType.PRED);

  private ReductionRules() {}

  static Shape map(ShapeQuery op) {
    List<ArrayShape> operands = op.alignedArrays(0, op.count());
    Computation callee = op.attributes(Attributes.Call.class).callee();
    Shape result = callee.root().shape();
    op.require(result instanceof ArrayShape, "'%s' must return a scalar, not %s", callee, result);
    op.apply(callee, types(operands), List.of(result.asArray().type()));
    return operands.getFirst().withType(result.asArray().type());
  }

  static Shape reduce(ShapeQuery op) {
    Attributes.Reduce reduce = op.attributes(Attributes.Reduce.class);
    List<ArrayShape> inputs = inputs(op, reduce.reducer());
    ArrayShape first = inputs.getFirst();
    op.expectDimensions("dimensions", first.rank(), reduce.dimensions());
    List<Integer> kept = Axes.except(first.rank(), reduce.dimensions());
    return results(inputs, ShapeQuery.sizes(first, kept));
  }

  static Shape reduceWindow(ShapeQuery op) {
    Attributes.ReduceWindow reduce = op.attributes(Attributes.ReduceWindow.class);
    List<ArrayShape> inputs = inputs(op, reduce.reducer());
    return results(inputs, windowed(op, reduce.window(), inputs.getFirst().dimensions()));
  }

  static Shape selectAndScatter(ShapeQuery op) {
    op.arity(3);
    Attributes.SelectAndScatter attributes = op.attributes(Attributes.SelectAndScatter.class);
    ArrayShape operand = op.array(0);
    ElementType type = operand.type();
    op.expectOperand(
        1, ArrayShape.of(type, windowed(op, attributes.window(), operand.dimensions())));
    op.expectOperand(2, ArrayShape.of(type));
    op.apply(attributes.select(), List.of(type, type), PREDICATE);
    expectReducer(op, attributes.scatter(), List.of(operand));
    return operand;
  }

  static Shape sort(ShapeQuery op) {
    Attributes.Sort sort = op.attributes(Attributes.Sort.class);
    List<ArrayShape> operands = op.alignedArrays(0, op.count());
    op.expectDimension("dimensions", sort.dimension(), operands.getFirst().rank());
    List<ElementType> pairs =
        types(operands).stream().flatMap(type -> Stream.of(type, type)).toList();
    op.apply(sort.comparator(), pairs, PREDICATE);
    return ShapeQuery.oneOrTuple(operands);
  }

  static Shape topK(ShapeQuery op) {
    ArrayShape operand = op.onlyArray();
    long k = op.attributes(Attributes.TopK.class).k();
    op.require(
        operand.rank() > 0 && !operand.type().isComplex(),
        "it takes real values along a last dimension, not %s",
        operand);
    long length = operand.dimensions().getLast();
    op.expectRange("the last dimension", length, 0, Integer.MAX_VALUE);
    op.expectRange("k", k, 0, length);
    ArrayShape values = MovementRules.resized(operand, operand.rank() - 1, k);
    return TupleShape.of(values, values.withType(ElementType.S32));
  }

  /** Checks a window, and gives the number of places that it takes along each dimension. */
  static List<Long> windowed(ShapeQuery op, List<WindowDimension> window, List<Long> sizes) {
    op.expectLength("window", window, sizes.size());
    List<Long> places = new ArrayList<>();
    for (WindowDimension dimension : window) {
      long size = sizes.get(places.size());
      op.expectRange("the window's size", dimension.size(), 1);
      op.expectRange("the window's stride", dimension.stride(), 1);
      op.expectRange("low padding", dimension.padLow(), -ArrayShape.MAX_BYTES);
      op.expectRange("high padding", dimension.padHigh(), -ArrayShape.MAX_BYTES);
      op.expectRange(
          "lhs_dilate", dimension.baseDilation(), 1, ArrayShape.MAX_BYTES / Math.max(size, 1));
      op.expectRange(
          "rhs_dilate", dimension.windowDilation(), 1, ArrayShape.MAX_BYTES / dimension.size());
      places.add(dimension.outputSize(size));
    }
    long volume = window.stream().mapToLong(WindowDimension::size).reduce(1, Math::multiplyExact);
    op.expectRange("the window's element count", volume, 1);
    return places;
  }

  static void expectReducer(ShapeQuery op, Computation reducer, List<ArrayShape> inputs) {
    List<ElementType> types = types(inputs);
    List<ElementType> twice = new ArrayList<>(types);
    twice.addAll(types);
    op.apply(reducer, twice, types);
  }

  private static List<ArrayShape> inputs(ShapeQuery op, Computation reducer) {
    op.require(
        op.count() > 0 && op.count() % 2 == 0,
        "expected N arrays and N initial values, not %d operand(s)",
        op.count());
    List<ArrayShape> inputs = op.alignedArrays(0, op.count() / 2);
    for (int i = 0; i < inputs.size(); i++) {
      op.expectOperand(inputs.size() + i, ArrayShape.of(inputs.get(i).type()));
    }
    expectReducer(op, reducer, inputs);
    return inputs;
  }

  private static Shape results(List<ArrayShape> inputs, List<Long> sizes) {
    return ShapeQuery.oneOrTuple(
        inputs.stream().map(input -> ArrayShape.of(input.type(), sizes)).toList());
  }

  private static List<ElementType> types(List<ArrayShape> shapes) {
    return shapes.stream().map(ArrayShape::type).toList();
  }
}
