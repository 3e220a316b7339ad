package dev.millrace.eval;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TokenLiteral;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A computation with its values numbered, so that each is dropped after its last use. */
final class NumberedComputation {
  private static final Literal DROPPED = TokenLiteral.INSTANCE;

  private final List<Instruction> instructions;
  private final int[][] operands;
  private final int[] lastUse;
  private final int root;

  NumberedComputation(Computation computation) {
    instructions = computation.instructions();
    operands = new int[instructions.size()][];
    lastUse = new int[instructions.size()];
    Map<Instruction, Integer> numbers = new HashMap<>();
    for (int step = 0; step < instructions.size(); step++) {
      Instruction instruction = instructions.get(step);
      numbers.put(instruction, step);
      operands[step] = instruction.operands().stream().mapToInt(numbers::get).toArray();
      for (int operand : operands[step]) {
        lastUse[operand] = step;
      }
    }
    root = instructions.indexOf(computation.root());
    lastUse[root] = instructions.size();
  }

  Literal run(List<Literal> arguments, Evaluator evaluator) {
    Literal[] values = new Literal[instructions.size()];
    for (int step = 0; step < values.length; step++) {
      Instruction instruction = instructions.get(step);
      Literal[] inputs = new Literal[operands[step].length];
      for (int i = 0; i < inputs.length; i++) {
        inputs[i] = values[operands[step][i]];
      }
      Literal value =
          instruction.attributes() instanceof Attributes.Parameter parameter
              ? arguments.get(parameter.number())
              : evaluator.evaluate(instruction, Arrays.asList(inputs));
      values[step] = lastUse[step] > step ? value : DROPPED;
      for (int operand : operands[step]) {
        if (lastUse[operand] == step) {
          values[operand] = DROPPED;
        }
      }
    }
    return values[root];
  }

  /** The numbers of the values that a step reads. A value's number is the step that makes it. */
  int[] operands(int step) {
    return operands[step];
  }

  int root() {
    return root;
  }
}
