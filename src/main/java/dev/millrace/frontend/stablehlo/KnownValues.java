package dev.millrace.frontend.stablehlo;

import static java.util.Objects.requireNonNull;

import dev.millrace.eval.Effects;
import dev.millrace.eval.Evaluator;
import dev.millrace.frontend.mlir.Type;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Lifting;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The values of small arrays that depend on no argument's elements. Once the arguments' shapes are
 * known, all arithmetic on sizes is of this kind. It is evaluated when asked for, and only then.
 */
final class KnownValues {
  /** Enough for the two paddings of each dimension. */
  private static final int MAX_ELEMENTS = 2 * Type.Tensor.MAX_RANK;

  private final Evaluator evaluator = new Evaluator(Effects.none());
  private final Map<Instruction, Optional<ArrayLiteral>> values = new HashMap<>();

  /** Takes an instruction that has been verified, like all that it depends on. */
  Optional<ArrayLiteral> of(Instruction wanted) {
    Deque<Instruction> pending = new ArrayDeque<>(List.of(wanted));
    while (!pending.isEmpty()) {
      Instruction next = pending.element();
      if (values.containsKey(next)) {
        pending.pop();
      } else if (!isCheap(next)) {
        values.put(next, Optional.empty());
      } else if (values.keySet().containsAll(next.operands())) {
        values.put(next, evaluate(next));
      } else {
        next.operands().forEach(pending::push);
      }
    }
    return requireNonNull(values.get(wanted));
  }

  private Optional<ArrayLiteral> evaluate(Instruction instruction) {
    List<Literal> operands = new ArrayList<>();
    instruction.operands().forEach(it -> requireNonNull(values.get(it)).ifPresent(operands::add));
    return operands.size() < instruction.operands().size()
        ? Optional.empty()
        : Optional.of(evaluator.evaluate(instruction, operands).asArray());
  }

  private static boolean isCheap(Instruction instruction) {
    Opcode opcode = instruction.opcode();
    return instruction.shape() instanceof ArrayShape array
        && array.elementCount() <= MAX_ELEMENTS
        && array.dynamicDimensions().isEmpty()
        && (opcode == Opcode.CONSTANT
            || opcode.isElementwise()
            || opcode.group() == Opcode.Group.MOVEMENT
            || (instruction.attributes() instanceof Attributes.Reduce reduce
                && Lifting.isPossible(reduce.reducer())));
  }
}
