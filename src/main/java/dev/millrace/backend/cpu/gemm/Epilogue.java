package dev.millrace.backend.cpu.gemm;

import dev.millrace.backend.cpu.gemm.MicroKernels.TileEpilogue;
import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.Scratch;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.ProductOperation;
import dev.millrace.compiler.kernel.Storage;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.IntUnaryOperator;

/**
 * Applies a product's epilogue to parts of its result. A part is named by the address of its first
 * sum and by that sum's row-major position in the result, since it may lie in a thread's scratch.
 */
final class Epilogue {
  /** How the loop walks an operand, in bytes. */
  private record Walk(int own, int launched, long row, long column) {}

  private final Loop loop;
  private final long columns;
  private final IntUnaryOperator launched;
  private final Function<Loop, CpuKernel> kernels;
  private final Walk[] walks;
  private final int operandCount;
  private final Optional<TileEpilogue> inTiles;
  private final TileEpilogue.Input[] inputs;

  /**
   * @param launched the launch's number for each of the loop's operands
   * @param inTiles present if the micro-kernels apply it themselves
   * @param kernels makes the kernel of a loop for one thread
   */
  Epilogue(
      Loop loop,
      IntUnaryOperator launched,
      Optional<TileEpilogue> inTiles,
      Function<Loop, CpuKernel> kernels) {
    this.loop = loop;
    this.columns = loop.extents().getLast();
    this.launched = launched;
    this.kernels = kernels;
    List<Walk> found = new ArrayList<>();
    loop.loads().forEach(load -> found.add(walk(load.operand(), load.storage(), load.index())));
    loop.stores().forEach(it -> found.add(walk(it.operand(), it.storage(), it.index())));
    this.walks = found.stream().distinct().toArray(Walk[]::new);
    this.operandCount = found.stream().mapToInt(Walk::own).max().orElseThrow() + 1;
    this.inTiles = inTiles;
    this.inputs =
        inTiles.map(TileEpilogue::inputs).orElse(List.of()).toArray(TileEpilogue.Input[]::new);
  }

  Optional<TileEpilogue> inTiles() {
    return inTiles;
  }

  /** Tells a strip's code where the operands of a part are. */
  void aim(long frame, Operands operands, long sums, long position) {
    for (int i = 0; i < inputs.length; i++) {
      TileEpilogue.Input input = inputs[i];
      long start = operands.address(launched.applyAsInt(input.operand()));
      long skipped = input.hasRows() ? position : input.hasColumns() ? position % columns : 0;
      long address = start + (input.offset() + skipped) * Float.BYTES;
      StripFrame.set(frame, StripFrame.EPILOGUE + i, input.hasRows() ? address - sums : address);
    }
  }

  /** The kernel for parts of one size, whose rows are {@code rowStep} rows of the result apart. */
  CpuKernel forParts(long rows, long rowStep, long width) {
    List<Long> extents = List.of(rows, width);
    List<Index> axes = Index.axes(extents);
    return kernels.apply(
        loop.reindex(extents, 2, List.of(axes.getFirst().times(rowStep), axes.getLast())));
  }

  void apply(CpuKernel forParts, Operands operands, Scratch scratch, long sums, long position) {
    long row = position / columns;
    long column = position - row * columns;
    Operands own = scratch.innerOperands(operands, operandCount);
    for (Walk walk : walks) {
      own.set(
          walk.own(),
          walk.own() == ProductOperation.SUMS
              ? sums
              : operands.address(walk.launched()) + row * walk.row() + column * walk.column());
    }
    scratch.runInner(forParts);
  }

  long columns() {
    return columns;
  }

  /** A rough time for the whole result on one core. */
  double nanos() {
    return (double) loop.points() * loop.body().nodes().size() / 64;
  }

  private Walk walk(int operand, Storage storage, Index index) {
    return new Walk(
        operand,
        launched.applyAsInt(operand),
        index.stride(0) * storage.bytes(),
        index.stride(1) * storage.bytes());
  }
}
