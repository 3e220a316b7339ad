package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;

/** One element of each fusible instruction. Those that move data only map the index. */
final class FusedElements {
  private FusedElements() {}

  static Element compute(KernelBuilder kernel, Instruction instruction, List<Index> at) {
    return switch (instruction.opcode()) {
      case CONSTANT -> constant(kernel, instruction, at);
      case IOTA -> iota(kernel, instruction, at);
      case BROADCAST, RESHAPE, REVERSE, SLICE, TRANSPOSE ->
          kernel.read(instruction.operand(0), operandIndex(instruction, at));
      case PAD -> pad(kernel, instruction, at);
      case CONCATENATE -> concatenate(kernel, instruction, at);
      case DYNAMIC_SLICE ->
          kernel.read(
              instruction.operand(0),
              StartIndices.offset(kernel, instruction, 1, instruction.arrayShape(), at));
      case GATHER -> gather(kernel, instruction, at);
      case REDUCE, REDUCE_WINDOW, DOT, CONVOLUTION -> Folds.unroll(kernel, instruction, at);
      default -> {
        List<Element> operands = new ArrayList<>();
        for (Instruction operand : instruction.operands()) {
          operands.add(kernel.read(operand, at));
        }
        yield InlinedFunction.apply(kernel.body(), kernel.elements(), instruction, operands);
      }
    };
  }

  /** Where a broadcast, reshape, reverse, slice or transpose reads its operand. */
  static List<Index> operandIndex(Instruction instruction, List<Index> at) {
    ArrayShape operand = instruction.operand(0).arrayShape();
    if (instruction.attributes() instanceof Attributes.None) {
      return Index.flatten(at, instruction.arrayShape().dimensions())
          .unflatten(operand.dimensions());
    }
    List<Index> mapped = new ArrayList<>();
    for (int d = 0; d < operand.rank(); d++) {
      if (instruction.attributes()
          instanceof Attributes.Slice(List<Attributes.Slice.Range> ranges)) {
        mapped.add(at.get(d).times(ranges.get(d).stride()).plus(ranges.get(d).start()));
        continue;
      }
      List<Integer> dimensions = instruction.attributes(Attributes.Dimensions.class).dimensions();
      mapped.add(
          switch (instruction.opcode()) {
            case BROADCAST -> operand.dimension(d) == 1 ? Index.ZERO : at.get(dimensions.get(d));
            case TRANSPOSE -> at.get(dimensions.indexOf(d));
            default ->
                dimensions.contains(d)
                    ? at.get(d).times(-1).plus(operand.dimension(d) - 1)
                    : at.get(d);
          });
    }
    return mapped;
  }

  private static Element constant(KernelBuilder kernel, Instruction constant, List<Index> at) {
    ArrayLiteral value = constant.attributes(Attributes.Constant.class).value().asArray();
    long count = value.shape().elementCount();
    Index flat = count == 1 ? Index.ZERO : Index.flatten(at, value.shape().dimensions());
    return flat.isConstant() && flat.isWithin(count)
        ? kernel.elements().constant(value, flat.constant())
        : kernel.load(constant, at);
  }

  private static Element iota(KernelBuilder kernel, Instruction iota, List<Index> at) {
    int dimension = iota.attributes(Attributes.Dimension.class).dimension();
    boolean wide = iota.arrayShape().dimension(dimension) > Integer.MAX_VALUE;
    NodeValue position =
        kernel
            .body()
            .add(new Node.IndexValue(wide ? ValueType.I64 : ValueType.I32, at.get(dimension)));
    return kernel
        .elements()
        .convert(
            new Element(wide ? ElementType.S64 : ElementType.S32, List.of(position)),
            iota.arrayShape().type());
  }

  private static Element pad(KernelBuilder kernel, Instruction pad, List<Index> at) {
    Element filler = kernel.readScalar(pad.operand(1));
    List<Attributes.Pad.Padding> paddings = pad.attributes(Attributes.Pad.class).paddings();
    PaddedIndex inner = new PaddedIndex(kernel.body());
    for (int d = 0; d < at.size(); d++) {
      inner.add(
          at.get(d).plus(-paddings.get(d).low()),
          paddings.get(d).interior() + 1,
          pad.operand(0).arrayShape().dimension(d));
    }
    return kernel
        .elements()
        .select(inner.isInside(), kernel.read(pad.operand(0), inner.coordinates()), filler);
  }

  private static Element concatenate(
      KernelBuilder kernel, Instruction concatenate, List<Index> at) {
    int dimension = concatenate.attributes(Attributes.Dimension.class).dimension();
    Element result = null;
    Index along = at.get(dimension);
    for (Instruction operand : concatenate.operands()) {
      long size = operand.arrayShape().dimension(dimension);
      if (size > 0 && along.max() >= 0 && along.min() < size) {
        List<Index> inner = new ArrayList<>(at);
        inner.set(dimension, size == 1 ? Index.ZERO : along);
        Element element = kernel.read(operand, inner);
        result =
            result == null
                ? element
                : kernel
                    .elements()
                    .select(kernel.body().add(new Node.InRange(along, size)), element, result);
      }
      along = along.plus(-size);
    }
    return result == null ? kernel.elements().zero(concatenate.arrayShape().type()) : result;
  }

  private static Element gather(KernelBuilder kernel, Instruction gather, List<Index> at) {
    Attributes.Gather attributes = gather.attributes(Attributes.Gather.class);
    IndexingDimensions dimensions = attributes.dimensions();
    ArrayShape operand = gather.operand(0).arrayShape();
    return kernel.read(
        gather.operand(0),
        StartIndices.window(
                kernel, dimensions, gather.operand(1), operand, attributes.sliceSizes(), at)
            .coordinates());
  }

  /** A position in a padded, dilated array, as a position in the array itself. */
  static final class PaddedIndex {
    private final BodyBuilder body;
    private final List<Index> coordinates = new ArrayList<>();
    private NodeValue inside;

    PaddedIndex(BodyBuilder body) {
      this.body = body;
      this.inside = body.bool(true);
    }

    /** Adds a dimension of {@code size} elements, {@code step} apart, the first at position 0. */
    void add(Index position, long step, long size) {
      require(
          size == 0
              ? body.bool(false)
              : body.add(new Node.InRange(position, (size - 1) * step + 1)));
      require(body.add(new Node.InRange(position.remainder(step), 1)));
      coordinates.add(size <= 1 ? Index.ZERO : position.quotient(step));
    }

    NodeValue isInside() {
      return inside;
    }

    List<Index> coordinates() {
      return coordinates;
    }

    private void require(NodeValue condition) {
      inside = body.apply(Op.AND, inside, condition);
    }
  }
}
