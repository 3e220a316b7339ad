package dev.millrace.compiler.dynamic;

import dev.millrace.compiler.dynamic.Padded.Sizes;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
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

  static Padded withStaticOperands(DynamicSite site, List<Padded> operands) {
    Instruction original = site.source();
    if (original.opcode().group() == Opcode.Group.DYNAMIC_SHAPE) {
      return apply(site, operands);
    }
    if (original.attributes() instanceof Attributes.Constant(Literal value)) {
      List<ArrayLiteral> leaves =
          value.leaves().stream()
              .map(leaf -> new ArrayLiteral(Marks.without(leaf.shape()).asArray(), leaf.data()))
              .toList();
      Attributes unmarked =
          new Attributes.Constant(Literal.assemble(value.shape(), leaves.iterator()));
      return Padded.whole(site.builder().make(Opcode.CONSTANT, List.of(), unmarked));
    }
    if (original.opcode() == Opcode.INFEED && Marks.any(original.shape())) {
      throw site.unsupported(original.shape());
    }
    return Padded.whole(site.repeat(data(operands)));
  }

  static Padded apply(DynamicSite site, List<Padded> operands) {
    Instruction original = site.source();
    Padded first = operands.getFirst();
    boolean elementwise = original.opcode().isElementwise() || original.opcode() == Opcode.MAP;
    if (elementwise && original.shape() instanceof ArrayShape) {
      Map<Integer, Instruction> sizes = site.broadcastSizes(operands);
      return Padded.of(
          site.repeat(operands.stream().map(each -> stretched(site, each, sizes)).toList()), sizes);
    }
    return switch (original.opcode()) {
      case GET_DIMENSION_SIZE ->
          Padded.whole(site.builder().convert(site.size(first, dimension(site)), ElementType.S32));
      case SET_DIMENSION_SIZE -> setSize(site, first, operands.get(1).data());
      case TUPLE ->
          new Padded(
              site.repeat(data(operands)),
              Sizes.ofTuple(operands.stream().map(Padded::sizes).toList()));
      case GET_TUPLE_ELEMENT ->
          new Padded(
              site.repeat(data(operands)),
              first.sizes().element(original.attributes(Attributes.TupleIndex.class).index()));
      case COPY, DOMAIN, OPT_BARRIER, ADD_DEPENDENCY, BATCH_NORM_INFERENCE ->
          new Padded(site.repeat(data(operands)), first.sizes());
      case CUSTOM_CALL -> {
        if (CustomCallTarget.of(original) != CustomCallTarget.IDENTITY) {
          throw unsupported(site, operands);
        }
        yield first;
      }
      case AFTER_ALL -> Padded.whole(site.repeat(data(operands)));
      case TRANSPOSE -> repeat(site, operands, first.dynamic(dimensions(site)));
      case BROADCAST -> {
        Map<Integer, Instruction> sizes = new HashMap<>();
        first.dynamic().forEach((d, size) -> sizes.put(dimensions(site).get(d), size));
        yield repeat(site, operands, sizes);
      }
      case BITCAST_CONVERT ->
          batched(site, operands, first.bounds().rank() > original.arrayShape().rank() ? 1 : 0);
      case FFT ->
          batched(site, operands, original.attributes(Attributes.Fft.class).lengths().size());
      case CHOLESKY, TRIANGULAR_SOLVE -> batched(site, operands, 2);
      case RESHAPE -> ReshapeRules.reshape(site, first);
      case DYNAMIC_RESHAPE -> ReshapeRules.dynamicReshape(site, operands);
      case CONCATENATE -> DynamicMovementRules.concatenate(site, operands);
      case REVERSE -> DynamicMovementRules.reverse(site, first);
      case SLICE -> DynamicMovementRules.slice(site, first);
      case PAD -> DynamicMovementRules.pad(site, first, operands.get(1).data());
      case DYNAMIC_SLICE -> DynamicMovementRules.dynamicSlice(site, operands);
      case DYNAMIC_UPDATE_SLICE -> DynamicMovementRules.dynamicUpdateSlice(site, operands);
      case GATHER -> DynamicIndexingRules.gather(site, first, operands.get(1));
      case SCATTER -> DynamicIndexingRules.scatter(site, operands);
      case REDUCE -> MaskingRules.reduce(site, operands);
      case REDUCE_WINDOW -> MaskingRules.reduceWindow(site, operands);
      case SELECT_AND_SCATTER -> MaskingRules.selectAndScatter(site, operands);
      case DOT -> MaskingRules.dot(site, first, operands.get(1));
      case CONVOLUTION -> MaskingRules.convolution(site, first, operands.get(1));
      case SORT -> MaskingRules.sort(site, operands);
      case TOPK -> MaskingRules.topK(site, first);
      default -> throw unsupported(site, operands);
    };
  }

  static List<Instruction> data(List<Padded> values) {
    return values.stream().map(Padded::data).toList();
  }

  static int dimension(DynamicSite site) {
    return site.source().attributes(Attributes.Dimension.class).dimension();
  }

  static List<Integer> dimensions(DynamicSite site) {
    return site.source().attributes(Attributes.Dimensions.class).dimensions();
  }

  private static Padded repeat(
      DynamicSite site, List<Padded> operands, Map<Integer, Instruction> sizes) {
    return Padded.of(site.repeat(data(operands)), sizes);
  }

  /** An array's data, with its first element repeated along each dimension of size 1. */
  private static Instruction stretched(
      DynamicSite site, Padded array, Map<Integer, Instruction> sizes) {
    Builder b = site.builder();
    Instruction data = array.data();
    List<Long> bounds = array.bounds().dimensions();
    for (int d = 0; d < bounds.size(); d++) {
      if (array.isDynamic(d) && bounds.get(d) > 1 && !site.size(array, d).equals(sizes.get(d))) {
        List<Integer> others = array.dimensionsExcept(List.of(d));
        Instruction first = b.reshape(b.slice(data, d, 0, 1), Axes.pick(bounds, others));
        Instruction isOne = b.compare(Direction.EQ, site.size(array, d), 1);
        data = b.select(isOne, b.broadcast(first, bounds, others), data);
      }
    }
    return data;
  }

  /** An operation on its operands' last dimensions, which must be static. */
  private static Padded batched(DynamicSite site, List<Padded> operands, int last) {
    int rank = operands.getFirst().bounds().rank();
    List<Integer> whole = IntStream.range(rank - last, rank).boxed().toList();
    operands.forEach(operand -> site.requireStatic(operand, whole));
    return repeat(site, operands, site.common(operands));
  }

  // Elements that a larger size uncovers are zero.
  private static Padded setSize(DynamicSite site, Padded operand, Instruction size) {
    int dimension = dimension(site);
    Map<Integer, Instruction> sizes = operand.dynamic();
    Instruction data = site.mask(operand.data(), sizes, List.of(dimension), site.zero(operand));
    if (isBound(site, size, dimension)) {
      sizes.remove(dimension);
    } else {
      sizes.put(dimension, site.checkedSize(size, dimension));
    }
    return Padded.of(data, sizes);
  }

  static boolean isBound(DynamicSite site, Instruction size, int dimension) {
    return size.attributes() instanceof Attributes.Constant(Literal value)
        && value.asArray().getLong(0) == site.source().arrayShape().dimension(dimension);
  }

  private static RuntimeException unsupported(DynamicSite site, List<Padded> operands) {
    List<Shape> shapes = operands.stream().map(Padded::markedShape).toList();
    return site.unsupported(shapes.size() == 1 ? shapes.getFirst() : new TupleShape(shapes));
  }
}
