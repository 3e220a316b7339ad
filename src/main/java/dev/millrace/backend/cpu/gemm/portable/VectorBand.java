package dev.millrace.backend.cpu.gemm.portable;

import static dev.millrace.device.host.RawMemory.ALL;
import static java.lang.Math.ceilDiv;

import dev.millrace.backend.cpu.gemm.BandShape;
import dev.millrace.backend.cpu.gemm.Contraction;
import dev.millrace.backend.cpu.gemm.MicroKernels;
import dev.millrace.backend.cpu.gemm.StripFrame;
import dev.millrace.backend.cpu.task.Scratch;
import dev.millrace.backend.cpu.vector.Species;
import dev.millrace.device.host.RawMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Walks a band tile by tile: strips of six rows, and in each the columns from left to right. */
final class VectorBand implements MicroKernels.Band {
  private static final int SPILL_ROW = VectorTile.MAX_VECTORS * Species.BYTES;
  private static final long ZEROS =
      Arena.global().allocate(SPILL_ROW, RawMemory.ALIGNMENT).address();

  /** The strips that wait for an epilogue have at most so many bytes, or are one. */
  private static final int WAITING_BYTES = 8 << 10;

  private static final long[] NO_OPERANDS = {};

  /** The kernels for a strip of some height. */
  private record Strip(TileKernel usual, TileKernel last) {}

  /** Takes a tile whose rows end within a vector, so that nothing past their ends is written. */
  private static final class Spill {
    final MemorySegment tile =
        Arena.ofAuto().allocate((long) VectorTile.ROWS * SPILL_ROW, RawMemory.ALIGNMENT);
  }

  private final @Nullable EpilogueChain epilogue;
  private final DepthWalk walk;
  private final int rows;
  private final int stripRows;
  private final long usualTiles;
  private final long aTile;
  private final long bTile;
  private final long cTile;
  private final long cRow;
  private final long lastBytes;
  private final Strip whole;
  private final Strip lowest;

  VectorBand(BandShape shape, @Nullable EpilogueChain epilogue) {
    this.epilogue = epilogue;
    Contraction work = shape.work();
    int columns = shape.tile().columns();
    walk = DepthWalk.of(work);
    rows = (int) work.rows().size();
    stripRows = work.right().isNarrow() ? 1 : Math.min(rows, VectorTile.ROWS);
    usualTiles = ceilDiv(work.columns().size(), columns) - 1;
    aTile = columns * work.columns().a();
    bTile = work.right().offset(columns);
    cTile = (long) columns * work.elementBytes();
    cRow = work.rows().c();
    lastBytes = work.columns().size() * work.elementBytes() - usualTiles * cTile;
    whole = strip(work, stripRows);
    lowest = strip(work, (rows - 1) % stripRows + 1);
  }

  @Override
  public void multiply(long a, long b, long c, long frame, Scratch scratch) {
    long[] starts = walk.starts(frame, scratch);
    boolean adds = StripFrame.get(frame, StripFrame.ACCUMULATE) != 0;
    long beforeRow = adds ? cRow : 0;
    long spill =
        lastBytes % Species.BYTES == 0 ? 0 : scratch.onHeap(Spill.class, Spill::new).tile.address();
    long[] operands = epilogue == null ? NO_OPERANDS : epilogue.aim(frame, scratch);
    int rowBytes = (int) (usualTiles * cTile + lastBytes);
    for (int row = 0, finished = 0; row < rows; row += stripRows) {
      int height = Math.min(stripRows, rows - row);
      Strip strip = height == stripRows ? whole : lowest;
      long inA = a + row * walk.aRow();
      long inB = b;
      long inC = c + row * cRow;
      for (long tile = 0; tile < usualTiles; tile++, inA += aTile, inB += bTile, inC += cTile) {
        strip
            .usual()
            .multiply(walk, starts, inA, inB, adds ? inC : ZEROS, beforeRow, inC, cRow, height);
      }
      long target = spill == 0 ? inC : spill;
      long targetRow = spill == 0 ? cRow : SPILL_ROW;
      strip
          .last()
          .multiply(
              walk, starts, inA, inB, adds ? inC : ZEROS, beforeRow, target, targetRow, height);
      for (long i = 0; spill != 0 && i < height; i++) {
        MemorySegment.copy(ALL, spill + i * SPILL_ROW, ALL, inC + i * cRow, lastBytes);
      }
      int waiting = row + height - finished;
      if (epilogue != null && (row + height == rows || 2L * waiting * rowBytes > WAITING_BYTES)) {
        epilogue.apply(operands, c + finished * cRow, cRow, waiting, rowBytes);
        finished += waiting;
      }
    }
  }

  private Strip strip(Contraction work, int height) {
    TileKernel last = VectorMicroKernels.tileKernel(work, height, lastBytes);
    return new Strip(
        usualTiles == 0 ? last : VectorMicroKernels.tileKernel(work, height, cTile), last);
  }
}
