package dev.millrace.backend.cpu.loop;

import dev.millrace.backend.cpu.machine.FunctionBuilder;
import dev.millrace.backend.cpu.machine.RegisterType;
import dev.millrace.backend.cpu.machine.VirtualOperand;
import dev.millrace.backend.cpu.select.Place;
import dev.millrace.backend.cpu.x86.Mnemonic;

/** The arguments of a function that is the task of a phase. */
record Call(FunctionBuilder code) {
  static final int ARGUMENTS = 4;

  /** The address in one word of the table of operands. */
  Place operand(int word) {
    VirtualOperand entry = new VirtualOperand.Memory(code.argument(0), null, 1, word * Long.BYTES);
    return new Place(code.value(Mnemonic.MOV, RegisterType.GENERAL, entry), 0);
  }

  UnitRange range() {
    return new UnitRange(code.argument(1), code.argument(2));
  }

  Place scratch() {
    return new Place(code.argument(3), 0);
  }
}
