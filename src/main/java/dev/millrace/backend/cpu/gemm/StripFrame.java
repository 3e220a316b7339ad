package dev.millrace.backend.cpu.gemm;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.millrace.backend.cpu.task.RawMemory;

/** The words in which a {@link StripCode} function finds what its registers have no room for. */
final class StripFrame {
  static final int STRIPS = 0;

  /** Whether to add to C, and not replace it. */
  static final int ACCUMULATE = 1;

  /** What to prefetch for a later call. The function moves it on. */
  static final int AHEAD = 2;

  /** From here, a word for each operand of a {@link RegisterEpilogue}. */
  static final int EPILOGUE = 3;

  /** From here, the address of each line of the input that is under a convolution's window. */
  static final int LINES = 16;

  static final int BYTES = 32 * Long.BYTES;

  private StripFrame() {}

  static void set(long frame, int word, long value) {
    RawMemory.ALL.set(JAVA_LONG, frame + (long) word * Long.BYTES, value);
  }
}
