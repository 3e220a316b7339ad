package dev.millrace.backend.cpu.loop;

import dev.millrace.backend.cpu.machine.FunctionBuilder;
import dev.millrace.backend.cpu.machine.MachineInstruction;
import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.machine.RegisterType;
import dev.millrace.backend.cpu.machine.VirtualOperand;
import dev.millrace.backend.cpu.select.Place;
import dev.millrace.backend.cpu.select.Scalars;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.x86.Mnemonic;
import java.util.function.IntFunction;

/**
 * Ends a function once its run is cancelled, from the steps of those loops that take long.
 *
 * @param nanos the estimated time of a whole loop
 */
record CancelCheck(IntFunction<Place> places, double nanos) {
  /** An estimate may be many times too low before a cancel has to wait a second. */
  private static final double LONGEST_UNCHECKED_NANOS = 20e6;

  /** The check for a loop inside one of so many steps. */
  CancelCheck withinOneOf(double steps) {
    return new CancelCheck(places, nanos / steps);
  }

  void emit(FunctionBuilder code) {
    if (nanos > LONGEST_UNCHECKED_NANOS) {
      emit(code, places.apply(Operands.CANCEL_FLAG));
    }
  }

  static void emit(FunctionBuilder code, Place flag) {
    VirtualOperand from = new Scalars(code).memory(flag.base(), null, 1, flag.offset());
    Reg raised = code.valueHere(MachineInstruction.of(Mnemonic.MOV32, RegisterType.GENERAL, from));
    code.returnIf(MachineInstruction.effect(Mnemonic.TEST, raised, raised), Mnemonic.JNE);
  }
}
