package dev.millrace.backend.cpu.select;

import static dev.millrace.backend.cpu.machine.RegisterType.GENERAL;
import static dev.millrace.backend.cpu.machine.VirtualOperand.immediate;

import dev.millrace.backend.cpu.machine.FunctionBuilder;
import dev.millrace.backend.cpu.machine.MachineInstruction;
import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.machine.VirtualOperand;
import dev.millrace.backend.cpu.x86.Gpr;
import dev.millrace.backend.cpu.x86.Mnemonic;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Arithmetic on addresses and counters, in general registers. None of it reads the flags, so any of
 * it can be shared and hoisted.
 */
public final class Scalars {
  static final VirtualOperand RAX = new VirtualOperand.Fixed(Gpr.RAX);
  static final VirtualOperand RDX = new VirtualOperand.Fixed(Gpr.RDX);

  private final FunctionBuilder code;

  public Scalars(FunctionBuilder code) {
    this.code = code;
  }

  public Reg constant(long value) {
    return code.value(Mnemonic.MOV, GENERAL, immediate(value));
  }

  /** A number as an instruction's last operand. */
  public VirtualOperand operand(long value) {
    return value == (int) value ? immediate(value) : constant(value);
  }

  public Reg plus(Reg value, long addend) {
    return addend == 0 ? value : code.value(Mnemonic.LEA, GENERAL, memory(value, null, 1, addend));
  }

  public Reg plus(Reg left, Reg right) {
    return code.value(Mnemonic.LEA, GENERAL, memory(left, right, 1, 0));
  }

  public Reg times(Reg value, long factor) {
    if (factor == 1) {
      return value;
    }
    return factor == (int) factor
        ? code.value(Mnemonic.IMUL, GENERAL, value, immediate(factor))
        : apply(Mnemonic.IMUL, value, constant(factor));
  }

  /** Divides a value that lies between 0 and {@code largest}. */
  public Reg quotient(Reg value, long largest, long divisor) {
    if (Long.bitCount(divisor) == 1) {
      return divisor == 1
          ? value
          : apply(Mnemonic.SHR, value, immediate(Long.numberOfTrailingZeros(divisor)));
    }
    if (Math.max(largest, divisor) <= Integer.MAX_VALUE) {
      Reciprocal reciprocal = Reciprocal.of((int) divisor);
      return apply(Mnemonic.SHR, times(value, reciprocal.factor()), immediate(reciprocal.shift()));
    }
    Reg by = constant(divisor);
    return code.hoisted(
        List.of(value),
        () -> {
          code.effect(Mnemonic.MOV, RAX, value);
          code.effect(Mnemonic.MOV, RDX, immediate(0));
          code.effect(Mnemonic.DIV, by);
          return code.valueHere(MachineInstruction.of(Mnemonic.MOV, GENERAL, RAX));
        });
  }

  public Reg atLeastZero(Reg value) {
    return and(value, not(signOf(value)));
  }

  public Reg atMost(Reg value, long most) {
    Reg excess = plus(value, -most);
    return plus(and(excess, signOf(excess)), most);
  }

  /** All ones if {@code 0 <= value < limit}, else zero. */
  Reg within(Reg value, long limit) {
    return signOf(and(not(value), plus(value, -limit)));
  }

  Reg and(Reg left, Reg right) {
    return apply(Mnemonic.AND, left, right);
  }

  /** An address with a displacement of any size. */
  public VirtualOperand.Memory memory(Reg base, @Nullable Reg index, int scale, long displacement) {
    return displacement == (int) displacement
        ? new VirtualOperand.Memory(base, index, scale, (int) displacement)
        : new VirtualOperand.Memory(plus(base, constant(displacement)), index, scale, 0);
  }

  /** The address so many bytes further on. */
  VirtualOperand.Memory after(VirtualOperand.Memory memory, long bytes) {
    return memory(memory.base(), memory.index(), memory.scale(), memory.displacement() + bytes);
  }

  /** The address as a base and a displacement, so that it can take another index. */
  VirtualOperand.Memory withoutIndex(VirtualOperand.Memory memory) {
    if (memory.index() == null) {
      return memory;
    }
    VirtualOperand sum = memory(memory.base(), memory.index(), memory.scale(), 0);
    return memory(code.value(Mnemonic.LEA, GENERAL, sum), null, 1, memory.displacement());
  }

  private Reg not(Reg value) {
    return apply(Mnemonic.NOT, value);
  }

  private Reg signOf(Reg value) {
    return apply(Mnemonic.SAR, value, immediate(Long.SIZE - 1));
  }

  private Reg apply(Mnemonic mnemonic, Reg first, VirtualOperand... others) {
    return code.value(MachineInstruction.of(mnemonic, GENERAL, others).startingFrom(first));
  }
}
