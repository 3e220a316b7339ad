package dev.millrace.compiler.batch;

import static java.util.Objects.requireNonNull;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The mapping of one computation. Whatever depends on no caller is computed once. */
final class BatchScope {
  private final Vectorizer vectorizer;
  private final Builder builder;
  private final Instruction active;
  private double sharedBytes;

  /**
   * @param active for each row, whether its caller would come here alone. The others compute along
   *     and are ignored, but must not keep a loop going.
   */
  BatchScope(Vectorizer vectorizer, Builder builder, Instruction active) {
    this.vectorizer = vectorizer;
    this.builder = builder;
    this.active = active;
  }

  /** What its products read once for all rows. A loop of unknown length counts as one step. */
  double sharedBytes() {
    return sharedBytes;
  }

  BatchValue run(Computation computation, List<BatchValue> arguments) {
    Map<Instruction, BatchValue> values = new HashMap<>();
    for (Instruction original : computation.instructions()) {
      List<BatchValue> operands =
          original.operands().stream().map(it -> requireNonNull(values.get(it))).toList();
      values.put(
          original,
          switch (original.attributes()) {
            case Attributes.Parameter(int number) -> arguments.get(number);
            case Attributes.TupleIndex(int index) ->
                ((BatchValue.Tuple) operands.getFirst()).elements().get(index);
            default ->
                original.opcode() == Opcode.TUPLE
                    ? new BatchValue.Tuple(operands)
                    : BatchValue.nest(original.shape(), map(original, operands).iterator());
          });
    }
    return requireNonNull(values.get(computation.root()));
  }

  private List<BatchValue.Array> map(Instruction original, List<BatchValue> operands) {
    Builder here = builder.standingFor(original);
    List<BatchValue.Array> arrays = new BatchValue.Tuple(operands).leaves();
    return switch (original.opcode()) {
      case AFTER_ALL -> List.of();
      case OPT_BARRIER -> {
        Instruction all = here.tuple(BatchValue.instructions(arrays));
        yield BatchValue.arrays(
            here.unpack(here.make(Opcode.OPT_BARRIER, List.of(all), Attributes.None.NONE)),
            BatchValue.mapping(arrays));
      }
      case WHILE -> {
        BatchedLoop loop = new BatchedLoop(vectorizer, original, arrays);
        sharedBytes += loop.sharedBytes();
        yield loop.build(active, here);
      }
      case CONDITIONAL -> {
        BatchedConditional conditional = new BatchedConditional(vectorizer, original, operands);
        sharedBytes += conditional.sharedBytes();
        yield conditional.build(active, here);
      }
      default -> operation(new BatchSite(vectorizer, original, arrays, here)).leaves();
    };
  }

  private BatchValue operation(BatchSite site) {
    Instruction original = site.original();
    for (Computation callee : original.attributes().computations()) {
      if (callee.hasEffect() || callee.uses(Opcode.WHILE::equals)) {
        throw Batching.refusal("its " + original.opcode() + " calls a loop or has an effect");
      }
    }
    // Each caller draws numbers of its own.
    if (site.allShared(0) && original.opcode() != Opcode.RNG) {
      Instruction once = site.repeat(BatchValue.instructions(site.operands()));
      return BatchValue.of(once, false, site.builder());
    }
    if (original.opcode() == Opcode.DOT || original.opcode() == Opcode.CONVOLUTION) {
      for (BatchValue.Array factor : site.operands()) {
        sharedBytes += factor.mapped() ? 0 : (double) factor.instruction().arrayShape().byteSize();
      }
    }
    return BatchValue.of(BatchedOperations.map(site), true, site.builder());
  }
}
