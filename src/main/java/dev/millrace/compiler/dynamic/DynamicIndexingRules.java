package dev.millrace.compiler.dynamic;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayShape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.Stream;

/** Gathers clamp their indices, and scatters skip theirs, by actual sizes and not by bounds. */
final class DynamicIndexingRules {
  private DynamicIndexingRules() {}

  static Padded gather(Emitter emit, Padded operand, Padded indices) {
    Attributes.Gather gather = emit.source().attributes(Attributes.Gather.class);
    IndexingDimensions dimensions = gather.dimensions();
    Map<Integer, Instruction> window = operand.dynamic();
    window.replaceAll((d, size) -> emit.apply(Opcode.MINIMUM, size, gather.sliceSizes().get(d)));
    Instruction starts =
        emit.apply(
            Opcode.MINIMUM,
            emit.indices(indices.data()),
            lastStarts(
                emit,
                operand,
                indices,
                dimensions,
                d -> window.getOrDefault(d, emit.number(gather.sliceSizes().get(d)))));
    Instruction result =
        emit.make(
            Opcode.GATHER,
            List.of(operand.data(), starts),
            new Attributes.Gather(dimensions, gather.sliceSizes(), false));
    // An operand that turns out to be empty has only padding to give.
    for (int d : dynamicAmong(operand, dimensions.collapsed())) {
      Instruction filled = emit.compare(Direction.GT, emit.size(operand, d), emit.number(0));
      result = emit.apply(Opcode.SELECT, filled, result, emit.zero(operand));
    }
    Map<Integer, Instruction> sizes = new HashMap<>();
    List<Integer> batch = Padded.whole(result).dimensionsExcept(dimensions.window());
    batchSizes(emit, operand, indices, dimensions)
        .forEach((position, size) -> sizes.put(batch.get(position), size));
    Padded.of(operand.data(), window)
        .dynamic(spanned(operand, dimensions))
        .forEach((position, size) -> sizes.put(dimensions.window().get(position), size));
    return Padded.of(result, sizes);
  }

  /** An index that is padding, or that points at padding, becomes -1. */
  static Padded scatter(Emitter emit, List<Padded> operands) {
    Attributes.Scatter scatter = emit.source().attributes(Attributes.Scatter.class);
    IndexingDimensions dimensions = scatter.dimensions();
    int count = operands.size() / 2;
    Padded operand = Padded.of(operands.getFirst().data(), emit.common(operands.subList(0, count)));
    Padded indices = operands.get(count);
    Padded updates =
        Padded.of(
            operands.getLast().data(), emit.common(operands.subList(count + 1, 2 * count + 1)));
    if (!dimensions.indexed().containsAll(dynamicAmong(operand, dimensions.collapsed()))
        || dimensions.indexed().isEmpty()) {
      throw emit.unsupported(operand.markedShape());
    }
    List<Integer> spanned = spanned(operand, dimensions);
    for (int i = 0; i < spanned.size(); i++) {
      checkWindowIsWhole(emit, operand, updates, dimensions, i);
    }
    IntFunction<Instruction> windowSize =
        d ->
            emit.number(
                spanned.contains(d)
                    ? updates.bounds().dimension(dimensions.window().get(spanned.indexOf(d)))
                    : 1);
    Instruction starts = emit.indices(indices.data());
    Instruction inside =
        emit.compare(
            Direction.LE, starts, lastStarts(emit, operand, indices, dimensions, windowSize));
    Map<Integer, Instruction> live = new HashMap<>();
    List<Integer> batch = indices.dimensionsExcept(List.of(dimensions.indexVector()));
    emit.least(
            List.of(
                batchSizes(emit, operand, indices, dimensions),
                updates.dynamic(updates.dimensionsExcept(dimensions.window()))))
        .forEach((position, size) -> live.put(batch.get(position), size));
    Instruction kept = emit.apply(Opcode.AND, inside, emit.within(indices.bounds(), live));
    List<Instruction> inputs = new ArrayList<>(SizeRules.data(operands));
    inputs.set(count, emit.apply(Opcode.SELECT, kept, starts, emit.number(-1)));
    Attributes unordered = new Attributes.Scatter(dimensions, false, false, scatter.combiner());
    Map<Integer, Instruction> batched = new HashMap<>();
    indices
        .dynamic(dimensions.indicesBatch())
        .forEach((position, size) -> batched.put(dimensions.operandBatch().get(position), size));
    return Padded.of(
        emit.make(Opcode.SCATTER, inputs, unordered),
        emit.least(List.of(operand.dynamic(), batched)));
  }

  // Part of a window cannot be masked, so its padding may land only on the operand's.
  private static void checkWindowIsWhole(
      Emitter emit, Padded operand, Padded updates, IndexingDimensions dimensions, int position) {
    int from = dimensions.window().get(position);
    int to = spanned(operand, dimensions).get(position);
    if (!updates.isDynamic(from) && !operand.isDynamic(to)) {
      return;
    }
    Instruction available = emit.size(operand, to);
    Instruction bound = emit.number(updates.bounds().dimension(from));
    emit.checkEqual(
        emit.apply(Opcode.MINIMUM, available, emit.size(updates, from)),
        dimensions.indexed().contains(to) ? bound : emit.apply(Opcode.MINIMUM, available, bound),
        "dimension " + from + " of the updates is a window, and cannot be cut short");
  }

  private static List<Integer> dynamicAmong(Padded array, List<Integer> dimensions) {
    return dimensions.stream().filter(array::isDynamic).toList();
  }

  private static List<Integer> spanned(Padded operand, IndexingDimensions dimensions) {
    return operand.dimensionsExcept(
        Stream.concat(dimensions.collapsed().stream(), dimensions.operandBatch().stream())
            .toList());
  }

  /** The dynamic sizes of the indices, numbered without their vector dimension. */
  private static Map<Integer, Instruction> batchSizes(
      Emitter emit, Padded operand, Padded indices, IndexingDimensions dimensions) {
    List<Integer> vector = List.of(dimensions.indexVector());
    emit.requireStatic(indices, vector);
    Map<Integer, Instruction> batched = new HashMap<>();
    operand
        .dynamic(dimensions.operandBatch())
        .forEach((position, size) -> batched.put(dimensions.indicesBatch().get(position), size));
    return Padded.of(indices.data(), emit.least(List.of(indices.dynamic(), batched)))
        .dynamic(indices.dimensionsExcept(vector));
  }

  /** For each entry of the indices, the last start at which its window fits the operand. */
  private static Instruction lastStarts(
      Emitter emit,
      Padded operand,
      Padded indices,
      IndexingDimensions dimensions,
      IntFunction<Instruction> windowSize) {
    ArrayShape shape = indices.bounds();
    List<Instruction> lasts =
        dimensions.indexed().stream()
            .map(d -> emit.apply(Opcode.SUBTRACT, emit.size(operand, d), windowSize.apply(d)))
            .toList();
    Instruction result = lasts.isEmpty() ? emit.number(0) : lasts.getFirst();
    for (int i = 1; i < lasts.size(); i++) {
      Instruction here =
          emit.compare(Direction.EQ, emit.iota(shape, dimensions.indexVector()), emit.number(i));
      result = emit.apply(Opcode.SELECT, here, lasts.get(i), result);
    }
    return result;
  }
}
