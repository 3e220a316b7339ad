package dev.millrace.backend.cpu.machine;

import dev.millrace.backend.cpu.x86.Address;
import dev.millrace.backend.cpu.x86.Label;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Finds from when to when each register is needed. */
final class RegisterLiveness {
  private static final double TURNS_PER_LOOP = 10;

  /** A variable in memory puts a store and a load on the loop's critical path. */
  private static final double VARIABLE_WEIGHT = 4;

  /** A constant in memory is never stored, and mostly becomes a memory operand. */
  private static final double CONSTANT_WEIGHT = 0.5;

  /** A loop, and the registers from before it that it reads: those live until it ends. */
  private record OpenLoop(int start, List<LiveInterval> carried) {}

  private final @Nullable LiveInterval[] byRegister;
  private final BitSet variables;
  private final List<LiveInterval> intervals = new ArrayList<>();
  private final List<OpenLoop> loops = new ArrayList<>();
  private double frequency = 1;

  private RegisterLiveness(int registerCount, BitSet variables) {
    this.byRegister = new LiveInterval[registerCount];
    this.variables = variables;
  }

  /** The intervals, in the order of their starts. */
  static List<LiveInterval> intervals(
      List<Line> lines, List<Reg> arguments, int registerCount, BitSet variables) {
    RegisterLiveness liveness = new RegisterLiveness(registerCount, variables);
    arguments.forEach(argument -> liveness.begin(argument, -1));
    for (int at = 0; at < lines.size(); at++) {
      liveness.visit(lines.get(at), 2 * at);
    }
    return liveness.intervals;
  }

  private void visit(Line line, int time) {
    switch (line) {
      case Line.Target _ -> {}
      case Line.LoopStart _ -> {
        loops.add(new OpenLoop(time, new ArrayList<>()));
        frequency *= TURNS_PER_LOOP;
      }
      case Line.LoopEnd _ -> {
        loops.removeLast().carried().forEach(interval -> interval.end = time);
        frequency /= TURNS_PER_LOOP;
      }
      case MachineInstruction instruction -> visit(instruction, time);
    }
  }

  private void visit(MachineInstruction instruction, int time) {
    Reg initial = instruction.initial();
    for (Reg read : instruction.reads()) {
      // The result is filled before the instruction runs, so it cannot share with other operands.
      boolean outlivesResult = initial != null && read.id() != initial.id();
      touch(read, outlivesResult ? time + 1 : time);
    }
    Reg result = instruction.result();
    if (result == null) {
      return;
    }
    if (byRegister[result.id()] == null) {
      LiveInterval interval = begin(result, time + 1);
      VirtualOperand copied = initial != null ? initial : instruction.moved();
      if (copied instanceof Reg origin) {
        interval.preferred = byRegister[origin.id()];
      } else if (copied instanceof VirtualOperand.Fixed(Address address)
          && address.base() instanceof Label
          && !variables.get(result.id())) {
        interval.constant = address;
        return;
      }
    }
    touch(result, time + 1);
  }

  private LiveInterval begin(Reg register, int time) {
    LiveInterval interval = new LiveInterval(register, time);
    byRegister[register.id()] = interval;
    intervals.add(interval);
    return interval;
  }

  private void touch(Reg register, int time) {
    LiveInterval interval =
        Objects.requireNonNull(byRegister[register.id()], "read before written");
    for (OpenLoop loop : loops) {
      if (loop.start() > interval.start) {
        if (interval.end <= loop.start()) {
          loop.carried().add(interval);
        }
        break;
      }
    }
    interval.end = Math.max(interval.end, time);
    double weight = interval.constant != null ? CONSTANT_WEIGHT : 1;
    interval.traffic += frequency * (variables.get(register.id()) ? VARIABLE_WEIGHT : weight);
  }
}
