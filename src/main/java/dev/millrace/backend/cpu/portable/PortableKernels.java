package dev.millrace.backend.cpu.portable;

import static java.lang.Math.ceilDiv;

import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.Phase;
import dev.millrace.compiler.kernel.Body;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.Operation;
import dev.millrace.compiler.kernel.RowGroup;
import dev.millrace.compiler.kernel.Scatter;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.device.host.RawMemory;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;

/**
 * Makes kernels of loops, row groups and scatters whose math has not been expanded.
 *
 * @param vectors whether they use the Vector API, or only loops over arrays
 */
public record PortableKernels(boolean vectors) {
  /** A row group's stages take turns on about this many points, which stay in cache. */
  private static final long BLOCK_POINTS = 4096;

  private static final double NANOS_PER_STEP = 12;
  private static final double NANOS_PER_LANE = 0.4;
  private static final double NANOS_PER_VECTOR_LANE = 0.1;

  /** A kernel that trusts its operands to be large enough. */
  public CpuKernel of(Operation operation) {
    return of(operation, Collections.nCopies(operandCount(operation), Long.MAX_VALUE));
  }

  /** A kernel that throws rather than touch a byte outside operands of the given sizes. */
  public CpuKernel of(Operation operation, List<Long> operandBytes) {
    long[] sizes = operandBytes.stream().mapToLong(Long::longValue).toArray();
    return switch (operation) {
      case Loop loop -> kernel(TileWalk.of(loop, loop.extents(), vectors), sizes);
      case RowGroup group -> CpuKernel.of(phase(group, sizes));
      case Scatter scatter -> CpuKernel.of(phase(new TiledScatter(scatter, vectors), sizes));
      default -> throw new IllegalArgumentException(operation + " has no body");
    };
  }

  static double nanos(TileCode code, long points, Tiling tiling, boolean vectors) {
    return (double) points
        * (double) (code.wideSteps() + 1)
        * ((vectors ? NANOS_PER_VECTOR_LANE : NANOS_PER_LANE) + NANOS_PER_STEP / tiling.lanes());
  }

  private static CpuKernel kernel(TileWalk walk, long[] sizes) {
    if (!(walk instanceof TiledLoop loop) || loop.parts() == 1) {
      Phase.Task whole =
          (operands, from, to, scratch) ->
              walk.run(TileFrame.open(scratch, operands, sizes, 0), from, to);
      return CpuKernel.of(new Phase(walk.tiles(), walk.nanos(), 0, whole));
    }
    long units = loop.tiles() * loop.parts();
    Phase.Task parts =
        (operands, from, to, scratch) ->
            loop.runParts(
                TileFrame.open(scratch, operands, sizes, 0), from, to, operands.workspace());
    Phase.Task join =
        (operands, from, to, scratch) ->
            loop.joinParts(
                TileFrame.open(scratch, operands, sizes, 0), from, to, operands.workspace());
    return new CpuKernel(
        List.of(
            new Phase(units, loop.nanos(), 0, parts),
            new Phase(loop.tiles(), units * NANOS_PER_STEP, 0, join)),
        units * loop.partBytes());
  }

  private static Phase phase(TiledScatter scatter, long[] sizes) {
    return new Phase(
        scatter.units(),
        scatter.nanos(),
        0,
        (operands, from, to, scratch) ->
            scatter.run(TileFrame.open(scratch, operands, sizes, 0), from, to));
  }

  private Phase phase(RowGroup group, long[] sizes) {
    long rows = group.rows();
    long rowPoints = group.stages().stream().mapToLong(Loop::points).max().orElseThrow() / rows;
    long blockRows = ceilDiv(rows, ceilDiv(rows, Math.max(1, BLOCK_POINTS / rowPoints)));
    TileWalk[] stages =
        group.stages().stream().map(stage -> onRows(stage, blockRows)).toArray(TileWalk[]::new);
    long[] rowBytes = group.temporaryRowBytes().stream().mapToLong(Long::longValue).toArray();
    return new Phase(
        ceilDiv(rows, blockRows),
        Stream.of(stages).mapToDouble(TileWalk::nanos).sum(),
        group.temporaryRowBytes().stream().mapToLong(b -> RawMemory.align(b * blockRows)).sum(),
        (operands, from, to, scratch) -> {
          TileFrame frame = TileFrame.open(scratch, operands, sizes, rowBytes.length);
          for (long block = from; block < to; block++) {
            long fromRow = block * blockRows;
            long toRow = Math.min(rows, fromRow + blockRows);
            long address = scratch.address();
            for (int t = 0; t < rowBytes.length; t++) {
              long firstByte = fromRow * rowBytes[t];
              frame.bind(
                  group.firstTemporary() + t, address - firstByte, firstByte, toRow * rowBytes[t]);
              address += RawMemory.align(blockRows * rowBytes[t]);
            }
            for (TileWalk stage : stages) {
              stage.runRows(frame, fromRow, toRow);
            }
          }
        });
  }

  private TileWalk onRows(Loop stage, long rows) {
    List<Long> extents = new ArrayList<>(stage.extents());
    extents.set(0, rows);
    return TileWalk.of(stage, extents, vectors);
  }

  private static int operandCount(Operation operation) {
    return switch (operation) {
      case Loop loop -> operandCount(loop.body(), loop.writes());
      case Scatter scatter -> operandCount(scatter.body(), scatter.updates());
      case RowGroup group -> group.firstTemporary();
      default -> 0;
    };
  }

  private static int operandCount(Body body, List<Store> writes) {
    int last = writes.stream().mapToInt(Store::operand).max().orElse(-1);
    for (Node node : body.nodes()) {
      if (node instanceof Node.Load load) {
        last = Math.max(last, load.operand());
      }
    }
    return last + 1;
  }
}
