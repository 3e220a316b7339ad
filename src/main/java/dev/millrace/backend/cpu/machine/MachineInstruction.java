package dev.millrace.backend.cpu.machine;

import dev.millrace.backend.cpu.x86.Mnemonic;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * An instruction over virtual registers.
 *
 * @param result the first operand, if that is a register that is written
 * @param initial what the result must hold beforehand, for an instruction that also reads it
 * @param mask the lanes that are written. The others keep {@code initial}, or else become zero.
 */
public record MachineInstruction(
    Mnemonic mnemonic,
    @Nullable Reg result,
    @Nullable Reg initial,
    @Nullable Reg mask,
    List<VirtualOperand> sources)
    implements Line {
  /** An instruction whose result gets its number when it is added to a function. */
  public static MachineInstruction of(
      Mnemonic mnemonic, RegisterType type, VirtualOperand... sources) {
    return new MachineInstruction(mnemonic, new Reg(-1, type), null, null, List.of(sources));
  }

  /** An instruction that writes no virtual register. */
  public static MachineInstruction effect(Mnemonic mnemonic, VirtualOperand... sources) {
    return new MachineInstruction(mnemonic, null, null, null, List.of(sources));
  }

  static MachineInstruction move(Reg to, VirtualOperand from) {
    return new MachineInstruction(to.type().move(), to, null, null, List.of(from));
  }

  public MachineInstruction startingFrom(Reg value) {
    return new MachineInstruction(mnemonic, result, value, mask, sources);
  }

  public MachineInstruction masked(Reg lanes) {
    return new MachineInstruction(mnemonic, result, initial, lanes, sources);
  }

  MachineInstruction into(Reg register) {
    return new MachineInstruction(mnemonic, register, initial, mask, sources);
  }

  MachineInstruction with(int position, VirtualOperand source) {
    List<VirtualOperand> changed = new ArrayList<>(sources);
    changed.set(position, source);
    return new MachineInstruction(mnemonic, result, initial, mask, changed);
  }

  /** A blend takes the other lanes from an operand, and a comparison clears them unasked. */
  boolean zeroesOtherLanes() {
    return result != null
        && result.type() != RegisterType.MASK
        && initial == null
        && mnemonic != Mnemonic.VBLENDMPS
        && mnemonic != Mnemonic.VBLENDMPD;
  }

  /** What this copies or loads into its result, if it does nothing else. */
  @Nullable VirtualOperand moved() {
    return result != null && mask == null && mnemonic == result.type().move()
        ? sources.getFirst()
        : null;
  }

  /** The registers that are read, with {@code initial} last. */
  List<Reg> reads() {
    List<Reg> reads = new ArrayList<>(4);
    for (VirtualOperand source : sources) {
      if (source instanceof Reg register) {
        reads.add(register);
      } else if (source instanceof VirtualOperand.Memory memory) {
        reads.add(memory.base());
        if (memory.index() != null) {
          reads.add(memory.index());
        }
      }
    }
    if (mask != null) {
      reads.add(mask);
    }
    if (initial != null) {
      reads.add(initial);
    }
    return reads;
  }

  /** This instruction with each register replaced. */
  MachineInstruction renamed(UnaryOperator<Reg> rename) {
    List<VirtualOperand> renamed = new ArrayList<>();
    for (VirtualOperand source : sources) {
      renamed.add(
          switch (source) {
            case Reg register -> rename.apply(register);
            case VirtualOperand.Memory(Reg base, Reg index, int scale, int displacement) ->
                new VirtualOperand.Memory(
                    rename.apply(base), apply(rename, index), scale, displacement);
            case VirtualOperand.Fixed _ -> source;
          });
    }
    return new MachineInstruction(
        mnemonic, apply(rename, result), apply(rename, initial), apply(rename, mask), renamed);
  }

  private static @Nullable Reg apply(UnaryOperator<Reg> rename, @Nullable Reg register) {
    return register == null ? null : rename.apply(register);
  }
}
