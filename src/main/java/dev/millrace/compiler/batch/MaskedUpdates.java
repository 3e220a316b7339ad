package dev.millrace.compiler.batch;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Makes a mapped step leave the state of some rows as it was. Where the new state is the old with a
 * few windows replaced, as a KV cache is, those updates are masked and stay in place. Anything else
 * is chosen whole.
 */
final class MaskedUpdates {
  private MaskedUpdates() {}

  /**
   * @param step its first parameter is a {@code pred} for each row, and its root a tuple
   * @param state the parameters that its leading results replace
   */
  static Computation apply(Computation step, List<Instruction> state) {
    List<Instruction> results = step.root().operands();
    Set<Instruction> updates = new HashSet<>();
    List<Boolean> inPlace = new ArrayList<>();
    for (Instruction old : state) {
      List<Instruction> chain = new ArrayList<>();
      Instruction link = results.get(inPlace.size());
      while (isUpdateOfRows(link)) {
        chain.add(link);
        link = link.operand(0);
      }
      inPlace.add(link.equals(old));
      updates.addAll(link.equals(old) ? chain : List.of());
    }

    Builder builder = new Builder(new Draft(), step.root());
    Map<Instruction, Instruction> copies = new HashMap<>();
    Instruction mask = builder.copy(step.parameters().getFirst(), copies);
    copies.put(step.parameters().getFirst(), mask);
    for (Instruction original : step.instructions()) {
      if (!copies.containsKey(original)) {
        Instruction copy = builder.copy(original, copies);
        copies.put(original, updates.contains(original) ? masked(copy, mask, builder) : copy);
      }
    }
    List<Instruction> next = new ArrayList<>(results.stream().map(copies::get).toList());
    for (int i = 0; i < state.size(); i++) {
      if (!inPlace.get(i)) {
        Instruction old = copies.getOrDefault(state.get(i), state.get(i));
        next.set(i, RowMasks.select(mask, next.get(i), old, builder));
      }
    }
    return builder.draft().finish(step.name(), builder.tuple(next));
  }

  private static boolean isUpdateOfRows(Instruction it) {
    if (it.attributes() instanceof Attributes.Scatter scatter) {
      IndexingDimensions axes = scatter.dimensions();
      int rows = axes.operandBatch().indexOf(0);
      return it.operands().size() == 3
          && rows >= 0
          && axes.indicesBatch().get(rows) == 0
          && !axes.indexed().isEmpty();
    }
    return it.opcode() == Opcode.DYNAMIC_UPDATE_SLICE
        && it.operand(1).arrayShape().dimension(0) == it.arrayShape().dimension(0);
  }

  private static Instruction masked(Instruction update, Instruction mask, Builder builder) {
    List<Instruction> operands = new ArrayList<>(update.operands());
    Instruction given = operands.get(1);
    if (update.attributes() instanceof Attributes.Scatter scatter) {
      // A scatter skips what lies out of bounds.
      Instruction indices = builder.convert(given, ElementType.S64);
      Instruction outside = builder.filled(indices.arrayShape(), Long.MAX_VALUE / 2);
      operands.set(1, RowMasks.select(mask, indices, outside, builder));
      return builder.make(
          Opcode.SCATTER,
          operands,
          new Attributes.Scatter(
              scatter.dimensions(), false, scatter.uniqueIndices(), scatter.combiner()));
    }
    List<Instruction> starts = operands.subList(2, operands.size());
    Instruction old = builder.dynamicSlice(operands.getFirst(), starts, Builder.sizesOf(given));
    return builder.dynamicUpdate(
        operands.getFirst(), RowMasks.select(mask, given, old, builder), starts);
  }
}
