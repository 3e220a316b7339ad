package dev.millrace.compiler.lower;

import static java.util.Objects.requireNonNull;

import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** What a loop's body does to each leaf of its state. */
final class LoopStateFlow {
  /**
   * Where a leaf comes from.
   *
   * @param identity the leaf of the state that it is, or -1
   * @param inputs the leaves of the state that it depends on
   * @param cloneable whether the host could compute it from those
   */
  private record Source(int identity, BitSet inputs, boolean cloneable) {}

  private static final Source OPAQUE = new Source(-1, new BitSet(), false);

  private final List<Source> next;
  private final BitSet selfContained = new BitSet();

  LoopStateFlow(Computation body) {
    Map<Instruction, List<Source>> sources = new HashMap<>();
    TupleLeaves tuples = new TupleLeaves();
    for (Instruction instruction : body.instructions()) {
      List<List<Source>> operands =
          instruction.operands().stream()
              .map(operand -> requireNonNull(sources.get(operand)))
              .toList();
      sources.put(
          instruction,
          switch (instruction.opcode()) {
            case PARAMETER ->
                IntStream.range(0, instruction.shape().leaves().size())
                    .mapToObj(LoopStateFlow::state)
                    .toList();
            case TUPLE -> operands.stream().flatMap(List::stream).toList();
            case GET_TUPLE_ELEMENT -> tuples.select(instruction, operands.getFirst());
            default ->
                Leaf.isCloneable(instruction)
                    ? List.of(computedFrom(operands))
                    : Collections.nCopies(instruction.shape().leaves().size(), OPAQUE);
          });
    }
    next = new ArrayList<>(requireNonNull(sources.get(body.root())));
    selfContained.set(0, next.size());
    for (int before = -1; before != selfContained.cardinality(); ) {
      before = selfContained.cardinality();
      for (int leaf = 0; leaf < next.size(); leaf++) {
        if (!next.get(leaf).cloneable()
            || !next.get(leaf).inputs().stream().allMatch(selfContained::get)) {
          selfContained.clear(leaf);
        }
      }
    }
  }

  /** Whether the body hands a leaf back as it came. */
  boolean isInvariant(int leaf) {
    return next.get(leaf).identity() == leaf;
  }

  /** Whether the host can step a leaf, as it can a counter, with no word from the device. */
  boolean isSelfContained(int leaf) {
    return selfContained.get(leaf);
  }

  private static Source state(int leaf) {
    BitSet inputs = new BitSet();
    inputs.set(leaf);
    return new Source(leaf, inputs, true);
  }

  private static Source computedFrom(List<List<Source>> operands) {
    BitSet inputs = new BitSet();
    for (List<Source> operand : operands) {
      if (!operand.getFirst().cloneable()) {
        return OPAQUE;
      }
      inputs.or(operand.getFirst().inputs());
    }
    return new Source(-1, inputs, true);
  }
}
