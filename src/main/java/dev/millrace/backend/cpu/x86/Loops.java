package dev.millrace.backend.cpu.x86;

/** Counted loops in machine code. */
public final class Loops {
  private static final int COUNT_AND_JUMP_BYTES = 10;

  private Loops() {}

  /** Runs {@code body} a fixed number of times, which may be none. */
  public static void repeat(Assembler code, Operand counter, long count, Runnable body) {
    if (count == 1) {
      body.run();
    } else if (count > 1) {
      code.emit(Mnemonic.MOV, counter, new Immediate(count));
      countDown(code, counter, body);
    }
  }

  /** Runs {@code body} as often as a register or a word of memory says, and at least once. */
  public static void countDown(Assembler code, Operand counter, Runnable body) {
    Label top = code.newLabel();
    code.align(16);
    code.bind(top);
    body.run();
    code.keepTogether(COUNT_AND_JUMP_BYTES);
    code.emit(Mnemonic.SUB, counter, new Immediate(1));
    code.emit(Mnemonic.JG, top);
  }

  public static void advance(Assembler code, Gpr pointer, long bytes) {
    for (long rest = bytes; rest != 0; ) {
      int step = Math.clamp(rest, Integer.MIN_VALUE, Integer.MAX_VALUE);
      code.emit(Mnemonic.ADD, pointer, step);
      rest -= step;
    }
  }
}
