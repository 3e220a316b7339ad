package dev.millrace.backend.cpu.gemm.machine;

import static dev.millrace.backend.cpu.x86.Mnemonic.VCVTDQ2PS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VCVTPH2PS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VMOVUPS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VMULPS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VPMOVSXBD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VPMOVZXBD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VPMOVZXWD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VPSLLD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VPSRAD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VPSRLD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VSUBPS;

import dev.millrace.backend.cpu.gemm.RightMatrix;
import dev.millrace.backend.cpu.x86.Address;
import dev.millrace.backend.cpu.x86.Assembler;
import dev.millrace.backend.cpu.x86.Immediate;
import dev.millrace.backend.cpu.x86.Vec;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.tensor.ElementType;

/** The instructions that read B, whatever its type. */
final class WideningCode {
  private static final int NIBBLE = 4;

  private WideningCode() {}

  /** Loads a vector of columns as floats. The addresses are at the start of a panel. */
  static void emit(
      Assembler code, RightMatrix right, Vec into, Address row, Address header, long column) {
    RightFactor layout = right.layout();
    Address from = row.plus(right.offset(column));
    ElementType type = layout.type();
    switch (type) {
      case BF16 -> {
        code.emit(VPMOVZXWD, into, from);
        code.emit(VPSLLD, into, into, new Immediate(Short.SIZE));
      }
      case F16 -> code.emit(VCVTPH2PS, into, from);
      case S8, U8, S4, U4 -> {
        code.emit(type.isSigned() ? VPMOVSXBD : VPMOVZXBD, into, from);
        if (layout.hasNibbles()) {
          int shift = right.isHighNibble(column) ? NIBBLE : Integer.SIZE - NIBBLE;
          if (!right.isHighNibble(column)) {
            code.emit(VPSLLD, into, into, new Immediate(shift));
          }
          code.emit(type.isSigned() ? VPSRAD : VPSRLD, into, into, new Immediate(shift));
        }
        code.emit(VCVTDQ2PS, into, into);
        if (layout.hasZeroPoints()) {
          code.emit(VSUBPS, into, into, header.plus(right.zeroPoint(column)));
        }
        if (layout.isScaled()) {
          code.emit(VMULPS, into, into, header.plus(right.scale(column)));
        }
      }
      default -> code.emit(VMOVUPS, into, from);
    }
  }
}
