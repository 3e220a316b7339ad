package dev.millrace.backend.cpu.machine;

import dev.millrace.backend.cpu.x86.Address;
import dev.millrace.backend.cpu.x86.Assembler;
import dev.millrace.backend.cpu.x86.Gpr;
import dev.millrace.backend.cpu.x86.Mask;
import dev.millrace.backend.cpu.x86.Mnemonic;
import dev.millrace.backend.cpu.x86.Operand;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * Writes a function whose registers are allocated. A value that lives in memory becomes a memory
 * operand where the instruction has one, and otherwise passes through a spare register.
 */
final class FunctionWriter {
  private static final int LOOP_ALIGNMENT = 32;

  /** The longest comparison and the jump after it. */
  private static final int BRANCH_BYTES = 14;

  private final Assembler assembler;
  private final LiveInterval[] intervals;
  private final Map<RegisterType, Integer> sparesInUse = new EnumMap<>(RegisterType.class);

  FunctionWriter(Assembler assembler, List<LiveInterval> allocated, int registerCount) {
    this.assembler = assembler;
    this.intervals = new LiveInterval[registerCount];
    allocated.forEach(interval -> intervals[interval.register.id()] = interval);
  }

  void write(List<Line> lines, List<Reg> arguments, int frameBytes) {
    assembler.enter(frameBytes);
    for (int i = 0; i < arguments.size(); i++) {
      assembler.emit(Mnemonic.MOV, place(arguments.get(i)), Gpr.ARGUMENTS.get(i));
    }
    for (Line line : lines) {
      switch (line) {
        case MachineInstruction instruction -> write(instruction);
        case Line.Target target -> assembler.bind(target.label());
        case Line.LoopStart loop -> {
          assembler.align(LOOP_ALIGNMENT);
          assembler.bind(loop.label());
        }
        case Line.LoopEnd _ -> {}
      }
    }
    assembler.leave();
  }

  private void write(MachineInstruction instruction) {
    sparesInUse.clear();
    Reg result = instruction.result();
    if (result == null) {
      Operand[] operands = operands(instruction, 0);
      if (instruction.mnemonic() == Mnemonic.CMP) {
        assembler.keepTogether(BRANCH_BYTES);
      }
      assembler.emit(instruction.mnemonic(), operands);
      return;
    }
    Operand destination = place(result);
    if (destination.equals(intervals[result.id()].constant)) {
      return;
    }
    if (instruction.moved() instanceof Reg origin && origin.type() == result.type()) {
      copy(destination, origin);
      return;
    }
    Reg initial = instruction.initial();
    if (initial != null) {
      Operand register = destination instanceof Address ? takeSpare(result.type()) : destination;
      copy(register, initial.as(result.type()));
    }
    assembler.emit(instruction.mnemonic(), operands(instruction, 1));
    if (destination instanceof Address) {
      assembler.emit(result.type().move(), destination, spare(result.type(), 0));
    }
  }

  private void copy(Operand destination, Reg origin) {
    Operand from = place(origin);
    if (!from.equals(destination)) {
      assembler.emit(
          origin.type().move(), destination, destination instanceof Address ? load(origin) : from);
    }
  }

  /** The physical operands, of which the sources begin at {@code first}. */
  private Operand[] operands(MachineInstruction instruction, int first) {
    List<VirtualOperand> sources = instruction.sources();
    Operand[] operands = new Operand[first + sources.size()];
    Mask mask = instruction.mask() == null ? null : (Mask) load(instruction.mask());
    Reg result = instruction.result();
    if (result != null) {
      operands[0] = isSpilled(result) ? spare(result.type(), 0) : place(result);
    }
    for (int i = 0; i < sources.size(); i++) {
      operands[first + i] =
          switch (sources.get(i)) {
            case Reg register -> isSpilled(register) ? spare(register.type(), 0) : place(register);
            case VirtualOperand.Memory memory -> address(memory);
            case VirtualOperand.Fixed fixed -> fixed.operand();
          };
    }
    for (int i = sources.size() - 1; i >= 0; i--) {
      if (sources.get(i) instanceof Reg register && isSpilled(register)) {
        operands[first + i] = place(register);
        if (!instruction.mnemonic().accepts(operands)) {
          operands[first + i] = load(register);
        }
      }
    }
    if (mask != null) {
      operands[0] = new Operand.Masked(operands[0], mask, instruction.zeroesOtherLanes());
    }
    return operands;
  }

  private Address address(VirtualOperand.Memory memory) {
    Operand base = load(memory.base());
    Operand.Register index = memory.index() == null ? null : load(memory.index());
    return new Address(base, index, memory.scale(), memory.displacement(), false);
  }

  private Operand.Register load(Reg register) {
    Operand place = place(register);
    if (place instanceof Operand.Register physical) {
      return physical;
    }
    Operand.Register spare = takeSpare(register.type());
    assembler.emit(register.type().move(), spare, place);
    return spare;
  }

  private Operand.Register takeSpare(RegisterType type) {
    int which = sparesInUse.merge(type.file(), 1, Integer::sum) - 1;
    if (which > 1) {
      throw new IllegalStateException("an instruction needs a third spare " + type + " register");
    }
    return spare(type, which);
  }

  private Operand.Register spare(RegisterType type, int which) {
    return type.physical(RegisterAllocation.spare(type, which, assembler.isa()));
  }

  private boolean isSpilled(Reg register) {
    return intervals[register.id()].physical < 0;
  }

  private Operand place(Reg register) {
    LiveInterval interval = intervals[register.id()];
    return interval.physical >= 0
        ? register.type().physical(interval.physical)
        : Objects.requireNonNull(interval.memory);
  }
}
