package dev.millrace.backend.cpu.gemm.portable;

import dev.millrace.backend.cpu.gemm.Axis;
import dev.millrace.backend.cpu.gemm.Contraction;
import dev.millrace.backend.cpu.gemm.StripFrame;
import dev.millrace.backend.cpu.task.Scratch;
import java.util.List;
import java.util.stream.LongStream;

/**
 * How a band runs down the depth: in segments of equal steps. B's segments follow one another, each
 * after any header, and A's start anywhere.
 *
 * @param offsets where each segment starts in a row of A
 * @param lines if not 0, the segments are so many equal shares, each in a line of its own
 * @param aRow the distance between A's rows
 */
@SuppressWarnings("ArrayRecordComponent") // Kernels index it, and nobody compares walks.
record DepthWalk(
    long[] offsets, int lines, long steps, long aStep, long bStep, long headerBytes, long aRow) {
  /** One thread's room for the starts of segments that lie in lines. */
  private static final class Starts {
    long[] addresses = {};
  }

  static DepthWalk of(Contraction work) {
    Axis inner = work.depth().getLast();
    List<Axis> outer = work.depth().subList(0, work.depth().size() - 1);
    return new DepthWalk(
        LongStream.range(0, Axis.count(outer))
            .map(segment -> Axis.offset(outer, segment, Axis.Side.A))
            .toArray(),
        work.byLines() ? (int) outer.getFirst().size() : 0,
        inner.size(),
        inner.a(),
        inner.b(),
        work.right().headerBytes(),
        work.rows().a());
  }

  /**
   * Loops end at an address, since C2 gives one that counts a prologue that short ones cannot pay.
   */
  long segmentBytes() {
    return steps * bStep;
  }

  /** The offsets for one call of a band, perhaps with more after them. */
  long[] starts(long frame, Scratch scratch) {
    if (lines == 0) {
      return offsets;
    }
    Starts starts = scratch.onHeap(Starts.class, Starts::new);
    if (starts.addresses.length < offsets.length) {
      starts.addresses = new long[offsets.length];
    }
    int perLine = offsets.length / lines;
    for (int line = 0, segment = 0; line < lines; line++) {
      long address = StripFrame.get(frame, StripFrame.LINES + line);
      for (int end = segment + perLine; segment < end; segment++) {
        starts.addresses[segment] = address + offsets[segment];
      }
    }
    return starts.addresses;
  }
}
