package dev.millrace.backend.cpu.machine;

import dev.millrace.backend.cpu.x86.Address;
import org.jspecify.annotations.Nullable;

/**
 * The life of one virtual register, and where it spends it: all of it in one physical register, or
 * all of it in memory.
 */
final class LiveInterval {
  final Reg register;

  /** Line n reads at time 2n and writes at 2n + 1; arguments are written at -1. */
  final int start;

  int end;

  /** How often it is read or written, counting each loop around as several turns. */
  double traffic;

  /** Whose physical register would save a move. */
  @Nullable LiveInterval preferred;

  /** Where a constant already lies, so that it needs no place on the stack. */
  @Nullable Address constant;

  /** The number of its physical register, or -1 if it lives in {@link #memory}. */
  int physical = -1;

  @Nullable Address memory;

  LiveInterval(Reg register, int start) {
    this.register = register;
    this.start = start;
    this.end = start;
  }

  /** What keeping it in a register saves, for each line that the register is taken. */
  double worth() {
    boolean readByTheNextLine = end - start <= 2;
    return readByTheNextLine ? Double.POSITIVE_INFINITY : traffic / (end - start);
  }
}
