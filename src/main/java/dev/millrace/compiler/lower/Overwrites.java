package dev.millrace.compiler.lower;

import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Where the arrays of a computation may be updated in place. A kernel that reads a few elements of
 * the old array after that would cost a copy of all of it, so those are stored beforehand.
 */
final class Overwrites {
  private static final Set<Opcode> PICKS =
      Set.of(Opcode.DYNAMIC_SLICE, Opcode.GATHER, Opcode.SLICE);

  /** A part is small if the whole holds it this many times. */
  private static final int SMALL_PART = 8;

  /** The position of the first instruction whose kernel cannot read the old array. */
  private final Map<Instruction, Integer> goneFrom = new HashMap<>();

  Overwrites(Computation computation) {
    List<Instruction> instructions = computation.instructions();
    for (int position = 0; position < instructions.size(); position++) {
      List<Instruction> operands = instructions.get(position).operands();
      switch (instructions.get(position).opcode()) {
        // It stores its own update, if that reads the array.
        case DYNAMIC_UPDATE_SLICE -> note(operands.subList(0, 1), position + 1);
        case SCATTER -> note(operands.subList(0, operands.size() / 2), position);
        case CONDITIONAL, WHILE -> note(operands, position);
        default -> {}
      }
    }
  }

  /** Whether an instruction picks a small part of an array that is gone at a position. */
  boolean isTooLate(Instruction pick, int position) {
    if (!PICKS.contains(pick.opcode())) {
      return false;
    }
    Instruction array = behindReshapes(pick.operand(0));
    long bytes = array.arrayShape().byteSize();
    return position >= goneFrom.getOrDefault(array, Integer.MAX_VALUE)
        && bytes >= TaskBuffer.COSTLY_TO_COPY
        && bytes >= SMALL_PART * pick.arrayShape().byteSize();
  }

  private void note(List<Instruction> values, int position) {
    for (Instruction value : values) {
      if (goneFrom.putIfAbsent(behindReshapes(value), position) == null
          && value.opcode() == Opcode.TUPLE) {
        note(value.operands(), position);
      }
    }
  }

  private static Instruction behindReshapes(Instruction value) {
    Instruction source = value;
    while (source.opcode() == Opcode.RESHAPE) {
      source = source.operand(0);
    }
    return source;
  }
}
