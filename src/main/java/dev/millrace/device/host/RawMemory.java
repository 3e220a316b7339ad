package dev.millrace.device.host;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;

/** The process's memory, by address. */
public final class RawMemory {
  /** An offset into this is an address. Being a constant, it costs no checks once compiled. */
  public static final MemorySegment ALL = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);

  /** This many bytes before and after every operand, workspace and scratch may be read. */
  public static final int SLACK_BYTES = 128;

  /** Workspace and scratch start at a multiple of this, which is a cache line. */
  public static final int ALIGNMENT = 64;

  /**
   * Every address and stride lies within these. A mask with them changes nothing, but tells the JIT
   * so, which then drops the bounds checks of all accesses at sums of a few such values.
   */
  public static final long ADDRESS_BITS = (1L << 58) - 1;

  private static final MemorySegment ZEROS = MemorySegment.ofArray(new long[512]).asReadOnly();

  private RawMemory() {}

  public static void zero(long start, long end) {
    for (long at = start; at < end; at += ZEROS.byteSize()) {
      MemorySegment.copy(ZEROS, 0, ALL, at, Math.min(ZEROS.byteSize(), end - at));
    }
  }

  /** Copies elements of 4 or 8 bytes, between addresses that take steps of any size. */
  public static void copyStrided(
      long from, long fromStep, long to, long toStep, int count, int bytes) {
    long source = from;
    long target = to;
    if (bytes == Long.BYTES) {
      for (int i = 0; i < count; i++, source += fromStep, target += toStep) {
        ALL.set(
            JAVA_LONG_UNALIGNED,
            target & ADDRESS_BITS,
            ALL.get(JAVA_LONG_UNALIGNED, source & ADDRESS_BITS));
      }
    } else {
      for (int i = 0; i < count; i++, source += fromStep, target += toStep) {
        ALL.set(
            JAVA_INT_UNALIGNED,
            target & ADDRESS_BITS,
            ALL.get(JAVA_INT_UNALIGNED, source & ADDRESS_BITS));
      }
    }
  }

  /** The next multiple of {@link #ALIGNMENT}. */
  public static long align(long bytes) {
    return (bytes + ALIGNMENT - 1) & -ALIGNMENT;
  }
}
