package dev.millrace.backend.cpu.gemm;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.millrace.device.host.RawMemory;

/** The words in which a {@link MicroKernels.Band} finds what its arguments have no room for. */
public final class StripFrame {
  public static final int STRIPS = 0;

  /** Whether to add to C, and not replace it. */
  public static final int ACCUMULATE = 1;

  /** What to prefetch for a later call. The function moves it on. */
  public static final int AHEAD = 2;

  /** From here, a word for each operand of a {@link MicroKernels.TileEpilogue}. */
  public static final int EPILOGUE = 3;

  /** From here, the address of each line of the input that is under a convolution's window. */
  public static final int LINES = 16;

  static final int BYTES = 32 * Long.BYTES;

  private StripFrame() {}

  public static long get(long frame, int word) {
    return RawMemory.ALL.get(JAVA_LONG, frame + (long) word * Long.BYTES);
  }

  public static void set(long frame, int word, long value) {
    RawMemory.ALL.set(JAVA_LONG, frame + (long) word * Long.BYTES, value);
  }
}
