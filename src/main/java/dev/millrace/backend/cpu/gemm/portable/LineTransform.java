package dev.millrace.backend.cpu.gemm.portable;

import static dev.millrace.device.host.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.millrace.backend.cpu.gemm.MicroKernels;
import dev.millrace.backend.cpu.gemm.TransformShape;
import dev.millrace.backend.cpu.task.Scratch;
import dev.millrace.device.host.RawMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/** One of Winograd's transforms, as combinations of pixels down each column and along each row. */
abstract class LineTransform implements MicroKernels.Transform {
  static final int MAX_SIDE = 6;

  /** So much of each pixel goes through both directions before the next, and stays in L1. */
  private static final int PART_BYTES = 512;

  private final TransformShape shape;

  private static final class Lines {
    final MemorySegment between =
        Arena.ofAuto().allocate((long) MAX_SIDE * MAX_SIDE * PART_BYTES, RawMemory.ALIGNMENT);
    final long[] sources = new long[MAX_SIDE];
    final long[] targets = new long[MAX_SIDE];
  }

  LineTransform(TransformShape shape) {
    this.shape = shape;
  }

  /**
   * Writes each target as its combination of the sources, and says whether all were finite. Sources
   * past the tile's side can be read.
   */
  abstract boolean combine(long[] sources, long[] targets, long bytes);

  @Override
  public final void apply(long pixels, long firstPoint, long check, Scratch scratch) {
    Lines lines = scratch.onHeap(Lines.class, Lines::new);
    long between = lines.between.address();
    int from = shape.from();
    int to = shape.to();
    Arrays.fill(lines.sources, firstPoint);
    boolean finite = true;
    for (long at = 0; at < shape.features() * Float.BYTES; at += PART_BYTES) {
      long bytes = Math.min(PART_BYTES, shape.features() * Float.BYTES - at);
      for (int x = 0; x < from; x++) {
        for (int y = 0; y < from; y++) {
          lines.sources[y] = at + address(!shape.back(), y * from + x, pixels, firstPoint);
          lines.targets[y] = between + (long) (y * from + x) * PART_BYTES;
        }
        combine(lines.sources, lines.targets, bytes);
      }
      for (int y = 0; y < to; y++) {
        for (int x = 0; x < from; x++) {
          lines.sources[x] = between + (long) (y * from + x) * PART_BYTES;
        }
        for (int x = 0; x < to; x++) {
          lines.targets[x] = at + address(shape.back(), y * to + x, pixels, firstPoint);
        }
        finite &= combine(lines.sources, lines.targets, bytes);
      }
    }
    if (shape.back() && !finite) {
      ALL.set(JAVA_FLOAT, check, Float.NaN);
    }
  }

  private long address(boolean isPixel, int number, long pixels, long firstPoint) {
    return isPixel
        ? ALL.get(JAVA_LONG, pixels + (long) Long.BYTES * number)
        : firstPoint + number * shape.pointBytes();
  }
}
