package dev.millrace.backend.cpu.gemm;

import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.RawMemory;
import dev.millrace.backend.cpu.task.Scratch;
import dev.millrace.backend.cpu.x86.CodeUnit;
import dev.millrace.backend.cpu.x86.NativeFunction;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.tensor.ElementType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Multiplies bands of A by one block of B of a fixed size, packing either where that pays. Its
 * memory starts with a {@link StripFrame}, in which the caller sets whatever holds for all bands.
 */
final class BlockProduct {
  /** The code for a band of a fixed number of rows: equal strips, then perhaps a lower one. */
  private record Band(
      @Nullable NativeFunction pack,
      NativeFunction whole,
      long strips,
      long stripRows,
      @Nullable NativeFunction rest,
      @Nullable CpuKernel epilogue) {}

  private final Contraction work;
  private final Blocking blocking;
  private final @Nullable Epilogue epilogue;
  private final long bandsPerRun;
  private final @Nullable NativeFunction packB;
  private final long packedBBytes;
  private final long packedABytes;
  private final Band band;
  private final Band lastBand;

  /** With an epilogue, the block must be the last of the depth. */
  BlockProduct(
      CodeUnit unit,
      Contraction work,
      Blocking blocking,
      long depthSteps,
      long columns,
      @Nullable Epilogue epilogue) {
    this.work = work;
    this.blocking = blocking;
    this.epilogue = epilogue;
    this.bandsPerRun = Math.ceilDiv(work.rows().size(), blocking.bandRows());
    List<Axis> depth = blocking.depthOfBlock(work, depthSteps);
    PackCode.Shape b =
        new PackCode.Shape(
            Axis.count(depth),
            depth.getLast().b(),
            columns,
            work.right(),
            blocking.tile().columns());
    this.packB = blocking.packsB() ? PackCode.function(unit, b) : null;
    this.packedBBytes = blocking.packsB() ? RawMemory.align(b.bytes()) : 0;
    PackCode.Shape a = packedA(unit, depthSteps, blocking.bandRows());
    this.packedABytes = blocking.packsA() ? a.bytes() : 0;
    long bStride = b.rowBytes();
    for (int level = depth.size() - 1; level >= 0; level--) {
      Axis axis = depth.get(level);
      long aStride = blocking.packsA() ? a.rowBytes() : axis.a();
      depth.set(level, new Axis(axis.size(), aStride, blocking.packsB() ? bStride : axis.b(), 0));
      bStride *= axis.size();
    }
    Contraction block = work.part(1, columns, depth, blocking.packsB() ? b.packed() : work.right());
    this.lastBand = band(unit, block, work.rows().size() - (bandsPerRun - 1) * blocking.bandRows());
    this.band = bandsPerRun == 1 ? lastBand : band(unit, block, blocking.bandRows());
  }

  long memoryBytes() {
    return StripFrame.BYTES + packedBBytes + packedABytes;
  }

  long bandsPerRun() {
    return bandsPerRun;
  }

  /** Where the bands are to read the block of B that lies at an address. */
  long block(long b, long memory) {
    if (packB == null) {
      return b;
    }
    packB.call(b, memory + StripFrame.BYTES, 0, 0);
    return memory + StripFrame.BYTES;
  }

  /**
   * Multiplies a range of bands, counted through all runs. The addresses are those of row 0.
   *
   * @param origin where the result's first element would be, seen from {@code c}
   */
  void multiply(
      long a,
      long block,
      long c,
      long origin,
      long fromBand,
      long toBand,
      long memory,
      Operands operands,
      Scratch scratch) {
    Axis rows = work.rows();
    for (long next = fromBand; next < toBand; ) {
      long run = next < bandsPerRun ? 0 : next / bandsPerRun;
      long runA = a + Axis.offset(work.runs(), run, Axis.Side.A);
      long runC = c + Axis.offset(work.runs(), run, Axis.Side.C);
      for (long inRun = next - run * bandsPerRun;
          inRun < bandsPerRun && next < toBand;
          inRun++, next++) {
        Band code = inRun == bandsPerRun - 1 ? lastBand : band;
        long row = inRun * blocking.bandRows();
        long sums = runC + row * rows.c();
        long position = (sums - origin) >> Integer.numberOfTrailingZeros(work.elementBytes());
        if (epilogue != null) {
          epilogue.aim(memory, operands, sums, position);
        }
        multiply(code, runA + row * rows.a(), block, sums, memory);
        if (epilogue != null && code.epilogue() != null) {
          epilogue.apply(code.epilogue(), operands, scratch, sums, position);
        }
      }
    }
  }

  private void multiply(Band code, long a, long b, long c, long frame) {
    long rows = a;
    if (code.pack() != null) {
      rows = frame + StripFrame.BYTES + packedBBytes;
      code.pack().call(a, rows, 0, 0);
    }
    StripFrame.set(frame, StripFrame.STRIPS, code.strips());
    code.whole().call(rows, b, c, frame);
    if (code.rest() != null) {
      long done = code.strips() * code.stripRows();
      StripFrame.set(frame, StripFrame.STRIPS, 1);
      code.rest().call(rows + done * work.rows().a(), b, c + done * work.rows().c(), frame);
    }
  }

  private Band band(CodeUnit unit, Contraction block, long rows) {
    long stripRows = Blocking.evenShare(rows, blocking.tile().rows());
    long columns = block.columns().size();
    CpuKernel afterwards = null;
    if (epilogue != null && epilogue.inRegisters() == null) {
      long rowStep = work.rows().c() / work.elementBytes() / epilogue.columns();
      afterwards = epilogue.forParts(rows, rowStep, columns);
    }
    return new Band(
        blocking.packsA() ? PackCode.function(unit, packedA(unit, block.depthCount(), rows)) : null,
        strip(unit, block, stripRows),
        rows / stripRows,
        stripRows,
        rows % stripRows > 0 ? strip(unit, block, rows % stripRows) : null,
        afterwards);
  }

  private NativeFunction strip(CodeUnit unit, Contraction block, long rows) {
    return StripCode.function(
        unit,
        new StripCode.Shape(
            block.part(rows, block.columns().size(), block.depth(), block.right()),
            blocking.tile().columns(),
            blocking.fetching(),
            epilogue == null ? null : epilogue.inRegisters()));
  }

  private PackCode.Shape packedA(CodeUnit unit, long depth, long rows) {
    ElementType type = work.elementBytes() == Float.BYTES ? ElementType.F32 : ElementType.F64;
    int lanes = unit.isa().vectorBytes() / type.bytes();
    return new PackCode.Shape(
        depth,
        work.depth().getFirst().a(),
        rows,
        RightMatrix.of(RightFactor.plain(type), depth, 1),
        Math.ceilDiv(blocking.bandRows(), lanes) * lanes);
  }
}
