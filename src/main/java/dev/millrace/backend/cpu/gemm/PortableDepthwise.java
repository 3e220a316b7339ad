package dev.millrace.backend.cpu.gemm;

import static dev.millrace.backend.cpu.task.RawMemory.ALL;
import static java.lang.Math.ceilDiv;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.Phase;
import dev.millrace.backend.cpu.task.Scratch;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * A depthwise contraction in plain Java. A strip of pixels lies in one array and each tap's weights
 * are repeated to match, so that a few features still make a long loop, which the JIT vectorizes.
 */
final class PortableDepthwise implements Phase.Task {
  private static final int STRIP = 1024;
  private static final int MAX_TAPS = 128;
  private static final double MULTIPLICATIONS_PER_NANO = 3;

  private final Contraction work;
  private final int left;
  private final int taps;
  private final int blockColumns;
  private final int blockPixels;
  private final long strips;
  private final long runs;

  private static final class Buffers {
    final float[][] weights = new float[MAX_TAPS][];
    final float[] pixels = new float[STRIP];
    final float[] sums = new float[STRIP];
  }

  private PortableDepthwise(Contraction work, int left) {
    this.work = work;
    this.left = left;
    taps = (int) work.depthCount();
    blockColumns = (int) Math.min(STRIP, work.columns().size());
    strips = ceilDiv(work.rows().size(), STRIP / blockColumns);
    blockPixels = (int) ceilDiv(work.rows().size(), strips);
    runs = Axis.count(work.runs());
  }

  static boolean supports(Contraction work) {
    return work.isDepthwise()
        && work.elementBytes() == Float.BYTES
        && work.depthCount() <= MAX_TAPS
        && !work.right().isPacked()
        && !work.right().isNarrow();
  }

  /** The kernel, with A in operand {@code left}. */
  static CpuKernel of(Contraction work, int left) {
    PortableDepthwise task = new PortableDepthwise(work, left);
    long units = ceilDiv(work.columns().size(), task.blockColumns) * task.runs * task.strips;
    return CpuKernel.of(
        new Phase(units, work.multiplications() / MULTIPLICATIONS_PER_NANO, 0, task));
  }

  @Override
  public void run(Operands operands, long from, long to, Scratch scratch) {
    Buffers buffers = scratch.onHeap(Buffers.class, Buffers::new);
    for (long unit = from; unit < to; unit++) {
      long column = unit / strips / runs * blockColumns;
      long pixel = unit % strips * blockPixels;
      long row = unit / strips % runs * work.rows().size() + pixel;
      int columns = (int) Math.min(blockColumns, work.columns().size() - column);
      int pixels = (int) Math.min(blockPixels, work.rows().size() - pixel);
      if (unit == from || unit % (strips * runs) == 0) {
        loadWeights(operands.address(1) + column * Float.BYTES, columns, buffers);
      }
      long a = operands.address(left) + work.rowOffset(row, Axis.Side.A) + column * Float.BYTES;
      Arrays.fill(buffers.sums, 0, pixels * columns, 0);
      for (int tap = 0; tap < taps; tap++) {
        load(
            a + Axis.offset(work.depth(), tap, Axis.Side.A),
            work.rows().a(),
            pixels,
            columns,
            buffers.pixels);
        addProducts(buffers.sums, buffers.pixels, buffers.weights[tap], pixels * columns);
      }
      long c = operands.address(2) + work.rowOffset(row, Axis.Side.C) + column * Float.BYTES;
      store(buffers.sums, c, pixels, columns);
    }
  }

  private void loadWeights(long b, int columns, Buffers buffers) {
    for (int tap = 0; tap < taps; tap++) {
      if (buffers.weights[tap] == null) {
        buffers.weights[tap] = new float[STRIP];
      }
      load(b + tap * work.depth().getLast().b(), 0, blockPixels, columns, buffers.weights[tap]);
    }
  }

  private static void load(long address, long step, int pixels, int columns, float[] target) {
    int together = step == (long) columns * Float.BYTES ? pixels : 1;
    for (int i = 0; i < pixels; i += together) {
      MemorySegment.copy(
          ALL, JAVA_FLOAT_UNALIGNED, address + i * step, target, i * columns, together * columns);
    }
  }

  private void store(float[] sums, long address, int pixels, int columns) {
    long step = work.rows().c();
    int together = step == (long) columns * Float.BYTES ? pixels : 1;
    for (int i = 0; i < pixels; i += together) {
      MemorySegment.copy(
          sums, i * columns, ALL, JAVA_FLOAT_UNALIGNED, address + i * step, together * columns);
    }
  }

  private static void addProducts(float[] sums, float[] pixels, float[] weights, int count) {
    for (int i = 0; i < count; i++) {
      sums[i] += pixels[i] * weights[i];
    }
  }
}
