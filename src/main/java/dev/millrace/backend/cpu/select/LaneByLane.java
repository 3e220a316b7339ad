package dev.millrace.backend.cpu.select;

import static dev.millrace.backend.cpu.machine.FunctionBuilder.staging;
import static dev.millrace.backend.cpu.machine.RegisterType.XMM;
import static dev.millrace.backend.cpu.machine.VirtualOperand.immediate;
import static dev.millrace.backend.cpu.select.Scalars.RAX;
import static dev.millrace.backend.cpu.select.Scalars.RDX;
import static dev.millrace.compiler.kernel.ValueType.I64;

import dev.millrace.backend.cpu.machine.FunctionBuilder;
import dev.millrace.backend.cpu.machine.MachineInstruction;
import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.x86.Mnemonic;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ValueType;
import java.util.List;

/**
 * What has no vector instruction. The arguments go to the stack, scalar code replaces the first by
 * the result, and that is loaded again.
 */
final class LaneByLane {
  /** Where the second argument is staged. */
  static final int SECOND = 64;

  private final VectorUnit unit;
  private final FunctionBuilder code;

  LaneByLane(VectorUnit unit) {
    this.unit = unit;
    this.code = unit.code;
  }

  Reg libraryCall(Op op, ValueType type, Reg first, Reg second) {
    return staged(
        type,
        List.of(first, second),
        () -> {
          code.effect(Mnemonic.MOV, RAX, immediate(MathLibraryCall.address(op, type)));
          code.effect(Mnemonic.MOV, RDX, immediate(unit.lanes.count()));
          code.call(new MathLibraryCall(type));
        });
  }

  /** Divides 64-bit integers, of which none may make the instruction trap. */
  Reg divide(boolean signed, Reg dividend, Reg divisor) {
    return staged(
        I64,
        List.of(dividend, divisor),
        () -> {
          for (int at = 0; at < unit.lanes.count() * Long.BYTES; at += Long.BYTES) {
            code.effect(Mnemonic.MOV, RAX, staging(at));
            if (signed) {
              code.effect(Mnemonic.CQO);
            } else {
              code.effect(Mnemonic.XOR, RDX, RDX);
            }
            code.effect(signed ? Mnemonic.IDIV : Mnemonic.DIV, staging(SECOND + at));
            code.effect(Mnemonic.MOV, staging(at), RAX);
          }
        });
  }

  Reg longToFloat(Reg value, ValueType to) {
    Mnemonic convert = to.isWide() ? Mnemonic.VCVTSI2SD : Mnemonic.VCVTSI2SS;
    Mnemonic store = to.isWide() ? Mnemonic.VMOVQ : Mnemonic.VMOVD;
    return staged(
        to,
        List.of(value),
        () -> {
          for (int lane = 0; lane < unit.lanes.count(); lane++) {
            Reg converted =
                code.valueHere(
                    MachineInstruction.of(convert, XMM, value.as(XMM), staging(lane * Long.BYTES)));
            code.effect(store, staging(lane * VectorUnit.bytesOf(to)), converted);
          }
        });
  }

  Reg doubleToLong(Reg value) {
    return staged(
        I64,
        List.of(value),
        () -> {
          for (int at = 0; at < unit.lanes.count() * Long.BYTES; at += Long.BYTES) {
            code.effect(Mnemonic.VCVTTSD2SI, RAX, staging(at));
            code.effect(Mnemonic.MOV, staging(at), RAX);
          }
        });
  }

  private Reg staged(ValueType result, List<Reg> arguments, Runnable scalarCode) {
    return code.hoisted(
        arguments,
        () -> {
          for (int i = 0; i < arguments.size(); i++) {
            code.effect(Mnemonic.VMOVUPS, staging(i * SECOND), arguments.get(i));
          }
          scalarCode.run();
          Mnemonic single = result.isWide() ? Mnemonic.VPBROADCASTQ : Mnemonic.VPBROADCASTD;
          Mnemonic load = unit.lanes.count() == 1 ? single : Mnemonic.VMOVUPS;
          return code.valueHere(MachineInstruction.of(load, unit.registers(result), staging(0)));
        });
  }
}
