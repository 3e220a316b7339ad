package dev.millrace.backend.cpu.machine;

import dev.millrace.backend.cpu.x86.Label;

/** One line of a function. Jumps go forward, except the one that ends a loop. */
sealed interface Line permits MachineInstruction, Line.Target, Line.LoopStart, Line.LoopEnd {
  record Target(Label label) implements Line {}

  record LoopStart(Label label) implements Line {}

  record LoopEnd() implements Line {}
}
