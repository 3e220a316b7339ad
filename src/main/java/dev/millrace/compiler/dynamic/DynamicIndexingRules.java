package dev.millrace.compiler.dynamic;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;

/** Gathers clamp their indices, and scatters skip theirs, by actual sizes and not by bounds. */
final class DynamicIndexingRules {
  private DynamicIndexingRules() {}

  static Padded gather(DynamicSite site, Padded operand, Padded indices) {
    Builder b = site.builder();
    Attributes.Gather gather = site.source().attributes(Attributes.Gather.class);
    IndexingDimensions dimensions = gather.dimensions();
    Map<Integer, Instruction> window = operand.dynamic();
    window.replaceAll((d, size) -> b.apply(Opcode.MINIMUM, size, gather.sliceSizes().get(d)));
    Instruction starts =
        b.apply(
            Opcode.MINIMUM,
            site.indices(indices.data()),
            lastStarts(
                site,
                operand,
                indices,
                dimensions,
                d -> window.getOrDefault(d, site.number(gather.sliceSizes().get(d)))));
    Instruction result =
        b.make(
            Opcode.GATHER,
            List.of(operand.data(), starts),
            new Attributes.Gather(dimensions, gather.sliceSizes(), false));
    // An operand that turns out to be empty has only padding to give.
    for (int d : dynamicAmong(operand, dimensions.collapsed())) {
      Instruction filled = b.compare(Direction.GT, site.size(operand, d), site.number(0));
      result = b.apply(Opcode.SELECT, filled, result, site.zero(operand));
    }
    Map<Integer, Instruction> sizes = new HashMap<>();
    List<Integer> batch = Padded.whole(result).dimensionsExcept(dimensions.window());
    batchSizes(site, operand, indices, dimensions)
        .forEach((position, size) -> sizes.put(batch.get(position), size));
    Padded.of(operand.data(), window)
        .dynamic(dimensions.spanned(operand.bounds().rank()))
        .forEach((position, size) -> sizes.put(dimensions.window().get(position), size));
    return Padded.of(result, sizes);
  }

  /** An index that is padding, or that points at padding, becomes -1. */
  static Padded scatter(DynamicSite site, List<Padded> operands) {
    Builder b = site.builder();
    Attributes.Scatter scatter = site.source().attributes(Attributes.Scatter.class);
    IndexingDimensions dimensions = scatter.dimensions();
    int count = operands.size() / 2;
    Padded operand = Padded.of(operands.getFirst().data(), site.common(operands.subList(0, count)));
    Padded indices = operands.get(count);
    Padded updates =
        Padded.of(
            operands.getLast().data(), site.common(operands.subList(count + 1, 2 * count + 1)));
    if (!dimensions.indexed().containsAll(dynamicAmong(operand, dimensions.collapsed()))
        || dimensions.indexed().isEmpty()) {
      throw site.unsupported(operand.markedShape());
    }
    List<Integer> spanned = dimensions.spanned(operand.bounds().rank());
    for (int i = 0; i < spanned.size(); i++) {
      checkWindowIsWhole(site, operand, updates, dimensions, i);
    }
    IntFunction<Instruction> windowSize =
        d ->
            site.number(
                spanned.contains(d)
                    ? updates.bounds().dimension(dimensions.window().get(spanned.indexOf(d)))
                    : 1);
    Instruction starts = site.indices(indices.data());
    Instruction inside =
        b.compare(Direction.LE, starts, lastStarts(site, operand, indices, dimensions, windowSize));
    Map<Integer, Instruction> live = new HashMap<>();
    List<Integer> batch = indices.dimensionsExcept(List.of(dimensions.indexVector()));
    site.agreed(
            List.of(
                batchSizes(site, operand, indices, dimensions),
                updates.dynamic(updates.dimensionsExcept(dimensions.window()))))
        .forEach((position, size) -> live.put(batch.get(position), size));
    Instruction kept = b.apply(Opcode.AND, inside, site.within(indices.bounds(), live));
    List<Instruction> inputs = new ArrayList<>(SizeRules.data(operands));
    inputs.set(count, b.apply(Opcode.SELECT, kept, starts, site.number(-1)));
    Attributes unordered = new Attributes.Scatter(dimensions, false, false, scatter.combiner());
    Map<Integer, Instruction> batched = new HashMap<>();
    indices
        .dynamic(dimensions.indicesBatch())
        .forEach((position, size) -> batched.put(dimensions.operandBatch().get(position), size));
    return Padded.of(
        b.make(Opcode.SCATTER, inputs, unordered),
        site.agreed(List.of(operand.dynamic(), batched)));
  }

  // Part of a window cannot be masked, so its padding may land only on the operand's.
  private static void checkWindowIsWhole(
      DynamicSite site,
      Padded operand,
      Padded updates,
      IndexingDimensions dimensions,
      int position) {
    Builder b = site.builder();
    int from = dimensions.window().get(position);
    int to = dimensions.spanned(operand.bounds().rank()).get(position);
    if (!updates.isDynamic(from) && !operand.isDynamic(to)) {
      return;
    }
    Instruction available = site.size(operand, to);
    Instruction bound = site.number(updates.bounds().dimension(from));
    site.checkEqual(
        b.apply(Opcode.MINIMUM, available, site.size(updates, from)),
        dimensions.indexed().contains(to) ? bound : b.apply(Opcode.MINIMUM, available, bound),
        "dimension " + from + " of the updates is a window, and cannot be cut short");
  }

  private static List<Integer> dynamicAmong(Padded array, List<Integer> dimensions) {
    return dimensions.stream().filter(array::isDynamic).toList();
  }

  /** The dynamic sizes of the indices, numbered without their vector dimension. */
  private static Map<Integer, Instruction> batchSizes(
      DynamicSite site, Padded operand, Padded indices, IndexingDimensions dimensions) {
    List<Integer> vector = List.of(dimensions.indexVector());
    site.requireStatic(indices, vector);
    Map<Integer, Instruction> batched = new HashMap<>();
    operand
        .dynamic(dimensions.operandBatch())
        .forEach((position, size) -> batched.put(dimensions.indicesBatch().get(position), size));
    return Padded.of(indices.data(), site.agreed(List.of(indices.dynamic(), batched)))
        .dynamic(indices.dimensionsExcept(vector));
  }

  /** For each entry of the indices, the last start at which its window fits the operand. */
  private static Instruction lastStarts(
      DynamicSite site,
      Padded operand,
      Padded indices,
      IndexingDimensions dimensions,
      IntFunction<Instruction> windowSize) {
    Builder b = site.builder();
    ArrayShape shape = indices.bounds();
    List<Instruction> lasts =
        dimensions.indexed().stream()
            .map(d -> b.apply(Opcode.SUBTRACT, site.size(operand, d), windowSize.apply(d)))
            .toList();
    Instruction result = lasts.isEmpty() ? site.number(0) : lasts.getFirst();
    for (int i = 1; i < lasts.size(); i++) {
      Instruction here =
          b.compare(Direction.EQ, site.positions(shape, dimensions.indexVector()), site.number(i));
      result = b.apply(Opcode.SELECT, here, lasts.get(i), result);
    }
    return result;
  }
}
