package dev.millrace.backend.cpu.gemm;

import static java.lang.Math.ceilDiv;

import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.Phase;
import dev.millrace.backend.cpu.task.Scratch;

/** A contraction in plain Java, for machines with neither a code generator nor OpenBLAS. */
final class PortableProduct implements Phase.Task {
  private static final double MULTIPLICATIONS_PER_NANO = 4;

  private final Contraction work;
  private final int left;
  private final long rowCount;
  private final long depthCount;
  private final long rowBlocks;
  private final long columnBlocks;

  private PortableProduct(Contraction work, int left) {
    this.work = work;
    this.left = left;
    this.rowCount = work.rowCount();
    this.depthCount = work.depthCount();
    this.rowBlocks = ceilDiv(rowCount, ArrayBlock.ROWS);
    this.columnBlocks = ceilDiv(work.columns().size(), ArrayBlock.COLUMNS);
  }

  /** The kernel, with A in operand {@code left}. */
  static CpuKernel of(Contraction work, int left) {
    PortableProduct product = new PortableProduct(work, left);
    return CpuKernel.of(
        new Phase(
            Axis.count(work.batch()) * product.rowBlocks * product.columnBlocks,
            work.multiplications() / MULTIPLICATIONS_PER_NANO,
            0,
            product));
  }

  @Override
  public void run(Operands operands, long from, long to, Scratch scratch) {
    ArrayBlock block = ArrayBlock.in(scratch, work.elementBytes());
    for (long unit = from; unit < to; unit++) {
      long batch = unit / columnBlocks / rowBlocks;
      long firstRow = unit / columnBlocks % rowBlocks * ArrayBlock.ROWS;
      long column = unit % columnBlocks * ArrayBlock.COLUMNS;
      int rows = (int) Math.min(ArrayBlock.ROWS, rowCount - firstRow);
      int columns = (int) Math.min(ArrayBlock.COLUMNS, work.columns().size() - column);
      long a = operands.address(left) + Axis.offset(work.batch(), batch, Axis.Side.A);
      long b = work.startOfB(operands, 1) + Axis.offset(work.batch(), batch, Axis.Side.B);
      long c =
          operands.address(2)
              + Axis.offset(work.batch(), batch, Axis.Side.C)
              + column * work.columns().c();
      block.clear(rows, columns);
      for (long step = 0; step < depthCount && !operands.isCancelled(); step += ArrayBlock.DEPTH) {
        int depth = (int) Math.min(ArrayBlock.DEPTH, depthCount - step);
        for (int k = 0; k < depth; k++) {
          block.loadRowOfB(
              k,
              step + k,
              b + Axis.offset(work.depth(), step + k, Axis.Side.B),
              work.right(),
              column,
              columns,
              Axis.offset(work.depth(), step + k, Axis.Side.A));
        }
        for (int row = 0; row < rows; row++) {
          block.addProducts(row, a + work.rowOffset(firstRow + row, Axis.Side.A), depth, columns);
        }
      }
      for (int row = 0; row < rows; row++) {
        block.store(row, c + work.rowOffset(firstRow + row, Axis.Side.C), columns);
      }
    }
  }
}
