package dev.millrace.compiler.plan;

import dev.millrace.compiler.kernel.Operation;
import dev.millrace.compiler.kernel.OperationText;
import dev.millrace.hlo.Instruction;
import dev.millrace.tensor.ArrayShape;
import java.util.List;

/** One thing that a plan does. Steps run in order. */
public sealed interface Step {
  /** The lists of steps nested in this one. */
  default List<List<Step>> blocks() {
    return switch (this) {
      case Repeat repeat -> List.of(repeat.body());
      case While loop -> List.of(loop.condition(), loop.body());
      case Conditional conditional -> conditional.branches();
      case Collective collective ->
          collective.transfers().stream().map(Collective.Transfer::fold).toList();
      case Launch _, Copy _, Evaluate _, Infeed _, Outfeed _ -> List.of();
    };
  }

  /** Whether a back end can run this step, and all that is nested in it, without the runtime. */
  default boolean isDeviceOnly() {
    boolean itself =
        switch (this) {
          case Launch _, Repeat _ -> true;
          case Copy copy -> copy.from() instanceof Slot && copy.to() instanceof Slot;
          case While loop -> loop.predicate() instanceof Slot;
          case Conditional conditional -> conditional.selector() instanceof Slot;
          case Evaluate _, Infeed _, Outfeed _, Collective _ -> false;
        };
    return itself && blocks().stream().flatMap(List::stream).allMatch(Step::isDeviceOnly);
  }

  /** Runs a kernel. */
  record Launch(Operation operation, List<Slot> operands, KernelOrigin origin) implements Step {
    /** Such as {@code gemm.3}. */
    public String name() {
      return kind() + "." + origin.number();
    }

    /** A word or a few for the sort of kernel. */
    public String kind() {
      return OperationText.kind(operation);
    }
  }

  /** Copies an array: on the device, on the host, or between them. Slots never overlap. */
  record Copy(ArrayShape shape, Location from, Location to) implements Step {}

  /** Runs one instruction on the host. The registers hold the leaves of its operands and result. */
  record Evaluate(Instruction instruction, List<Register> operands, List<Register> results)
      implements Step {}

  /** A loop whose trip count is known. */
  record Repeat(long count, List<Step> body) implements Step {}

  /** A loop on a {@code pred}. That is in a slot only if everything nested is device-only. */
  record While(List<Step> condition, Location predicate, List<Step> body) implements Step {}

  /**
   * Runs the branch that an {@code s32} selects, or the last if it is out of range. The selector is
   * in a slot only if everything nested is device-only.
   */
  record Conditional(Location selector, List<List<Step>> branches) implements Step {}

  /** Takes the next fed value into one slot for each of its leaves. */
  record Infeed(Instruction instruction, List<Slot> leaves) implements Step {}

  /** Sends out the value of the instruction's first operand. */
  record Outfeed(Instruction instruction, List<Slot> leaves) implements Step {}

  /**
   * Meets the other replicas in a synchronous collective. Whatever it splits or joins, it does so
   * along dimension 0, so the pieces are contiguous.
   */
  record Collective(Instruction instruction, List<Transfer> transfers) implements Step {
    /**
     * One operand and its result, which never overlap.
     *
     * @param incoming scratch of the output's size if the collective reduces, else empty
     * @param fold device-only steps that reduce {@code incoming} into {@code output}
     */
    public record Transfer(Slot input, Slot output, Slot incoming, List<Step> fold) {}
  }
}
