package dev.millrace.backend.cpu.gemm;

import static java.lang.Math.ceilDiv;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.Phase;
import dev.millrace.backend.cpu.task.RawMemory;
import dev.millrace.backend.cpu.task.Scratch;
import dev.millrace.backend.cpu.x86.CodeUnit;
import dev.millrace.backend.cpu.x86.NativeFunction;
import java.util.List;

/** A contraction in machine code. A unit of work is one block of C, over one share of the depth. */
final class NativeProduct {
  /** Thirty-two such strides still fit an instruction's 32-bit displacement. */
  private static final long MAX_STRIDE_BYTES = 1 << 26;

  private static final int SUMMED_AT_ONCE = 2048;

  private final Contraction work;
  private final Blocking blocking;
  private final int left;
  private final long partialsOffset;
  private final long partialBytes;
  private final long bands;
  private final long columnBlocks;
  private final long depthBlocks;

  /** By whether the block is the last in depth, then by whether it is the last of the columns. */
  private final BlockProduct[][] products = new BlockProduct[2][2];

  private NativeProduct(
      CodeUnit unit, Contraction work, int threads, int left, long usedWorkspace) {
    this.work = work;
    this.blocking = Blocking.of(work, unit.isa(), threads);
    this.left = left;
    this.partialsOffset = RawMemory.align(usedWorkspace);
    this.partialBytes =
        blocking.depthSplits() > 1
            ? RawMemory.align(work.resultElements() * work.elementBytes())
            : 0;
    this.bands = Axis.count(work.runs()) * ceilDiv(work.rows().size(), blocking.bandRows());
    long depth = work.depth().getFirst().size();
    long columns = work.columns().size();
    this.columnBlocks = ceilDiv(columns, blocking.blockColumns());
    this.depthBlocks = ceilDiv(depth, blocking.depthStep());
    long[] depths = {blocking.depthStep(), depth - (depthBlocks - 1) * blocking.depthStep()};
    long[] widths = {
      blocking.blockColumns(), columns - (columnBlocks - 1) * blocking.blockColumns()
    };
    for (int d = 0; d < 2; d++) {
      for (int w = 0; w < 2; w++) {
        products[d][w] = new BlockProduct(unit, work, blocking, depths[d], widths[w]);
      }
    }
  }

  static boolean supports(Contraction work) {
    return work.longestInnerStride() < MAX_STRIDE_BYTES
        && work.depth().size() <= StripCode.COUNTERS.size();
  }

  /**
   * The kernel.
   *
   * @param left the operand that holds A
   * @param usedWorkspace the bytes at the start of the workspace that are taken
   */
  static CpuKernel of(CodeUnit unit, Contraction work, int threads, int left, long usedWorkspace) {
    NativeProduct product = new NativeProduct(unit, work, threads, left, usedWorkspace);
    Blocking blocking = product.blocking;
    long units =
        Axis.count(work.batch())
            * blocking.depthSplits()
            * blocking.rowBlocks()
            * product.columnBlocks;
    Phase multiply =
        new Phase(
            units,
            Blocking.nanos(work, unit.isa()),
            product.products[0][0].scratchBytes(),
            product::multiply);
    return new CpuKernel(
        blocking.depthSplits() == 1
            ? List.of(multiply)
            : List.of(multiply, product.sumOfPartials(unit)),
        product.partialsOffset + product.partialBytes * blocking.depthSplits());
  }

  private void multiply(Operands operands, long from, long to, Scratch scratch) {
    Axis depth = work.depth().getFirst();
    for (long unit = from; unit < to; unit++) {
      long columnBlock = unit % columnBlocks;
      long rowBlock = unit / columnBlocks % blocking.rowBlocks();
      long split = unit / columnBlocks / blocking.rowBlocks() % blocking.depthSplits();
      long batch = unit / columnBlocks / blocking.rowBlocks() / blocking.depthSplits();
      long column = columnBlock * blocking.blockColumns();
      long result =
          partialBytes == 0
              ? operands.address(2)
              : operands.workspace() + partialsOffset + split * partialBytes;
      long a = operands.address(left) + Axis.offset(work.batch(), batch, Axis.Side.A);
      long b =
          operands.address(1)
              + Axis.offset(work.batch(), batch, Axis.Side.B)
              + column * work.columns().b();
      long c = result + Axis.offset(work.batch(), batch, Axis.Side.C) + column * work.columns().c();
      long first = depthBlocks * split / blocking.depthSplits();
      for (long block = first;
          block < depthBlocks * (split + 1) / blocking.depthSplits() && !operands.isCancelled();
          block++) {
        long step = block * blocking.depthStep();
        products[block == depthBlocks - 1 ? 1 : 0][columnBlock == columnBlocks - 1 ? 1 : 0]
            .multiply(
                a + step * depth.a(),
                b + step * depth.b(),
                c,
                bands * rowBlock / blocking.rowBlocks(),
                bands * (rowBlock + 1) / blocking.rowBlocks(),
                block > first,
                scratch.address());
      }
    }
  }

  /** Adds up the shares of the depth, as the product of a row of ones and the partial results. */
  private Phase sumOfPartials(CodeUnit unit) {
    int bytes = work.elementBytes();
    long units = ceilDiv(work.resultElements(), SUMMED_AT_ONCE);
    NativeFunction whole = summing(unit, SUMMED_AT_ONCE);
    NativeFunction last = summing(unit, work.resultElements() - (units - 1) * SUMMED_AT_ONCE);
    return new Phase(
        units,
        (double) (partialBytes * blocking.depthSplits()) / 20,
        Double.BYTES,
        (operands, from, to, scratch) -> {
          long one = scratch.address();
          if (bytes == Double.BYTES) {
            RawMemory.ALL.set(JAVA_DOUBLE, one, 1);
          } else {
            RawMemory.ALL.set(JAVA_FLOAT, one, 1);
          }
          for (long part = from; part < to; part++) {
            long offset = part * SUMMED_AT_ONCE * bytes;
            (part == units - 1 ? last : whole)
                .call(
                    one,
                    operands.workspace() + partialsOffset + offset,
                    operands.address(2) + offset,
                    StripCode.count(1, false));
          }
        });
  }

  private NativeFunction summing(CodeUnit unit, long columns) {
    int tileBytes = 4 * unit.isa().vectorBytes();
    return StripCode.function(
        unit,
        new StripCode.Shape(
            work.elementBytes(),
            Axis.UNIT,
            columns,
            tileBytes / work.elementBytes(),
            tileBytes,
            List.of(new Axis(blocking.depthSplits(), 0, partialBytes, 0))));
  }
}
