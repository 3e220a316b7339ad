package dev.millrace.backend.cpu.machine;

import dev.millrace.backend.cpu.x86.Address;
import dev.millrace.backend.cpu.x86.Gpr;
import dev.millrace.backend.cpu.x86.Mnemonic;
import dev.millrace.backend.cpu.x86.Operand;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Shortens a function before its registers are allocated: drops what nothing reads, turns loads
 * that are read once into memory operands, and computes variables in place.
 */
final class Peephole {
  /** How far back a rewrite looks, which keeps this linear. */
  private static final int REACH = 256;

  private static final Set<Mnemonic> COMMUTATIVE =
      Set.of(
          Mnemonic.VADDPS,
          Mnemonic.VADDPD,
          Mnemonic.VMULPS,
          Mnemonic.VMULPD,
          Mnemonic.VFMADD231PS,
          Mnemonic.VFMADD231PD,
          Mnemonic.VPADDD,
          Mnemonic.VPADDQ,
          Mnemonic.VPAND,
          Mnemonic.VPOR,
          Mnemonic.VPXOR);

  private final @Nullable Line[] lines;
  private final BitSet variables;
  private final int[] readCounts;
  private final int[] definedAt;

  Peephole(List<Line> original, int registerCount, BitSet variables) {
    this.lines = original.toArray(new @Nullable Line[0]);
    this.variables = variables;
    this.readCounts = new int[registerCount];
    this.definedAt = new int[registerCount];
    Arrays.fill(definedAt, -1);
    dropUnread();
    int runStart = 0;
    for (int at = 0; at < lines.length; at++) {
      if (lines[at] instanceof MachineInstruction instruction && instruction.result() != null) {
        int first = Math.max(runStart, at - REACH);
        if (!computeInPlace(at, instruction, first)) {
          foldLoad(at, instruction, first);
        }
      } else if (lines[at] != null) {
        // A store, a jump or a label: nothing moves across it.
        runStart = at + 1;
      }
    }
  }

  List<Line> lines() {
    List<Line> kept = new ArrayList<>();
    for (Line line : lines) {
      if (line != null) {
        kept.add(line);
      }
    }
    return kept;
  }

  private void dropUnread() {
    for (int at = lines.length - 1; at >= 0; at--) {
      if (lines[at] instanceof MachineInstruction instruction) {
        Reg result = instruction.result();
        if (result != null && !variables.get(result.id())) {
          if (readCounts[result.id()] == 0) {
            lines[at] = null;
            continue;
          }
          definedAt[result.id()] = at;
        }
        for (Reg read : instruction.reads()) {
          readCounts[read.id()]++;
        }
      }
    }
  }

  /**
   * Rewrites {@code t = a + b; sum = t} to {@code sum = a + b}, unless something in between minds.
   */
  private boolean computeInPlace(int at, MachineInstruction assignment, int first) {
    Reg variable = Objects.requireNonNull(assignment.result());
    if (!variables.get(variable.id())
        || !(assignment.moved() instanceof Reg value)
        || readCounts[value.id()] != 1
        || definedAt[value.id()] < first
        || !(lines[definedAt[value.id()]] instanceof MachineInstruction definition)
        || !value.equals(definition.result())) {
      return false;
    }
    boolean overwritesSource =
        definition.initial() != null
            && !variable.equals(definition.initial())
            && mentions(definition, variable);
    if (overwritesSource || isMentioned(variable, definedAt[value.id()] + 1, at)) {
      return false;
    }
    lines[definedAt[value.id()]] = definition.into(variable);
    lines[at] = null;
    return true;
  }

  private void foldLoad(int at, MachineInstruction user, int first) {
    List<VirtualOperand> sources = user.sources();
    for (int position = sources.size() - 1; position >= 0; position--) {
      if (sources.get(position) instanceof Reg value
          && readCounts[value.id()] == 1
          && definedAt[value.id()] >= first
          && lines[definedAt[value.id()]] instanceof MachineInstruction load
          && value.equals(load.result())
          && load.moved() instanceof VirtualOperand.Memory memory) {
        MachineInstruction folded =
            position == 0 && COMMUTATIVE.contains(user.mnemonic())
                ? user.with(0, sources.get(1)).with(1, memory)
                : user.with(position, memory);
        if (isEncodable(folded)) {
          lines[definedAt[value.id()]] = null;
          lines[at] = folded;
          return;
        }
      }
    }
  }

  private boolean isMentioned(Reg register, int from, int to) {
    for (int at = from; at < to; at++) {
      if (lines[at] instanceof MachineInstruction instruction && mentions(instruction, register)) {
        return true;
      }
    }
    return false;
  }

  private static boolean mentions(MachineInstruction instruction, Reg register) {
    Reg result = instruction.result();
    return (result != null && result.id() == register.id())
        || instruction.reads().stream().anyMatch(read -> read.id() == register.id());
  }

  private static boolean isEncodable(MachineInstruction instruction) {
    List<Operand> standIns = new ArrayList<>();
    standIns.add(Objects.requireNonNull(instruction.result()).type().physical(1));
    for (VirtualOperand source : instruction.sources()) {
      standIns.add(
          switch (source) {
            case Reg register -> register.type().physical(1);
            case VirtualOperand.Memory _ -> Address.at(Gpr.RAX, 0);
            case VirtualOperand.Fixed fixed -> fixed.operand();
          });
    }
    return instruction.mnemonic().accepts(standIns.toArray(Operand[]::new));
  }
}
