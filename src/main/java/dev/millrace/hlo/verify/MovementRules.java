package dev.millrace.hlo.verify;

import dev.millrace.hlo.Attributes;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import java.util.ArrayList;
import java.util.List;

/** Rules for the opcodes that move elements without computing on them. */
final class MovementRules {
  private static final ArrayShape SIZE = ArrayShape.of(ElementType.S32);

  private MovementRules() {}

  static Shape infer(ShapeQuery op) {
    return switch (op.opcode()) {
      case BITCAST -> bitcast(op);
      case BITCAST_CONVERT -> bitcastConvert(op);
      case BROADCAST -> broadcast(op);
      case CONCATENATE -> concatenate(op);
      case COPY -> ControlRules.identity(op);
      case DYNAMIC_SLICE -> dynamicSlice(op);
      case DYNAMIC_UPDATE_SLICE -> dynamicUpdateSlice(op);
      case GATHER -> IndexingRules.gather(op);
      case IOTA -> {
        op.arity(0);
        op.require(op.resultArray().type() != ElementType.PRED, "it cannot count in pred");
        dimension(op, op.resultArray());
        yield op.resultArray();
      }
      case PAD -> pad(op);
      case RESHAPE -> reshape(op, op.onlyArray());
      case REVERSE -> {
        dimensions(op, op.onlyArray());
        yield op.onlyArray();
      }
      case SLICE -> slice(op);
      case TRANSPOSE -> {
        ArrayShape operand = op.onlyArray();
        List<Integer> order = dimensions(op, operand);
        op.expectLength("dimensions", order, operand.rank());
        yield ArrayShape.of(operand.type(), ShapeQuery.sizes(operand, order));
      }
      case DYNAMIC_RESHAPE -> {
        op.arity(1 + op.resultArray().rank());
        for (int i = 1; i < op.count(); i++) {
          op.expectOperand(i, SIZE);
        }
        yield reshape(op, op.array(0));
      }
      case GET_DIMENSION_SIZE -> {
        expectSizeFits(op, op.onlyArray());
        yield SIZE;
      }
      case SET_DIMENSION_SIZE -> {
        op.arity(2);
        expectSizeFits(op, op.array(0));
        op.expectOperand(1, SIZE);
        yield op.array(0);
      }
      default -> throw ShapeInference.noRule(op);
    };
  }

  private static void expectSizeFits(ShapeQuery op, ArrayShape shape) {
    op.expectRange(
        "the dimension's size", shape.dimension(dimension(op, shape)), 0, Integer.MAX_VALUE);
  }

  private static int dimension(ShapeQuery op, ArrayShape shape) {
    int dimension = op.attributes(Attributes.Dimension.class).dimension();
    op.expectDimension("it", dimension, shape.rank());
    return dimension;
  }

  private static List<Integer> dimensions(ShapeQuery op, ArrayShape shape) {
    List<Integer> dimensions = op.attributes(Attributes.Dimensions.class).dimensions();
    op.expectDimensions("dimensions", shape.rank(), dimensions);
    return dimensions;
  }

  private static ArrayShape bitcast(ShapeQuery op) {
    ArrayShape from = op.onlyArray();
    ArrayShape to = op.resultArray();
    boolean wholeBytes = from.type().bits() >= Byte.SIZE && to.type().bits() >= Byte.SIZE;
    op.require(
        from.byteSize() == to.byteSize() && (wholeBytes || from.type().bits() == to.type().bits()),
        "%s and %s differ in size",
        from,
        to);
    return to;
  }

  private static ArrayShape bitcastConvert(ShapeQuery op) {
    ArrayShape operand = op.onlyArray();
    ElementType from = operand.type();
    ElementType to = op.resultArray().type();
    op.require(
        from.isComplex() == to.isComplex()
            && (from == ElementType.PRED) == (to == ElementType.PRED),
        "it cannot reinterpret %s as %s",
        from,
        to);
    List<Long> sizes = new ArrayList<>(operand.dimensions());
    if (from.bits() > to.bits()) {
      sizes.add((long) from.bits() / to.bits());
    } else if (from.bits() < to.bits()) {
      long ratio = to.bits() / from.bits();
      op.require(
          !sizes.isEmpty() && sizes.removeLast() == ratio,
          "the last dimension of %s must be %d to make up one %s",
          operand,
          ratio,
          to);
    }
    return ArrayShape.of(to, sizes);
  }

  private static ArrayShape broadcast(ShapeQuery op) {
    ArrayShape operand = op.onlyArray();
    ArrayShape result = op.resultArray();
    List<Integer> kept = dimensions(op, result);
    op.expectLength("dimensions", kept, operand.rank());
    op.expectOperand(0, ArrayShape.of(result.type(), ShapeQuery.sizes(result, kept)));
    return result;
  }

  private static ArrayShape concatenate(ShapeQuery op) {
    ArrayShape first = op.array(0);
    int dimension = dimension(op, first);
    long total = 0;
    for (int i = 0; i < op.count(); i++) {
      ArrayShape part = op.array(i);
      long size = part.rank() == first.rank() ? part.dimension(dimension) : 1;
      op.expectOperand(i, resized(first, dimension, size));
      total = Math.addExact(total, size);
    }
    return resized(first, dimension, total);
  }

  static ArrayShape resized(ArrayShape shape, int dimension, long size) {
    List<Long> sizes = new ArrayList<>(shape.dimensions());
    sizes.set(dimension, size);
    return ArrayShape.of(shape.type(), sizes);
  }

  private static ArrayShape dynamicSlice(ShapeQuery op) {
    ArrayShape operand = op.array(0);
    List<Long> sizes = op.attributes(Attributes.DynamicSlice.class).sizes();
    expectStartIndices(op, 1);
    expectWithin(op, "dynamic_slice_sizes", sizes, operand);
    return ArrayShape.of(operand.type(), sizes);
  }

  private static ArrayShape dynamicUpdateSlice(ShapeQuery op) {
    ArrayShape operand = op.array(0);
    expectStartIndices(op, 2);
    expectWithin(op, "the update's dimensions", op.array(1).dimensions(), operand);
    op.expectOperand(1, op.array(1).withType(operand.type()));
    return operand;
  }

  private static void expectStartIndices(ShapeQuery op, int first) {
    op.arity(first + op.array(0).rank());
    for (int i = first; i < op.count(); i++) {
      ElementType type = op.array(i).type();
      op.require(type.isInteger(), "start indices must be integers, not %s", type);
      op.expectOperand(i, ArrayShape.of(type));
    }
  }

  static void expectWithin(ShapeQuery op, String what, List<Long> sizes, ArrayShape operand) {
    op.expectLength(what, sizes, operand.rank());
    for (int d = 0; d < sizes.size(); d++) {
      op.expectRange("entry " + d + " of " + what, sizes.get(d), 0, operand.dimension(d));
    }
  }

  private static ArrayShape pad(ShapeQuery op) {
    op.arity(2);
    ArrayShape operand = op.array(0);
    op.expectOperand(1, ArrayShape.of(operand.type()));
    List<Attributes.Pad.Padding> paddings = op.attributes(Attributes.Pad.class).paddings();
    op.expectLength("padding", paddings, operand.rank());
    List<Long> sizes = new ArrayList<>();
    for (Attributes.Pad.Padding padding : paddings) {
      op.expectRange("low padding", padding.low(), -ArrayShape.MAX_BYTES);
      op.expectRange("high padding", padding.high(), -ArrayShape.MAX_BYTES);
      op.expectRange("interior padding", padding.interior(), 0);
      long size = operand.dimension(sizes.size());
      long gaps = Math.multiplyExact(Math.max(size - 1, 0), padding.interior());
      long padded = Math.addExact(gaps, size + padding.low() + padding.high());
      op.expectRange("the padded size of dimension " + sizes.size(), padded, 0);
      sizes.add(padded);
    }
    return ArrayShape.of(operand.type(), sizes);
  }

  private static ArrayShape reshape(ShapeQuery op, ArrayShape operand) {
    ArrayShape result = op.resultArray();
    op.require(
        result.elementCount() == operand.elementCount(),
        "%s has %d elements, but %s has %d",
        operand,
        operand.elementCount(),
        result,
        result.elementCount());
    return result.withType(operand.type());
  }

  private static ArrayShape slice(ShapeQuery op) {
    ArrayShape operand = op.onlyArray();
    List<Attributes.Slice.Range> ranges = op.attributes(Attributes.Slice.class).ranges();
    op.expectLength("slice", ranges, operand.rank());
    List<Long> sizes = new ArrayList<>();
    for (Attributes.Slice.Range range : ranges) {
      int d = sizes.size();
      op.expectRange("the limit in dimension " + d, range.limit(), 0, operand.dimension(d));
      op.expectRange("the start in dimension " + d, range.start(), 0, range.limit());
      op.expectRange("the stride in dimension " + d, range.stride(), 1);
      sizes.add(Math.ceilDiv(range.limit() - range.start(), range.stride()));
    }
    return ArrayShape.of(operand.type(), sizes);
  }
}
