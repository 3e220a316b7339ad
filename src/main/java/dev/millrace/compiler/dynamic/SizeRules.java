package dev.millrace.compiler.dynamic;

import dev.millrace.compiler.dynamic.Padded.Sizes;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Chooses the rule for an instruction, and holds those under which padding stays padding. */
final class SizeRules {
  private SizeRules() {}

  static Padded withStaticOperands(Emitter emit, List<Padded> operands) {
    Instruction original = emit.source();
    if (original.opcode().group() == Opcode.Group.DYNAMIC_SHAPE) {
      return apply(emit, operands);
    }
    if (original.attributes() instanceof Attributes.Constant(Literal value)) {
      List<ArrayLiteral> leaves =
          value.leaves().stream()
              .map(leaf -> new ArrayLiteral(Marks.without(leaf.shape()).asArray(), leaf.data()))
              .toList();
      Attributes unmarked =
          new Attributes.Constant(Literal.assemble(value.shape(), leaves.iterator()));
      return Padded.whole(emit.make(Opcode.CONSTANT, List.of(), unmarked));
    }
    if (original.opcode() == Opcode.INFEED && Marks.any(original.shape())) {
      throw emit.unsupported(original.shape());
    }
    return Padded.whole(emit.repeat(data(operands)));
  }

  static Padded apply(Emitter emit, List<Padded> operands) {
    Instruction original = emit.source();
    Padded first = operands.getFirst();
    boolean elementwise = original.opcode().isElementwise() || original.opcode() == Opcode.MAP;
    if (elementwise && original.shape() instanceof ArrayShape) {
      return repeat(emit, operands, emit.common(operands));
    }
    return switch (original.opcode()) {
      case GET_DIMENSION_SIZE ->
          Padded.whole(emit.convert(emit.size(first, dimension(emit)), ElementType.S32));
      case SET_DIMENSION_SIZE -> setSize(emit, first, operands.get(1).data());
      case TUPLE ->
          new Padded(
              emit.repeat(data(operands)),
              Sizes.ofTuple(operands.stream().map(Padded::sizes).toList()));
      case GET_TUPLE_ELEMENT ->
          new Padded(
              emit.repeat(data(operands)),
              first.sizes().element(original.attributes(Attributes.TupleIndex.class).index()));
      case COPY, DOMAIN, OPT_BARRIER, ADD_DEPENDENCY, BATCH_NORM_INFERENCE ->
          new Padded(emit.repeat(data(operands)), first.sizes());
      case CUSTOM_CALL -> {
        if (CustomCallTarget.of(original) != CustomCallTarget.IDENTITY) {
          throw unsupported(emit, operands);
        }
        yield first;
      }
      case AFTER_ALL -> Padded.whole(emit.repeat(data(operands)));
      case TRANSPOSE -> repeat(emit, operands, first.dynamic(dimensions(emit)));
      case BROADCAST -> {
        Map<Integer, Instruction> sizes = new HashMap<>();
        first.dynamic().forEach((d, size) -> sizes.put(dimensions(emit).get(d), size));
        yield repeat(emit, operands, sizes);
      }
      case BITCAST_CONVERT ->
          batched(emit, operands, first.bounds().rank() > original.arrayShape().rank() ? 1 : 0);
      case FFT ->
          batched(emit, operands, original.attributes(Attributes.Fft.class).lengths().size());
      case CHOLESKY, TRIANGULAR_SOLVE -> batched(emit, operands, 2);
      case RESHAPE -> ReshapeRules.reshape(emit, first);
      case DYNAMIC_RESHAPE -> ReshapeRules.dynamicReshape(emit, operands);
      case CONCATENATE -> DynamicMovementRules.concatenate(emit, operands);
      case REVERSE -> DynamicMovementRules.reverse(emit, first);
      case SLICE -> DynamicMovementRules.slice(emit, first);
      case PAD -> DynamicMovementRules.pad(emit, first, operands.get(1).data());
      case DYNAMIC_SLICE -> DynamicMovementRules.dynamicSlice(emit, operands);
      case DYNAMIC_UPDATE_SLICE -> DynamicMovementRules.dynamicUpdateSlice(emit, operands);
      case GATHER -> DynamicIndexingRules.gather(emit, first, operands.get(1));
      case SCATTER -> DynamicIndexingRules.scatter(emit, operands);
      case REDUCE -> MaskingRules.reduce(emit, operands);
      case REDUCE_WINDOW -> MaskingRules.reduceWindow(emit, operands);
      case SELECT_AND_SCATTER -> MaskingRules.selectAndScatter(emit, operands);
      case DOT -> MaskingRules.dot(emit, first, operands.get(1));
      case CONVOLUTION -> MaskingRules.convolution(emit, first, operands.get(1));
      case SORT -> MaskingRules.sort(emit, operands);
      case TOPK -> MaskingRules.topK(emit, first);
      default -> throw unsupported(emit, operands);
    };
  }

  static List<Instruction> data(List<Padded> values) {
    return values.stream().map(Padded::data).toList();
  }

  static int dimension(Emitter emit) {
    return emit.source().attributes(Attributes.Dimension.class).dimension();
  }

  static List<Integer> dimensions(Emitter emit) {
    return emit.source().attributes(Attributes.Dimensions.class).dimensions();
  }

  private static Padded repeat(
      Emitter emit, List<Padded> operands, Map<Integer, Instruction> sizes) {
    return Padded.of(emit.repeat(data(operands)), sizes);
  }

  /** An operation on its operands' last dimensions, which must be static. */
  private static Padded batched(Emitter emit, List<Padded> operands, int last) {
    int rank = operands.getFirst().bounds().rank();
    List<Integer> whole = IntStream.range(rank - last, rank).boxed().toList();
    operands.forEach(operand -> emit.requireStatic(operand, whole));
    return repeat(emit, operands, emit.common(operands));
  }

  // Elements that a larger size uncovers are zero.
  private static Padded setSize(Emitter emit, Padded operand, Instruction size) {
    int dimension = dimension(emit);
    Map<Integer, Instruction> sizes = operand.dynamic();
    Instruction data = emit.mask(operand.data(), sizes, List.of(dimension), emit.zero(operand));
    if (isBound(emit, size, dimension)) {
      sizes.remove(dimension);
    } else {
      sizes.put(dimension, emit.checkedSize(size, dimension));
    }
    return Padded.of(data, sizes);
  }

  static boolean isBound(Emitter emit, Instruction size, int dimension) {
    return size.attributes() instanceof Attributes.Constant(Literal value)
        && value.asArray().getLong(0) == emit.source().arrayShape().dimension(dimension);
  }

  private static RuntimeException unsupported(Emitter emit, List<Padded> operands) {
    List<Shape> shapes = operands.stream().map(Padded::markedShape).toList();
    return emit.unsupported(shapes.size() == 1 ? shapes.getFirst() : new TupleShape(shapes));
  }
}
