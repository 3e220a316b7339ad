package dev.millrace.compiler.dynamic;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.ConvolutionDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Rules for opcodes that combine elements: padding is first given a value that does not count. */
final class MaskingRules {
  private MaskingRules() {}

  static Padded reduce(DynamicSite site, List<Padded> operands) {
    List<Integer> reduced = site.source().attributes(Attributes.Reduce.class).dimensions();
    Padded input = Padded.of(operands.getFirst().data(), site.common(operands));
    return Padded.of(
        site.repeat(maskedWithInitialValues(site, operands, input.dynamic(), reduced)),
        input.dynamic(input.dimensionsExcept(reduced)));
  }

  static Padded reduceWindow(DynamicSite site, List<Padded> operands) {
    List<WindowDimension> window = site.source().attributes(Attributes.ReduceWindow.class).window();
    Map<Integer, Instruction> sizes = site.common(operands);
    Instruction result =
        site.repeat(maskedWithInitialValues(site, operands, sizes, sliding(window)));
    sizes.replaceAll((d, size) -> places(site, size, window.get(d)));
    return Padded.of(result, sizes);
  }

  static Padded selectAndScatter(DynamicSite site, List<Padded> operands) {
    List<Integer> sliding =
        sliding(site.source().attributes(Attributes.SelectAndScatter.class).window());
    operands.forEach(each -> site.requireStatic(each, sliding));
    Padded operand = operands.getFirst();
    for (int d : operand.dimensionsExcept(sliding)) {
      site.checkEqual(
          site.size(operand, d),
          site.size(operands.get(1), d),
          "its operand and its source have the sizes %d and %d in dimension " + d);
    }
    return Padded.of(site.repeat(SizeRules.data(operands)), operand.dynamic());
  }

  private static List<Integer> sliding(List<WindowDimension> window) {
    return IntStream.range(0, window.size())
        .filter(d -> !window.get(d).equals(WindowDimension.UNIT))
        .boxed()
        .toList();
  }

  private static List<Instruction> maskedWithInitialValues(
      DynamicSite site,
      List<Padded> operands,
      Map<Integer, Instruction> sizes,
      List<Integer> along) {
    List<Instruction> masked = new ArrayList<>(SizeRules.data(operands));
    int count = masked.size() / 2;
    for (int i = 0; i < count; i++) {
      masked.set(i, site.mask(masked.get(i), sizes, along, masked.get(count + i)));
    }
    return masked;
  }

  /** {@link WindowDimension#outputSize}, for a size that only a run knows. */
  private static Instruction places(DynamicSite site, Instruction size, WindowDimension window) {
    Builder b = site.builder();
    long span = (window.size() - 1) * window.windowDilation() + 1;
    Instruction slack =
        b.apply(
            Opcode.ADD,
            DynamicMovementRules.dilate(site, size, window.baseDilation()),
            window.padLow() + window.padHigh() - span + window.stride());
    return b.apply(Opcode.DIVIDE, b.apply(Opcode.MAXIMUM, slack, 0), window.stride());
  }

  static Padded dot(DynamicSite site, Padded lhs, Padded rhs) {
    Attributes.Dot dot = site.source().attributes(Attributes.Dot.class);
    Map<Integer, Instruction> contracted =
        site.agreed(List.of(lhs.dynamic(dot.lhsContracting()), rhs.dynamic(dot.rhsContracting())));
    Instruction result =
        site.repeat(
            List.of(
                zeroed(site, lhs, dot.lhsContracting(), contracted),
                zeroed(site, rhs, dot.rhsContracting(), contracted)));
    Map<Integer, Instruction> sizes =
        site.agreed(List.of(lhs.dynamic(dot.lhsBatch()), rhs.dynamic(dot.rhsBatch())));
    List<Integer> lhsFree = lhs.dimensionsExcept(Axes.join(dot.lhsBatch(), dot.lhsContracting()));
    List<Integer> rhsFree = rhs.dimensionsExcept(Axes.join(dot.rhsBatch(), dot.rhsContracting()));
    int batch = dot.lhsBatch().size();
    lhs.dynamic(lhsFree).forEach((i, size) -> sizes.put(batch + i, size));
    rhs.dynamic(rhsFree).forEach((i, size) -> sizes.put(batch + lhsFree.size() + i, size));
    return Padded.of(result, sizes);
  }

  static Padded convolution(DynamicSite site, Padded input, Padded kernel) {
    Attributes.Convolution convolution = site.source().attributes(Attributes.Convolution.class);
    ConvolutionDimensions labels = convolution.dimensions();
    List<Integer> features = List.of(labels.inputFeature());
    List<Integer> kernelFeatures = List.of(labels.kernelInputFeature());
    site.requireStatic(kernel, labels.kernelSpatial());
    if (convolution.featureGroups() > 1 || convolution.batchGroups() > 1) {
      site.requireStatic(kernel, kernel.dimensionsExcept(List.of()));
      site.requireStatic(
          input, convolution.batchGroups() > 1 ? List.of(labels.inputBatch()) : features);
    }
    Map<Integer, Instruction> contracted =
        site.agreed(List.of(input.dynamic(features), kernel.dynamic(kernelFeatures)));
    Instruction masked =
        site.mask(
            zeroed(site, input, features, contracted),
            input.dynamic(),
            labels.inputSpatial(),
            site.zero(input));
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
                    places(site, size, convolution.window().get(i))));
    return Padded.of(
        site.repeat(List.of(masked, zeroed(site, kernel, kernelFeatures, contracted))), sizes);
  }

  /** An array with zeros past some sizes, each given by its position in {@code dimensions}. */
  private static Instruction zeroed(
      DynamicSite site, Padded array, List<Integer> dimensions, Map<Integer, Instruction> sizes) {
    Map<Integer, Instruction> placed = new HashMap<>();
    sizes.forEach((position, size) -> placed.put(dimensions.get(position), size));
    return site.mask(array.data(), placed, dimensions, site.zero(array));
  }

  /** One more operand says which elements are real, and those sort before the padding. */
  static Padded sort(DynamicSite site, List<Padded> operands) {
    Builder b = site.builder();
    Attributes.Sort sort = site.source().attributes(Attributes.Sort.class);
    Map<Integer, Instruction> sizes = site.common(operands);
    Instruction size = sizes.get(sort.dimension());
    List<Instruction> inputs = new ArrayList<>(SizeRules.data(operands));
    if (size == null) {
      return Padded.of(site.repeat(inputs), sizes);
    }
    inputs.add(site.within(operands.getFirst().bounds(), Map.of(sort.dimension(), size)));
    Attributes.Sort realFirst =
        new Attributes.Sort(sort.dimension(), sort.stable(), realFirst(b, sort.comparator()));
    List<Instruction> results = b.sort(inputs, realFirst).subList(0, operands.size());
    return Padded.of(b.pack(site.source().shape(), results), sizes);
  }

  private static Computation realFirst(Builder builder, Computation comparator) {
    List<Shape> keys = Builder.shapesOf(comparator.parameters());
    Shape isReal = ArrayShape.of(ElementType.PRED);
    return builder.computation(
        comparator.name(),
        Axes.join(keys, List.of(isReal, isReal)),
        (c, p) -> {
          Instruction less =
              c.make(Opcode.CALL, p.subList(0, keys.size()), new Attributes.Call(comparator));
          Instruction before = c.apply(Opcode.OR, less, c.apply(Opcode.NOT, p.getLast()));
          return c.apply(Opcode.AND, p.get(keys.size()), before);
        });
  }

  /** Padding takes the value that comes last, and loses ties by its index. */
  static Padded topK(DynamicSite site, Padded operand) {
    Builder b = site.builder();
    Attributes.TopK top = site.source().attributes(Attributes.TopK.class);
    int last = operand.bounds().rank() - 1;
    ElementType type = operand.bounds().type();
    Instruction loser = b.scalar(type, top.largest() ? lowestBits(type) : highestBits(type));
    Map<Integer, Instruction> sizes = operand.dynamic();
    Instruction result =
        site.repeat(List.of(site.mask(operand.data(), sizes, List.of(last), loser)));
    sizes.computeIfPresent(last, (_, size) -> b.apply(Opcode.MINIMUM, size, top.k()));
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
}
