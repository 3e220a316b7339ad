package dev.millrace.hlo.analysis;

import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;

/** Properties of elementwise instructions. */
public final class ElementwiseFacts {
  private ElementwiseFacts() {}

  /** Not for complex numbers: their order and their products' rounding favour one side. */
  public static boolean commutes(Instruction instruction) {
    return switch (instruction.opcode()) {
      case ADD, MULTIPLY, MAXIMUM, MINIMUM, AND, OR, XOR ->
          !instruction.arrayShape().type().isComplex();
      default -> false;
    };
  }

  /** True of the elementwise opcodes, and of a bitcast-convert that keeps the width. */
  public static boolean matches(Instruction instruction) {
    return instruction.opcode().isElementwise()
        || (instruction.opcode() == Opcode.BITCAST_CONVERT
            && instruction.arrayShape().rank() == instruction.operand(0).arrayShape().rank());
  }
}
