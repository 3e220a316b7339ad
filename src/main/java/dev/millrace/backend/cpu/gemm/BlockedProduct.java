package dev.millrace.backend.cpu.gemm;

import static java.lang.Math.ceilDiv;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.millrace.backend.cpu.gemm.MicroKernels.Band;
import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.Phase;
import dev.millrace.backend.cpu.task.Scratch;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.device.host.RawMemory;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A contraction, block by block. A unit of work is a part of C, over one share of the depth. */
final class BlockedProduct {
  private static final int SUMMED_AT_ONCE = 2048;

  /**
   * The operands that hold the three matrices.
   *
   * @param cOffset where C starts in its operand
   * @param usedWorkspace the bytes at the start of the workspace that are taken
   */
  record Matrices(int a, int b, int c, long cOffset, long usedWorkspace) {
    static final Matrices LAUNCHED = new Matrices(0, 1, 2, 0, 0);
  }

  /** The code for the blocks at one place in the depth: the last of the columns, and the others. */
  private record Across(BlockProduct usual, BlockProduct last) {}

  private final Contraction work;
  private final Blocking blocking;
  private final Matrices matrices;
  private final long partialsOffset;
  private final long partialBytes;
  private final long bands;
  private final long columnBlocks;
  private final long blockBytes;
  private final long columnUnits;
  private final long units;
  private final long unitsPerThread;

  /** The depth axes outside the one that is cut, that one, and the blocks that it is cut into. */
  private final List<Axis> outerDepth;

  private final Axis cutDepth;
  private final long cuts;
  private final long depthBlocks;
  private final Across whole;
  private final Across lastCut;
  private final Across finishing;

  private BlockedProduct(
      MicroKernels kernels,
      Contraction work,
      int threads,
      Matrices matrices,
      @Nullable Epilogue epilogue) {
    this.work = work;
    this.blocking = Blocking.of(work, kernels, threads);
    this.matrices = matrices;
    boolean splits = blocking.depthSplits() > 1;
    this.partialsOffset = RawMemory.align(matrices.usedWorkspace());
    this.partialBytes = splits ? RawMemory.align(work.resultElements() * work.elementBytes()) : 0;
    this.bands = Blocking.bands(work, blocking.bandRows());
    this.columnBlocks = ceilDiv(work.columns().size(), blocking.blockColumns());
    this.blockBytes = work.right().offset(blocking.blockColumns());
    this.columnUnits = ceilDiv(columnBlocks, blocking.blocksPerUnit());
    this.units =
        Axis.count(work.batch()) * blocking.depthSplits() * blocking.rowBlocks() * columnUnits;
    this.unitsPerThread = ceilDiv(units, threads);
    this.outerDepth = List.copyOf(work.depth().subList(0, blocking.depthAxis()));
    this.cutDepth = work.depth().get(blocking.depthAxis());
    this.cuts = ceilDiv(cutDepth.size(), blocking.depthStep());
    this.depthBlocks = Axis.count(outerDepth) * cuts;
    long lastSteps = cutDepth.size() - (cuts - 1) * blocking.depthStep();
    this.finishing = across(kernels, lastSteps, splits ? null : epilogue);
    this.lastCut = depthBlocks > cuts ? across(kernels, lastSteps, null) : finishing;
    this.whole = cuts > 1 ? across(kernels, blocking.depthStep(), null) : lastCut;
  }

  /** Whether the kernel would finish each sum in one place, where an epilogue can follow. */
  static boolean takesEpilogue(MicroKernels kernels, Contraction work, int threads) {
    return !work.symmetric() && Blocking.of(work, kernels, threads).depthSplits() == 1;
  }

  static CpuKernel of(
      MicroKernels kernels,
      Contraction work,
      int threads,
      Matrices matrices,
      @Nullable Epilogue epilogue) {
    BlockedProduct product = new BlockedProduct(kernels, work, threads, matrices, epilogue);
    long splits = product.blocking.depthSplits();
    Phase multiply =
        new Phase(
            product.units,
            Blocking.nanos(work, kernels) + (epilogue == null ? 0 : epilogue.nanos()),
            product.whole.usual().memoryBytes(),
            product::multiply);
    List<Phase> phases = new ArrayList<>(List.of(multiply));
    if (splits > 1) {
      phases.add(product.sumOfPartials(kernels));
    }
    if (work.symmetric()) {
      phases.add(new Mirror(work).phase());
    }
    return new CpuKernel(phases, product.partialsOffset + product.partialBytes * splits);
  }

  private Across across(MicroKernels kernels, long steps, @Nullable Epilogue finish) {
    long rest = work.columns().size() - (columnBlocks - 1) * blocking.blockColumns();
    BlockProduct usual =
        new BlockProduct(kernels, work, blocking, steps, blocking.blockColumns(), finish);
    return new Across(
        usual,
        rest == blocking.blockColumns()
            ? usual
            : new BlockProduct(kernels, work, blocking, steps, rest, finish));
  }

  /** Counts through the units like an odometer, since small products cannot afford divisions. */
  private void multiply(Operands operands, long from, long to, Scratch scratch) {
    long columnUnit = 0;
    long rowBlock = 0;
    long split = 0;
    long batch = 0;
    if (from > 0) {
      columnUnit = from % columnUnits;
      rowBlock = from / columnUnits % blocking.rowBlocks();
      split = split(from);
      batch = batch(from);
    }
    for (long unit = from; unit < to; unit++) {
      multiply(operands, unit, batch, split, rowBlock, columnUnit, scratch);
      if (++columnUnit == columnUnits) {
        columnUnit = 0;
        if (++rowBlock == blocking.rowBlocks()) {
          rowBlock = 0;
          if (++split == blocking.depthSplits()) {
            split = 0;
            batch++;
          }
        }
      }
    }
  }

  private void multiply(
      Operands operands,
      long unit,
      long batch,
      long split,
      long rowBlock,
      long columnUnit,
      Scratch scratch) {
    long origin =
        partialBytes == 0
            ? operands.address(matrices.c()) + matrices.cOffset()
            : operands.workspace() + partialsOffset + split * partialBytes;
    long a = operands.address(matrices.a()) + Axis.offset(work.batch(), batch, Axis.Side.A);
    long allOfB = work.startOfB(operands, matrices.b());
    long b = allOfB + Axis.offset(work.batch(), batch, Axis.Side.B);
    long c = origin + Axis.offset(work.batch(), batch, Axis.Side.C);
    long firstBlock = columnUnit * blocking.blocksPerUnit();
    long endBlock = Math.min(columnBlocks, firstBlock + blocking.blocksPerUnit());
    long first = share(depthBlocks, split, blocking.depthSplits());
    long end = share(depthBlocks, split + 1, blocking.depthSplits());
    long fromBand = share(bands, rowBlock, blocking.rowBlocks());
    long toBand = share(bands, rowBlock + 1, blocking.rowBlocks());
    long memory = scratch.address();
    for (long level = first; level < end && !operands.isCancelled(); level++) {
      Across across =
          level == depthBlocks - 1 ? finishing : level % cuts == cuts - 1 ? lastCut : whole;
      long rowsOfA = a + depthOffset(level, Axis.Side.A);
      long rowsOfB = b + depthOffset(level, Axis.Side.B);
      StripFrame.set(memory, StripFrame.ACCUMULATE, level > first ? 1 : 0);
      for (long block = firstBlock; block < endBlock; block++) {
        long blockOfB = rowsOfB + block * blockBytes;
        if (blocking.fetching().aheadBytes() > 0) {
          long ahead = blockOfB;
          if (block + 1 < endBlock) {
            ahead += blockBytes;
          } else if (level + 1 < end) {
            ahead = b + depthOffset(level + 1, Axis.Side.B) + firstBlock * blockBytes;
          } else if (unit + 1 < units && (unit + 1) % unitsPerThread != 0) {
            // Otherwise the next unit is likely to be another thread's.
            ahead = allOfB + startInB(unit + 1);
          }
          StripFrame.set(memory, StripFrame.AHEAD, ahead);
        }
        long column = block * blocking.blockColumns();
        BlockProduct product = block + 1 < columnBlocks ? across.usual() : across.last();
        product.multiply(
            rowsOfA + column * work.columns().a(),
            product.block(blockOfB, memory, scratch),
            c + column * work.columns().c(),
            origin,
            fromBand,
            work.symmetric()
                ? Math.min(toBand, ceilDiv(column + blocking.blockColumns(), blocking.bandRows()))
                : toBand,
            memory,
            operands,
            scratch);
      }
    }
  }

  /** Where a part starts when a whole is cut into so many. */
  private static long share(long whole, long part, long parts) {
    return parts == 1 ? whole * part : whole * part / parts;
  }

  private long batch(long unit) {
    return unit / (columnUnits * blocking.rowBlocks() * blocking.depthSplits());
  }

  private long split(long unit) {
    return unit / (columnUnits * blocking.rowBlocks()) % blocking.depthSplits();
  }

  /** Where the blocks at a level of the depth start in A or B. */
  private long depthOffset(long level, Axis.Side side) {
    long outer = level < cuts ? 0 : level / cuts;
    return Axis.offset(outerDepth, outer, side)
        + (level - outer * cuts) * blocking.depthStep() * cutDepth.stride(side);
  }

  private long startInB(long unit) {
    return Axis.offset(work.batch(), batch(unit), Axis.Side.B)
        + depthOffset(share(depthBlocks, split(unit), blocking.depthSplits()), Axis.Side.B)
        + unit % columnUnits * blocking.blocksPerUnit() * blockBytes;
  }

  /** Adds up the shares of the depth, as the product of a row of ones and the partial results. */
  private Phase sumOfPartials(MicroKernels kernels) {
    int bytes = work.elementBytes();
    long parts = ceilDiv(work.resultElements(), SUMMED_AT_ONCE);
    Band usual = summing(kernels, SUMMED_AT_ONCE);
    Band last = summing(kernels, work.resultElements() - (parts - 1) * SUMMED_AT_ONCE);
    return new Phase(
        parts,
        (double) (partialBytes * blocking.depthSplits()) / 20,
        StripFrame.BYTES + Double.BYTES,
        (operands, from, to, scratch) -> {
          long frame = scratch.address();
          StripFrame.set(frame, StripFrame.ACCUMULATE, 0);
          long one = frame + StripFrame.BYTES;
          if (bytes == Double.BYTES) {
            RawMemory.ALL.set(JAVA_DOUBLE, one, 1);
          } else {
            RawMemory.ALL.set(JAVA_FLOAT, one, 1);
          }
          for (long part = from; part < to; part++) {
            long offset = part * SUMMED_AT_ONCE * bytes;
            (part == parts - 1 ? last : usual)
                .multiply(
                    one,
                    operands.workspace() + partialsOffset + offset,
                    operands.address(matrices.c()) + matrices.cOffset() + offset,
                    frame,
                    scratch);
          }
        });
  }

  private Band summing(MicroKernels kernels, long columns) {
    int bytes = work.elementBytes();
    RightFactor partials =
        RightFactor.plain(bytes == Float.BYTES ? ElementType.F32 : ElementType.F64);
    Contraction sums =
        Contraction.of(
            bytes,
            List.of(),
            List.of(),
            new Axis(columns, 0, 0, bytes),
            List.of(new Axis(blocking.depthSplits(), 0, partialBytes, 0)),
            RightMatrix.of(partials, blocking.depthSplits(), 1));
    return kernels.band(
        new BandShape(sums, kernels.tile(sums, 1), new Fetching(false, Fetching.NEAR_STEPS, 0, 0)));
  }
}
