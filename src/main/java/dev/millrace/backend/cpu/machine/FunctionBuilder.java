package dev.millrace.backend.cpu.machine;

import dev.millrace.backend.cpu.x86.Address;
import dev.millrace.backend.cpu.x86.Assembler;
import dev.millrace.backend.cpu.x86.Gpr;
import dev.millrace.backend.cpu.x86.Immediate;
import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.backend.cpu.x86.Label;
import dev.millrace.backend.cpu.x86.Mnemonic;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Collects a function as nested scopes. Most registers are values, written once. An instruction
 * that computes one is added only if no equal one is in sight, and then to the outermost scope in
 * which its inputs exist: so callers emit all that a point needs where they need it, and what is
 * shared or invariant ends up where it belongs.
 */
public final class FunctionBuilder {
  /** The bytes at RSP that instructions may use to pass vectors to scalar code. */
  public static final int STAGING_BYTES = 128;

  private static final class Scope {
    final @Nullable Scope parent;
    final int depth;

    /** The innermost scope, this one included, that nothing is hoisted out of. */
    final Scope fence;

    final List<Line> lines = new ArrayList<>();
    final Map<MachineInstruction, Reg> known = new HashMap<>();

    Scope(@Nullable Scope parent, boolean isFence) {
      this.parent = parent;
      this.depth = parent == null ? 0 : parent.depth + 1;
      this.fence = isFence || parent == null ? this : parent.fence;
    }
  }

  private final Assembler assembler;
  private final List<Scope> homes = new ArrayList<>();
  private final Map<Integer, MachineInstruction> definitions = new HashMap<>();
  private final BitSet variables = new BitSet();
  private final List<Reg> arguments = new ArrayList<>();
  private final Map<Consumer<Assembler>, Label> subroutines = new LinkedHashMap<>();
  private Scope current = new Scope(null, true);
  private @Nullable Label exit;

  /** Begins a function of so many integer arguments. */
  public FunctionBuilder(Assembler assembler, int argumentCount) {
    this.assembler = assembler;
    for (int i = 0; i < argumentCount; i++) {
      arguments.add(newRegister(RegisterType.GENERAL, current));
    }
  }

  public Isa isa() {
    return assembler.isa();
  }

  public Reg argument(int number) {
    return arguments.get(number);
  }

  /** A place in the {@link #STAGING_BYTES}. */
  public static VirtualOperand staging(int offset) {
    return new VirtualOperand.Fixed(Address.at(Gpr.RSP, offset));
  }

  /** Read-only data. */
  public VirtualOperand data(byte[] bytes) {
    return new VirtualOperand.Fixed(assembler.constant(bytes));
  }

  /**
   * The result of an instruction that depends on nothing but its operands. That includes a load, if
   * nothing within the innermost fence writes that memory before all such loads are made.
   */
  public Reg value(MachineInstruction instruction) {
    List<Reg> reads = instruction.reads();
    if (readsVariable(reads)) {
      return valueHere(instruction);
    }
    for (Scope scope = current; scope != null; scope = scope.parent) {
      Reg known = scope.known.get(instruction);
      if (known != null) {
        return known;
      }
    }
    Scope home = homeOf(reads);
    Reg result = add(instruction, home);
    home.known.put(instruction, result);
    definitions.put(result.id(), instruction);
    return result;
  }

  public Reg value(Mnemonic mnemonic, RegisterType type, VirtualOperand... sources) {
    return value(MachineInstruction.of(mnemonic, type, sources));
  }

  /** The result of an instruction that must be neither shared nor hoisted. */
  public Reg valueHere(MachineInstruction instruction) {
    return add(instruction, current);
  }

  /** What computes a register, if {@link #value} was free to share it. */
  public @Nullable MachineInstruction definition(Reg register) {
    return definitions.get(register.id());
  }

  /** Orders values by how often they change: the greater, the deeper and later it is computed. */
  public long recency(Reg register) {
    return (long) homes.get(register.id()).depth << 32 | register.id();
  }

  public void effect(MachineInstruction instruction) {
    current.lines.add(instruction);
  }

  public void effect(Mnemonic mnemonic, VirtualOperand... sources) {
    effect(MachineInstruction.effect(mnemonic, sources));
  }

  /** Emits a sequence that is a function of its inputs, as far out as those allow. */
  public Reg hoisted(List<Reg> inputs, Supplier<Reg> sequence) {
    Scope inner = current;
    current = readsVariable(inputs) ? inner : homeOf(inputs);
    Reg result = sequence.get();
    current = inner;
    return result;
  }

  /** A register that may be assigned again. */
  public Reg variable(Reg initial) {
    Reg variable = valueHere(MachineInstruction.of(initial.type().move(), initial.type(), initial));
    variables.set(variable.id());
    return variable;
  }

  /** The value that a variable has now. */
  public Reg snapshot(Reg register) {
    return variables.get(register.id())
        ? valueHere(MachineInstruction.of(register.type().move(), register.type(), register))
        : register;
  }

  public void assign(Reg variable, Reg value) {
    effect(MachineInstruction.move(variable, value));
  }

  /** Emits code that nothing is hoisted out of, and whose values later code will not share. */
  public void fenced(Runnable body) {
    List<Line> lines = collect(new Scope(current, true), body);
    current.lines.addAll(lines);
  }

  /** Emits code that is skipped if {@code jump} is taken after {@code test}. */
  public void unless(MachineInstruction test, Mnemonic jump, Runnable body) {
    Label end = assembler.newLabel();
    jumpIf(test, jump, end);
    fenced(body);
    current.lines.add(new Line.Target(end));
  }

  /** Runs the body for each count from {@code from} up to {@code to}, which may be none. */
  public void count(VirtualOperand from, VirtualOperand to, Consumer<Reg> body) {
    Scope scope = new Scope(current, false);
    Reg counter = newRegister(RegisterType.GENERAL, scope);
    List<Line> lines = collect(scope, () -> body.accept(counter));
    Label start = assembler.newLabel();
    Label end = assembler.newLabel();
    MachineInstruction test = MachineInstruction.effect(Mnemonic.CMP, counter, to);
    effect(MachineInstruction.move(counter, from));
    boolean surelyRuns =
        from instanceof VirtualOperand.Fixed(Immediate first)
            && to instanceof VirtualOperand.Fixed(Immediate last)
            && first.value() < last.value();
    if (!surelyRuns) {
      jumpIf(test, Mnemonic.JGE, end);
    }
    current.lines.add(new Line.LoopStart(start));
    current.lines.addAll(lines);
    effect(
        new MachineInstruction(
            Mnemonic.ADD, counter, counter, null, List.of(VirtualOperand.immediate(1))));
    jumpIf(test, Mnemonic.JL, start);
    current.lines.add(new Line.LoopEnd());
    current.lines.add(new Line.Target(end));
    variables.set(counter.id());
  }

  /** Repeats a fenced body until it jumps to the label that it is given. */
  public void forever(Consumer<Label> body) {
    Label start = assembler.newLabel();
    Label end = assembler.newLabel();
    current.lines.add(new Line.LoopStart(start));
    fenced(() -> body.accept(end));
    effect(Mnemonic.JMP, new VirtualOperand.Fixed(start));
    current.lines.add(new Line.LoopEnd());
    current.lines.add(new Line.Target(end));
  }

  public void jumpIf(MachineInstruction test, Mnemonic jump, Label target) {
    effect(test);
    effect(jump, new VirtualOperand.Fixed(target));
  }

  /** Ends the function if {@code jump} is taken after {@code test}. */
  public void returnIf(MachineInstruction test, Mnemonic jump) {
    if (exit == null) {
      exit = assembler.newLabel();
    }
    jumpIf(test, jump, exit);
  }

  /** Calls code that changes no register but RAX and RDX. Equal ones are assembled once. */
  public void call(Consumer<Assembler> subroutine) {
    Label entry = subroutines.computeIfAbsent(subroutine, _ -> assembler.newLabel());
    effect(Mnemonic.CALL, new VirtualOperand.Fixed(entry));
  }

  /**
   * Assembles the function.
   *
   * @throws FrameTooLargeException before anything is written, if its values do not fit the stack
   */
  public void finish() {
    if (exit != null) {
      current.lines.add(new Line.Target(exit));
    }
    List<Line> lines = new Peephole(current.lines, homes.size(), variables).lines();
    List<LiveInterval> intervals =
        RegisterLiveness.intervals(lines, arguments, homes.size(), variables);
    int frameBytes = RegisterAllocation.assign(intervals, isa(), STAGING_BYTES);
    new FunctionWriter(assembler, intervals, homes.size()).write(lines, arguments, frameBytes);
    subroutines.forEach(
        (subroutine, entry) -> {
          assembler.bind(entry);
          subroutine.accept(assembler);
        });
  }

  private List<Line> collect(Scope scope, Runnable body) {
    Scope outer = current;
    current = scope;
    body.run();
    current = outer;
    return scope.lines;
  }

  private boolean readsVariable(List<Reg> reads) {
    for (Reg read : reads) {
      if (variables.get(read.id())) {
        return true;
      }
    }
    return false;
  }

  private Scope homeOf(List<Reg> reads) {
    Scope home = current.fence;
    for (Reg read : reads) {
      Scope scope = homes.get(read.id());
      home = scope.depth > home.depth ? scope : home;
    }
    return home;
  }

  private Reg add(MachineInstruction instruction, Scope scope) {
    Reg result = newRegister(Objects.requireNonNull(instruction.result()).type(), scope);
    scope.lines.add(instruction.into(result));
    return result;
  }

  private Reg newRegister(RegisterType type, Scope home) {
    homes.add(home);
    return new Reg(homes.size() - 1, type);
  }
}
