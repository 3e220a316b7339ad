package dev.millrace.backend.cpu.gemm;

import static dev.millrace.device.host.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.Phase;
import dev.millrace.backend.cpu.task.Scratch;
import dev.millrace.compiler.kernel.ProductOperation;

/** Fills in what lies below the diagonal of a symmetric result. A unit of work is a few rows. */
record Mirror(Contraction work) implements Phase.Task {
  private static final int ROWS = 16;

  Phase phase() {
    return new Phase(
        Axis.count(work.batch()) * unitsPerMatrix(), (double) work.resultElements(), 0, this);
  }

  @Override
  public void run(Operands operands, long from, long to, Scratch scratch) {
    long rowBytes = work.rows().c();
    int bytes = work.elementBytes();
    for (long unit = from; unit < to; unit++) {
      long matrix =
          operands.address(ProductOperation.SUMS)
              + Axis.offset(work.batch(), unit / unitsPerMatrix(), Axis.Side.C);
      long first = unit % unitsPerMatrix() * ROWS;
      long end = Math.min(work.rows().size(), first + ROWS);
      for (long column = 0; column < end; column++) {
        for (long row = Math.max(first, column + 1); row < end; row++) {
          copy(
              matrix + column * rowBytes + row * bytes,
              matrix + row * rowBytes + column * bytes,
              bytes);
        }
      }
    }
  }

  private static void copy(long from, long to, int bytes) {
    if (bytes == Long.BYTES) {
      ALL.set(JAVA_LONG_UNALIGNED, to, ALL.get(JAVA_LONG_UNALIGNED, from));
    } else {
      ALL.set(JAVA_INT_UNALIGNED, to, ALL.get(JAVA_INT_UNALIGNED, from));
    }
  }

  private long unitsPerMatrix() {
    return Math.ceilDiv(work.rows().size(), ROWS);
  }
}
