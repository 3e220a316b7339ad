package dev.millrace.backend.cpu.machine;

import dev.millrace.backend.cpu.x86.Immediate;
import dev.millrace.backend.cpu.x86.Operand;
import org.jspecify.annotations.Nullable;

/** An operand before registers are allocated. */
public sealed interface VirtualOperand permits Reg, VirtualOperand.Memory, VirtualOperand.Fixed {
  static VirtualOperand immediate(long value) {
    return new Fixed(new Immediate(value));
  }

  /** Memory at {@code base + index * scale + displacement}. */
  record Memory(Reg base, @Nullable Reg index, int scale, int displacement)
      implements VirtualOperand {}

  /**
   * What needs no allocation. The only registers allowed are RSP, and RAX and RDX in sequences that
   * name no other register but in their first and last instruction.
   */
  record Fixed(Operand operand) implements VirtualOperand {}
}
