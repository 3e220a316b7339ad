package dev.millrace.backend.cpu.gemm.portable;

import static dev.millrace.device.host.RawMemory.ALL;

import dev.millrace.backend.cpu.gemm.BandShape;
import dev.millrace.backend.cpu.gemm.Contraction;
import dev.millrace.backend.cpu.gemm.PackShape;
import dev.millrace.backend.cpu.gemm.StripFrame;
import dev.millrace.backend.cpu.gemm.TransformShape;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.RightFactor;
import java.lang.foreign.MemorySegment;
import java.util.Optional;

/**
 * The twin of {@link VectorMicroKernels} for a JVM without the Vector API. Its tiles are as large
 * as an {@link ArrayBlock}, whose loops must be long for the JIT's own vector code to pay.
 */
final class ArrayMicroKernels extends PortableMicroKernels {
  /** What any processor that the JIT vectorizes for has. */
  private static final int VECTOR_BYTES = 16;

  @Override
  public int vectorBytes() {
    return VECTOR_BYTES;
  }

  @Override
  public int tileVectors() {
    return ArrayBlock.COLUMNS * Float.BYTES / VECTOR_BYTES;
  }

  @Override
  int tileRows() {
    return ArrayBlock.ROWS;
  }

  @Override
  public long mostRowsOnNarrow() {
    return Long.MAX_VALUE;
  }

  @Override
  public Band band(BandShape shape) {
    Contraction work = shape.work();
    DepthWalk walk = DepthWalk.of(work);
    int width = shape.tile().columns();
    return (a, b, c, frame, scratch) -> {
      ArrayBlock block = ArrayBlock.in(scratch, work.elementBytes());
      long[] starts = walk.starts(frame, scratch);
      boolean adds = StripFrame.get(frame, StripFrame.ACCUMULATE) != 0;
      for (long column = 0; column < work.columns().size(); column += width) {
        for (long row = 0; row < work.rows().size(); row += ArrayBlock.ROWS) {
          block.resize(
              (int) Math.min(ArrayBlock.ROWS, work.rows().size() - row),
              (int) Math.min(width, work.columns().size() - column));
          long sums = c + row * work.rows().c() + column * work.elementBytes();
          block.start(adds, sums, work.rows().c());
          descend(
              block,
              work,
              walk,
              starts,
              a + row * walk.aRow() + column * work.columns().a(),
              b + work.right().offset(column));
          block.store(sums, work.rows().c());
        }
      }
    };
  }

  private static void descend(
      ArrayBlock block, Contraction work, DepthWalk walk, long[] starts, long a, long b) {
    long inB = b;
    for (int segment = 0; segment < walk.offsets().length; segment++) {
      long header = inB;
      inB += walk.headerBytes();
      for (long step = 0; step < walk.steps(); step++, inB += walk.bStep()) {
        block.addRowOfB(
            work.right().layout(), inB, header, a + starts[segment] + step * walk.aStep());
        if (block.isFull()) {
          block.multiply(walk.aRow(), work.isDepthwise());
        }
      }
    }
    block.multiply(walk.aRow(), work.isDepthwise());
  }

  @Override
  public Optional<TileEpilogue> inTiles(Loop epilogue, long columns) {
    return Optional.empty();
  }

  @Override
  RowCopy rowCopy(PackShape shape, long rows, int columns) {
    long bytes = (long) columns * shape.elementBytes();
    RightFactor layout = shape.source().layout();
    return (header, to, scratch) -> {
      ArrayWidening widening = scratch.onHeap(ArrayWidening.class, ArrayWidening::new);
      for (long row = 0; row < rows; row++) {
        long source = header + shape.source().headerBytes() + row * shape.depthStride();
        long target = to + row * shape.rowBytes();
        if (shape.source().isNarrow()) {
          widening.copy(layout, source, header, target, columns);
        } else {
          MemorySegment.copy(ALL, source, ALL, target, bytes);
        }
      }
    };
  }

  @Override
  public Transform transform(TransformShape shape) {
    return new ArrayTransform(shape);
  }
}
