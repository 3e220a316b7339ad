package dev.millrace.backend.cpu.gemm;

import static dev.millrace.backend.cpu.task.RawMemory.ALL;
import static java.lang.Math.ceilDiv;

import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.Phase;
import dev.millrace.backend.cpu.task.RawMemory;
import dev.millrace.backend.cpu.task.Scratch;
import dev.millrace.runtime.lapack.Blas;
import dev.millrace.runtime.lapack.Blas.MatrixLayout;
import java.lang.foreign.MemorySegment;
import java.util.Optional;

/**
 * A contraction by OpenBLAS, for machines without a code generator. Our threads divide the blocks,
 * whose sizes do not depend on their number. Where A is no plain matrix, as in a convolution, a
 * block of it is first gathered into scratch.
 */
final class BlasProduct implements Phase.Task {
  private static final double MULTIPLICATIONS_PER_NANO = 16;

  /**
   * Each call copies its blocks of A and B, so larger ones waste less, and smaller share better.
   */
  private static final double MAX_BLOCK_WORK = 1 << 25;

  private static final double MIN_DIVIDED_WORK = 1 << 18;
  private static final int WANTED_UNITS = 4;
  private static final int MAX_ROWS = 256;
  private static final int MAX_COLUMNS = 2048;
  private static final int MAX_DEPTH = 1024;
  private static final int VECTOR = 16;

  private final Blas blas;
  private final Contraction work;
  private final int left;
  private final int bytes;
  private final long rowCount;
  private final long depthCount;
  private final int blockRows;
  private final int blockColumns;
  private final int blockDepth;
  private final boolean gathers;
  private final MatrixLayout aLayout;
  private final MatrixLayout bLayout;
  private final int cStride;

  private BlasProduct(Blas blas, Contraction work, int left, MatrixLayout bLayout) {
    this.blas = blas;
    this.work = work;
    this.left = left;
    this.bLayout = bLayout;
    bytes = work.elementBytes();
    rowCount = work.rowCount();
    depthCount = work.depthCount();
    blockDepth = (int) evenShare(depthCount, MAX_DEPTH);
    long columnCount = work.columns().size();
    long rows = evenShare(rowCount, MAX_ROWS);
    long columns = evenShare(columnCount, MAX_COLUMNS);
    while (isTooLarge(rows, columns) && Math.max(rows, columns) > 2 * VECTOR) {
      if (rows >= columns) {
        rows = ceilDiv(rows, 2);
      } else {
        columns = ceilDiv(columns, 2 * VECTOR) * VECTOR;
      }
    }
    blockRows = (int) rows;
    blockColumns = (int) columns;
    Optional<MatrixLayout> plain =
        work.depth().size() == 1 && rowCount == work.rows().size()
            ? layout(rowCount, work.rows().a(), depthCount, work.depth().getFirst().a(), bytes)
            : Optional.empty();
    Optional<MatrixLayout> result = layout(rowCount, work.rows().c(), columnCount, bytes, bytes);
    gathers = plain.isEmpty() || result.isEmpty() || result.get().isTransposed();
    aLayout = gathers ? new MatrixLayout(false, blockDepth) : plain.get();
    cStride = gathers ? blockColumns : result.get().stride();
  }

  /** The kernel, with A in operand {@code left}, if the library is there and can read B. */
  static Optional<CpuKernel> of(Contraction work, int left) {
    RightMatrix right = work.right();
    if (right.isPacked() || right.isNarrow() || right.hasWords() || work.isDepthwise()) {
      return Optional.empty();
    }
    int bytes = work.elementBytes();
    return layout(
            work.depthCount(),
            work.depth().getLast().b(),
            work.columns().size(),
            right.step(),
            bytes)
        .flatMap(b -> Blas.of(bytes).map(blas -> new BlasProduct(blas, work, left, b).kernel()));
  }

  private CpuKernel kernel() {
    long scratchBytes = gathers ? gatheredBytes() + (long) blockRows * blockColumns * bytes : 0;
    double nanos = work.multiplications() / Math.min(MULTIPLICATIONS_PER_NANO, 2.0 * blockRows);
    return CpuKernel.of(new Phase(units(blockRows, blockColumns), nanos, scratchBytes, this));
  }

  @Override
  public void run(Operands operands, long from, long to, Scratch scratch) {
    long columnBlocks = ceilDiv(work.columns().size(), blockColumns);
    long rowBlocks = ceilDiv(rowCount, blockRows);
    for (long unit = from; unit < to; unit++) {
      long batch = unit / columnBlocks / rowBlocks;
      long row = unit / columnBlocks % rowBlocks * blockRows;
      long column = unit % columnBlocks * blockColumns;
      int rows = (int) Math.min(blockRows, rowCount - row);
      int columns = (int) Math.min(blockColumns, work.columns().size() - column);
      long a = operands.address(left) + Axis.offset(work.batch(), batch, Axis.Side.A);
      long b =
          operands.address(1)
              + Axis.offset(work.batch(), batch, Axis.Side.B)
              + work.right().offset(column);
      long c = operands.address(2) + Axis.offset(work.batch(), batch, Axis.Side.C) + column * bytes;
      long sums = gathers ? scratch.address() + gatheredBytes() : c + row * work.rows().c();
      for (long step = 0; step < depthCount && !operands.isCancelled(); step += blockDepth) {
        int depth = (int) Math.min(blockDepth, depthCount - step);
        if (gathers) {
          gather(a, row, rows, step, depth, scratch.address());
        }
        long factors =
            gathers
                ? scratch.address()
                : a + row * work.rows().a() + step * work.depth().getFirst().a();
        blas.multiply(
            rows,
            columns,
            depth,
            factors,
            aLayout,
            b + step * work.depth().getLast().b(),
            bLayout,
            sums,
            cStride,
            step > 0);
      }
      for (int i = 0; gathers && i < rows; i++) {
        copy(sums + (long) i * cStride * bytes, c + work.rowOffset(row + i, Axis.Side.C), columns);
      }
    }
  }

  private void gather(long a, long firstRow, int rows, long firstStep, int depth, long target) {
    Axis inner = work.depth().getLast();
    long adjacent = inner.a() == bytes ? inner.size() : 1;
    for (int i = 0; i < rows; i++) {
      long source = a + work.rowOffset(firstRow + i, Axis.Side.A);
      for (long done = 0, count; done < depth; done += count) {
        count = Math.min(depth - done, adjacent - (firstStep + done) % adjacent);
        copy(
            source + Axis.offset(work.depth(), firstStep + done, Axis.Side.A),
            target + ((long) i * blockDepth + done) * bytes,
            count);
      }
    }
  }

  private void copy(long from, long to, long elements) {
    MemorySegment.copy(ALL, from, ALL, to, elements * bytes);
  }

  private long gatheredBytes() {
    return RawMemory.align((long) blockRows * blockDepth * bytes);
  }

  private boolean isTooLarge(long rows, long columns) {
    double blockWork = (double) rows * (double) columns * (double) blockDepth;
    return blockWork > (units(rows, columns) < WANTED_UNITS ? MIN_DIVIDED_WORK : MAX_BLOCK_WORK);
  }

  private long units(long rows, long columns) {
    return Axis.count(work.batch())
        * ceilDiv(rowCount, rows)
        * ceilDiv(work.columns().size(), columns);
  }

  private static long evenShare(long count, long most) {
    return ceilDiv(count, ceilDiv(count, most));
  }

  /** BLAS takes lines that are dense and do not overlap. The steps are in bytes. */
  private static Optional<MatrixLayout> layout(
      long rows, long rowStep, long columns, long columnStep, int bytes) {
    return lines(false, rows, rowStep, columns, columnStep, bytes)
        .or(() -> lines(true, columns, columnStep, rows, rowStep, bytes));
  }

  private static Optional<MatrixLayout> lines(
      boolean transposed, long count, long lineStep, long length, long step, int bytes) {
    long stride = count == 1 ? length : lineStep / bytes;
    return (length == 1 || step == bytes) && stride >= length && stride <= Integer.MAX_VALUE
        ? Optional.of(new MatrixLayout(transposed, (int) stride))
        : Optional.empty();
  }
}
