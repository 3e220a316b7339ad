package dev.millrace.hlo.analysis;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.TupleShape;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A while loop seen as a list of state variables: its state is a flat tuple, which is only ever
 * built by {@code tuple} and read by {@code get-tuple-element}.
 *
 * @param initial each variable's value before the loop
 */
public record WhileLoop(List<Instruction> initial, Computation condition, Computation body) {
  /** The instruction as a loop, if it is a while of this form. */
  public static @Nullable WhileLoop of(Instruction instruction) {
    return instruction.attributes() instanceof Attributes.While(var condition, var body)
            && instruction.operand(0).opcode() == Opcode.TUPLE
            && body.root().opcode() == Opcode.TUPLE
            && instruction.operand(0).operands().stream()
                .noneMatch(variable -> variable.shape() instanceof TupleShape)
            && readsElementsOnly(condition)
            && readsElementsOnly(body)
        ? new WhileLoop(instruction.operand(0).operands(), condition, body)
        : null;
  }

  private static boolean readsElementsOnly(Computation computation) {
    Instruction state = computation.parameters().getFirst();
    return computation.instructions().stream()
        .allMatch(i -> i.opcode() == Opcode.GET_TUPLE_ELEMENT || !i.operands().contains(state));
  }

  /** The variable that an instruction of a condition or a body reads, or -1. */
  public static int variableReadBy(Instruction instruction) {
    return instruction.attributes() instanceof Attributes.TupleIndex(int index)
            && instruction.operand(0).opcode() == Opcode.PARAMETER
        ? index
        : -1;
  }

  public int size() {
    return initial.size();
  }

  /** The body's instruction for a variable's next value. */
  public Instruction next(int variable) {
    return body.root().operand(variable);
  }

  public boolean isInvariant(int variable) {
    return variableReadBy(next(variable)) == variable;
  }

  /** Copies the condition into a builder, for the given values of the variables. */
  public Instruction test(Builder builder, List<Instruction> state) {
    return builder.inline(condition, List.of(builder.tuple(state)));
  }

  /** Copies the body into a builder, and returns the next values of the variables. */
  public List<Instruction> step(Builder builder, List<Instruction> state) {
    return builder.unpack(builder.inline(body, List.of(builder.tuple(state))));
  }
}
