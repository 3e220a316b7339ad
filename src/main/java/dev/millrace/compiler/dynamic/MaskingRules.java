package dev.millrace.compiler.dynamic;

import static dev.millrace.hlo.Attributes.None.NONE;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.ConvolutionDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Rules for opcodes that combine elements: padding is first given a value that does not count. */
final class MaskingRules {
  private MaskingRules() {}

  static Padded reduce(Emitter emit, List<Padded> operands) {
    List<Integer> reduced = emit.source().attributes(Attributes.Reduce.class).dimensions();
    Padded input = Padded.of(operands.getFirst().data(), emit.common(operands));
    return Padded.of(
        emit.repeat(maskedWithInitialValues(emit, operands, input.dynamic(), reduced)),
        input.dynamic(input.dimensionsExcept(reduced)));
  }

  static Padded reduceWindow(Emitter emit, List<Padded> operands) {
    List<WindowDimension> window = emit.source().attributes(Attributes.ReduceWindow.class).window();
    Map<Integer, Instruction> sizes = emit.common(operands);
    Instruction result =
        emit.repeat(maskedWithInitialValues(emit, operands, sizes, sliding(window)));
    sizes.replaceAll((d, size) -> places(emit, size, window.get(d)));
    return Padded.of(result, sizes);
  }

  static Padded selectAndScatter(Emitter emit, List<Padded> operands) {
    List<Integer> sliding =
        sliding(emit.source().attributes(Attributes.SelectAndScatter.class).window());
    operands.forEach(each -> emit.requireStatic(each, sliding));
    Padded operand = operands.getFirst();
    for (int d : operand.dimensionsExcept(sliding)) {
      emit.checkEqual(
          emit.size(operand, d),
          emit.size(operands.get(1), d),
          "its operand and its source differ in the size of dimension " + d);
    }
    return Padded.of(emit.repeat(SizeRules.data(operands)), operand.dynamic());
  }

  private static List<Integer> sliding(List<WindowDimension> window) {
    return IntStream.range(0, window.size())
        .filter(d -> !window.get(d).equals(WindowDimension.UNIT))
        .boxed()
        .toList();
  }

  private static List<Instruction> maskedWithInitialValues(
      Emitter emit, List<Padded> operands, Map<Integer, Instruction> sizes, List<Integer> along) {
    List<Instruction> masked = new ArrayList<>(SizeRules.data(operands));
    int count = masked.size() / 2;
    for (int i = 0; i < count; i++) {
      masked.set(i, emit.mask(masked.get(i), sizes, along, masked.get(count + i)));
    }
    return masked;
  }

  /** {@link WindowDimension#outputSize}, for a size that only a run knows. */
  private static Instruction places(Emitter emit, Instruction size, WindowDimension window) {
    long span = (window.size() - 1) * window.windowDilation() + 1;
    Instruction slack =
        emit.apply(
            Opcode.ADD,
            DynamicMovementRules.dilate(emit, size, window.baseDilation()),
            window.padLow() + window.padHigh() - span + window.stride());
    return emit.apply(Opcode.DIVIDE, emit.apply(Opcode.MAXIMUM, slack, 0), window.stride());
  }

  static Padded dot(Emitter emit, Padded lhs, Padded rhs) {
    Attributes.Dot dot = emit.source().attributes(Attributes.Dot.class);
    Map<Integer, Instruction> contracted =
        emit.least(List.of(lhs.dynamic(dot.lhsContracting()), rhs.dynamic(dot.rhsContracting())));
    Instruction result =
        emit.repeat(
            List.of(
                zeroed(emit, lhs, dot.lhsContracting(), contracted),
                zeroed(emit, rhs, dot.rhsContracting(), contracted)));
    Map<Integer, Instruction> sizes =
        emit.least(List.of(lhs.dynamic(dot.lhsBatch()), rhs.dynamic(dot.rhsBatch())));
    List<Integer> lhsFree = lhs.dimensionsExcept(join(dot.lhsBatch(), dot.lhsContracting()));
    List<Integer> rhsFree = rhs.dimensionsExcept(join(dot.rhsBatch(), dot.rhsContracting()));
    int batch = dot.lhsBatch().size();
    lhs.dynamic(lhsFree).forEach((i, size) -> sizes.put(batch + i, size));
    rhs.dynamic(rhsFree).forEach((i, size) -> sizes.put(batch + lhsFree.size() + i, size));
    return Padded.of(result, sizes);
  }

  static Padded convolution(Emitter emit, Padded input, Padded kernel) {
    Attributes.Convolution convolution = emit.source().attributes(Attributes.Convolution.class);
    ConvolutionDimensions labels = convolution.dimensions();
    List<Integer> features = List.of(labels.inputFeature());
    List<Integer> kernelFeatures = List.of(labels.kernelInputFeature());
    emit.requireStatic(kernel, labels.kernelSpatial());
    if (convolution.featureGroups() > 1 || convolution.batchGroups() > 1) {
      emit.requireStatic(kernel, kernel.dimensionsExcept(List.of()));
      emit.requireStatic(
          input, convolution.batchGroups() > 1 ? List.of(labels.inputBatch()) : features);
    }
    Map<Integer, Instruction> contracted =
        emit.least(List.of(input.dynamic(features), kernel.dynamic(kernelFeatures)));
    Instruction masked =
        emit.mask(
            zeroed(emit, input, features, contracted),
            input.dynamic(),
            labels.inputSpatial(),
            emit.zero(input));
    Map<Integer, Instruction> sizes = new HashMap<>();
    input
        .dynamic(List.of(labels.inputBatch()))
        .forEach((_, size) -> sizes.put(labels.outputBatch(), size));
    kernel
        .dynamic(List.of(labels.kernelOutputFeature()))
        .forEach((_, size) -> sizes.put(labels.outputFeature(), size));
    input
        .dynamic(labels.inputSpatial())
        .forEach(
            (i, size) ->
                sizes.put(
                    labels.outputSpatial().get(i),
                    places(emit, size, convolution.window().get(i))));
    return Padded.of(
        emit.repeat(List.of(masked, zeroed(emit, kernel, kernelFeatures, contracted))), sizes);
  }

  /** An array with zeros past some sizes, each given by its position in {@code dimensions}. */
  private static Instruction zeroed(
      Emitter emit, Padded array, List<Integer> dimensions, Map<Integer, Instruction> sizes) {
    Map<Integer, Instruction> placed = new HashMap<>();
    sizes.forEach((position, size) -> placed.put(dimensions.get(position), size));
    return emit.mask(array.data(), placed, dimensions, emit.zero(array));
  }

  /** One more operand says which elements are real, and those sort before the padding. */
  static Padded sort(Emitter emit, List<Padded> operands) {
    Attributes.Sort sort = emit.source().attributes(Attributes.Sort.class);
    Map<Integer, Instruction> sizes = emit.common(operands);
    Instruction size = sizes.get(sort.dimension());
    List<Instruction> inputs = new ArrayList<>(SizeRules.data(operands));
    if (size == null) {
      return Padded.of(emit.repeat(inputs), sizes);
    }
    inputs.add(emit.within(operands.getFirst().bounds(), Map.of(sort.dimension(), size)));
    Attributes realFirst =
        new Attributes.Sort(sort.dimension(), sort.stable(), realFirst(emit, sort.comparator()));
    Instruction sorted = emit.make(Opcode.SORT, inputs, realFirst);
    List<Instruction> results =
        IntStream.range(0, operands.size()).mapToObj(i -> emit.element(sorted, i)).toList();
    return Padded.of(
        results.size() == 1 ? results.getFirst() : emit.make(Opcode.TUPLE, results, NONE), sizes);
  }

  private static Computation realFirst(Emitter outer, Computation comparator) {
    Emitter emit = new Emitter(outer.source(), List.of());
    List<Instruction> keys = new ArrayList<>();
    comparator.parameters().forEach(key -> keys.add(emit.parameter(keys.size(), key.shape())));
    Instruction leftIsReal = emit.parameter(keys.size(), ArrayShape.of(ElementType.PRED));
    Instruction rightIsReal = emit.parameter(keys.size() + 1, leftIsReal.shape());
    Instruction less = emit.make(Opcode.CALL, keys, new Attributes.Call(comparator));
    Instruction before = emit.apply(Opcode.OR, less, emit.apply(Opcode.NOT, rightIsReal));
    return emit.finish(comparator.name(), emit.apply(Opcode.AND, leftIsReal, before));
  }

  /** Padding takes the value that comes last, and loses ties by its index. */
  static Padded topK(Emitter emit, Padded operand) {
    Attributes.TopK top = emit.source().attributes(Attributes.TopK.class);
    int last = operand.bounds().rank() - 1;
    ElementType type = operand.bounds().type();
    Instruction loser = emit.bits(type, top.largest() ? lowestBits(type) : highestBits(type));
    Map<Integer, Instruction> sizes = operand.dynamic();
    Instruction result =
        emit.repeat(List.of(emit.mask(operand.data(), sizes, List.of(last), loser)));
    sizes.computeIfPresent(last, (_, size) -> emit.apply(Opcode.MINIMUM, size, top.k()));
    return Padded.of(result, sizes);
  }

  // In the total order of floats, the ends are the NaNs with all bits set.
  private static long lowestBits(ElementType type) {
    return !hasSign(type) ? 0 : type.isFloat() ? -1 : ~highestBits(type);
  }

  private static long highestBits(ElementType type) {
    return hasSign(type) ? (1L << (type.bits() - 1)) - 1 : -1;
  }

  private static boolean hasSign(ElementType type) {
    return type.isSigned() || (type.isFloat() && type != ElementType.F8E8M0FNU);
  }

  private static List<Integer> join(List<Integer> first, List<Integer> second) {
    return Stream.concat(first.stream(), second.stream()).toList();
  }
}
