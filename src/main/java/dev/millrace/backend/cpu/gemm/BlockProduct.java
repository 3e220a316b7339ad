package dev.millrace.backend.cpu.gemm;

import dev.millrace.backend.cpu.gemm.MicroKernels.Band;
import dev.millrace.backend.cpu.gemm.MicroKernels.Pack;
import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.Scratch;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.device.host.RawMemory;
import dev.millrace.tensor.ElementType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Multiplies bands of A by one block of B of a fixed size, packing either where that pays. Its
 * memory starts with a {@link StripFrame}, in which the caller sets whatever holds for all bands.
 */
final class BlockProduct {
  /** The code for a band of a fixed number of rows. */
  private record BandCode(@Nullable Pack pack, Band product, @Nullable CpuKernel epilogue) {}

  private final Contraction work;
  private final Blocking blocking;
  private final @Nullable Epilogue epilogue;
  private final long bandsPerRun;
  private final @Nullable Pack packB;
  private final long packedBBytes;
  private final long packedABytes;
  private final BandCode band;
  private final BandCode lastBand;

  /** With an epilogue, the block must be the last of the depth. */
  BlockProduct(
      MicroKernels kernels,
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
    PackShape b =
        new PackShape(
            Axis.count(depth),
            depth.getLast().b(),
            columns,
            work.right(),
            blocking.tile().columns());
    this.packB = blocking.packsB() ? kernels.pack(b) : null;
    this.packedBBytes = blocking.packsB() ? RawMemory.align(b.bytes()) : 0;
    PackShape a = packedA(kernels, depthSteps, blocking.bandRows());
    this.packedABytes = blocking.packsA() ? a.bytes() : 0;
    long bStride = b.rowBytes();
    for (int level = depth.size() - 1; level >= 0; level--) {
      Axis axis = depth.get(level);
      long aStride = blocking.packsA() ? a.rowBytes() : axis.a();
      depth.set(level, new Axis(axis.size(), aStride, blocking.packsB() ? bStride : axis.b(), 0));
      bStride *= axis.size();
    }
    Contraction block = work.part(1, columns, depth, blocking.packsB() ? b.packed() : work.right());
    this.lastBand =
        band(kernels, block, work.rows().size() - (bandsPerRun - 1) * blocking.bandRows());
    this.band = bandsPerRun == 1 ? lastBand : band(kernels, block, blocking.bandRows());
  }

  long memoryBytes() {
    return StripFrame.BYTES + packedBBytes + packedABytes;
  }

  long bandsPerRun() {
    return bandsPerRun;
  }

  /** Where the bands are to read the block of B that lies at an address. */
  long block(long b, long memory, Scratch scratch) {
    if (packB == null) {
      return b;
    }
    packB.copy(b, memory + StripFrame.BYTES, scratch);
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
        BandCode code = inRun == bandsPerRun - 1 ? lastBand : band;
        long row = inRun * blocking.bandRows();
        long sums = runC + row * rows.c();
        long position = (sums - origin) >> Integer.numberOfTrailingZeros(work.elementBytes());
        if (epilogue != null) {
          epilogue.aim(memory, operands, sums, position);
        }
        multiply(code, runA + row * rows.a(), block, sums, memory, scratch);
        if (epilogue != null && code.epilogue() != null) {
          epilogue.apply(code.epilogue(), operands, scratch, sums, position);
        }
      }
    }
  }

  private void multiply(BandCode code, long a, long b, long c, long frame, Scratch scratch) {
    long rows = a;
    if (code.pack() != null) {
      rows = frame + StripFrame.BYTES + packedBBytes;
      code.pack().copy(a, rows, scratch);
    }
    code.product().multiply(rows, b, c, frame, scratch);
  }

  private BandCode band(MicroKernels kernels, Contraction block, long rows) {
    long columns = block.columns().size();
    BandShape shape =
        new BandShape(
            block.part(rows, columns, block.depth(), block.right()),
            blocking.tile(),
            blocking.fetching());
    Pack pack = blocking.packsA() ? kernels.pack(packedA(kernels, block.depthCount(), rows)) : null;
    if (epilogue == null) {
      return new BandCode(pack, kernels.band(shape), null);
    }
    long rowStep = work.rows().c() / work.elementBytes() / epilogue.columns();
    return epilogue
        .inTiles()
        .map(it -> new BandCode(pack, it.after(shape), null))
        .orElseGet(
            () ->
                new BandCode(pack, kernels.band(shape), epilogue.forParts(rows, rowStep, columns)));
  }

  private PackShape packedA(MicroKernels kernels, long depth, long rows) {
    ElementType type = work.elementBytes() == Float.BYTES ? ElementType.F32 : ElementType.F64;
    int lanes = kernels.vectorBytes() / type.bytes();
    return new PackShape(
        depth,
        work.depth().getFirst().a(),
        rows,
        RightMatrix.of(RightFactor.plain(type), depth, 1),
        Math.ceilDiv(blocking.bandRows(), lanes) * lanes);
  }
}
