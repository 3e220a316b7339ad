package dev.millrace.backend.cpu.select;

import static dev.millrace.backend.cpu.machine.VirtualOperand.immediate;
import static dev.millrace.compiler.kernel.ValueType.F32;
import static dev.millrace.compiler.kernel.ValueType.F64;
import static dev.millrace.compiler.kernel.ValueType.I32;

import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.machine.RegisterType;
import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.backend.cpu.x86.Mnemonic;
import dev.millrace.compiler.kernel.ValueType;

/** The conversions between number types. */
final class ConversionSelection {
  private static final int NEAREST_EVEN = 0;

  private final VectorUnit unit;
  private final LaneByLane slow;

  ConversionSelection(VectorUnit unit, LaneByLane slow) {
    this.unit = unit;
    this.slow = slow;
  }

  Reg convert(Reg value, ValueType from, ValueType to) {
    if (from == to) {
      return value;
    }
    boolean hasAvx512 = unit.code.isa() == Isa.AVX512;
    return switch (from) {
      case I32 ->
          to.isFloat()
              ? unit.op(Mnemonic.VCVTDQ2PS, Mnemonic.VCVTDQ2PD, to, value)
              : unit.op(Mnemonic.VPMOVSXDQ, to, value);
      case I64 -> {
        if (to == I32) {
          yield unit.truncate(value);
        }
        yield hasAvx512
            ? unit.op(Mnemonic.VCVTQQ2PS, Mnemonic.VCVTQQ2PD, to, value)
            : slow.longToFloat(value, to);
      }
      case F32 ->
          to == I32
              ? unit.op(Mnemonic.VCVTTPS2DQ, to, value)
              : convert(unit.op(Mnemonic.VCVTPS2PD, F64, value), F64, to);
      case F64 -> {
        if (!to.isWide()) {
          yield unit.op(to == F32 ? Mnemonic.VCVTPD2PS : Mnemonic.VCVTTPD2DQ, to, value);
        }
        yield hasAvx512 ? unit.op(Mnemonic.VCVTTPD2QQ, to, value) : slow.doubleToLong(value);
      }
      case BOOL -> throw new IllegalArgumentException("a boolean is not a number");
    };
  }

  Reg fromHalf(Reg bits) {
    return unit.op(Mnemonic.VCVTPH2PS, F32, unit.pack(bits, Short.BYTES));
  }

  Reg toHalf(Reg value) {
    RegisterType packed = RegisterType.vector(value.type().bytes() / 2);
    Reg halves = unit.code.value(Mnemonic.VCVTPS2PH, packed, value, immediate(NEAREST_EVEN));
    return unit.op(Mnemonic.VPMOVZXWD, I32, halves);
  }
}
