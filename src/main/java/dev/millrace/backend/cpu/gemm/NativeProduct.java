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
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A contraction in machine code. A unit of work is a part of C, over one share of the depth. */
final class NativeProduct {
  /** Thirty-two such strides still fit an instruction's 32-bit displacement. */
  private static final long MAX_STRIDE_BYTES = 1 << 26;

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

  private NativeProduct(
      CodeUnit unit,
      Contraction work,
      int threads,
      Matrices matrices,
      @Nullable Epilogue epilogue) {
    this.work = work;
    this.blocking = Blocking.of(work, unit.isa(), threads);
    this.matrices = matrices;
    boolean splits = blocking.depthSplits() > 1;
    this.partialsOffset = RawMemory.align(matrices.usedWorkspace());
    this.partialBytes = splits ? RawMemory.align(work.resultElements() * work.elementBytes()) : 0;
    this.bands = Blocking.bands(work, blocking.bandRows());
    this.columnBlocks = ceilDiv(work.columns().size(), blocking.blockColumns());
    this.columnUnits = ceilDiv(columnBlocks, blocking.blocksPerUnit());
    this.units =
        Axis.count(work.batch()) * blocking.depthSplits() * blocking.rowBlocks() * columnUnits;
    this.unitsPerThread = ceilDiv(units, threads);
    this.outerDepth = List.copyOf(work.depth().subList(0, blocking.depthAxis()));
    this.cutDepth = work.depth().get(blocking.depthAxis());
    this.cuts = ceilDiv(cutDepth.size(), blocking.depthStep());
    this.depthBlocks = Axis.count(outerDepth) * cuts;
    long lastSteps = cutDepth.size() - (cuts - 1) * blocking.depthStep();
    this.finishing = across(unit, lastSteps, splits ? null : epilogue);
    this.lastCut = depthBlocks > cuts ? across(unit, lastSteps, null) : finishing;
    this.whole = cuts > 1 ? across(unit, blocking.depthStep(), null) : lastCut;
  }

  static boolean supports(Contraction work) {
    return work.longestInnerStride() < MAX_STRIDE_BYTES && work.depthCount() <= Integer.MAX_VALUE;
  }

  /** Whether the kernel would finish each sum in one place, where an epilogue can follow. */
  static boolean takesEpilogue(CodeUnit unit, Contraction work, int threads) {
    return !work.symmetric() && Blocking.of(work, unit.isa(), threads).depthSplits() == 1;
  }

  static CpuKernel of(
      CodeUnit unit,
      Contraction work,
      int threads,
      Matrices matrices,
      @Nullable Epilogue epilogue) {
    NativeProduct product = new NativeProduct(unit, work, threads, matrices, epilogue);
    long splits = product.blocking.depthSplits();
    Phase multiply =
        new Phase(
            product.units,
            Blocking.nanos(work, unit.isa()) + (epilogue == null ? 0 : epilogue.nanos()),
            product.whole.usual().memoryBytes(),
            product::multiply);
    List<Phase> phases = new ArrayList<>(List.of(multiply));
    if (splits > 1) {
      phases.add(product.sumOfPartials(unit));
    }
    if (work.symmetric()) {
      phases.add(new Mirror(work).phase());
    }
    return new CpuKernel(phases, product.partialsOffset + product.partialBytes * splits);
  }

  private Across across(CodeUnit unit, long steps, @Nullable Epilogue finish) {
    long rest = work.columns().size() - (columnBlocks - 1) * blocking.blockColumns();
    BlockProduct usual =
        new BlockProduct(unit, work, blocking, steps, blocking.blockColumns(), finish);
    return new Across(
        usual,
        rest == blocking.blockColumns()
            ? usual
            : new BlockProduct(unit, work, blocking, steps, rest, finish));
  }

  private void multiply(Operands operands, long from, long to, Scratch scratch) {
    for (long unit = from; unit < to; unit++) {
      multiply(operands, unit, scratch);
    }
  }

  private void multiply(Operands operands, long unit, Scratch scratch) {
    long rowBlock = unit / columnUnits % blocking.rowBlocks();
    long split = split(unit);
    long batch = batch(unit);
    long origin =
        partialBytes == 0
            ? operands.address(matrices.c()) + matrices.cOffset()
            : operands.workspace() + partialsOffset + split * partialBytes;
    long a = operands.address(matrices.a()) + Axis.offset(work.batch(), batch, Axis.Side.A);
    long b = work.startOfB(operands, matrices.b()) + Axis.offset(work.batch(), batch, Axis.Side.B);
    long c = origin + Axis.offset(work.batch(), batch, Axis.Side.C);
    long firstColumn = firstColumn(unit);
    long endColumn =
        Math.min(
            work.columns().size(),
            firstColumn + blocking.blocksPerUnit() * blocking.blockColumns());
    long first = firstBlock(split);
    long end = firstBlock(split + 1);
    long fromBand = bands * rowBlock / blocking.rowBlocks();
    long toBand = bands * (rowBlock + 1) / blocking.rowBlocks();
    long memory = scratch.address();
    boolean looksAhead = blocking.fetching().aheadBytes() > 0;
    for (long block = first; block < end && !operands.isCancelled(); block++) {
      Across across =
          block == depthBlocks - 1 ? finishing : block % cuts == cuts - 1 ? lastCut : whole;
      long rowsOfA =
          a + Axis.offset(outerDepth, block / cuts, Axis.Side.A) + stepsTo(block) * cutDepth.a();
      long rowsOfB = b + depthInB(block);
      StripFrame.set(memory, StripFrame.ACCUMULATE, block > first ? 1 : 0);
      for (long column = firstColumn; column < endColumn; column += blocking.blockColumns()) {
        long next = column + blocking.blockColumns();
        if (looksAhead) {
          long ahead;
          if (next < endColumn) {
            ahead = rowsOfB + work.right().offset(next);
          } else if (block + 1 < end) {
            ahead = b + depthInB(block + 1) + work.right().offset(firstColumn);
          } else if ((unit + 1) % unitsPerThread != 0 && unit + 1 < units) {
            ahead = work.startOfB(operands, matrices.b()) + startInB(unit + 1);
          } else {
            // The next unit is likely to be another thread's.
            ahead = rowsOfB + work.right().offset(column);
          }
          StripFrame.set(memory, StripFrame.AHEAD, ahead);
        }
        BlockProduct product = next < work.columns().size() ? across.usual() : across.last();
        product.multiply(
            rowsOfA + column * work.columns().a(),
            product.block(rowsOfB + work.right().offset(column), memory),
            c + column * work.columns().c(),
            origin,
            fromBand,
            work.symmetric() ? Math.min(toBand, ceilDiv(next, blocking.bandRows())) : toBand,
            memory,
            operands,
            scratch);
      }
    }
  }

  private long batch(long unit) {
    return unit / (columnUnits * blocking.rowBlocks() * blocking.depthSplits());
  }

  private long split(long unit) {
    return unit / (columnUnits * blocking.rowBlocks()) % blocking.depthSplits();
  }

  private long firstColumn(long unit) {
    return unit % columnUnits * blocking.blocksPerUnit() * blocking.blockColumns();
  }

  private long firstBlock(long split) {
    return depthBlocks * split / blocking.depthSplits();
  }

  private long stepsTo(long block) {
    return block % cuts * blocking.depthStep();
  }

  private long depthInB(long block) {
    return Axis.offset(outerDepth, block / cuts, Axis.Side.B) + stepsTo(block) * cutDepth.b();
  }

  private long startInB(long unit) {
    return Axis.offset(work.batch(), batch(unit), Axis.Side.B)
        + depthInB(firstBlock(split(unit)))
        + work.right().offset(firstColumn(unit));
  }

  /** Adds up the shares of the depth, as the product of a row of ones and the partial results. */
  private Phase sumOfPartials(CodeUnit unit) {
    int bytes = work.elementBytes();
    long parts = ceilDiv(work.resultElements(), SUMMED_AT_ONCE);
    NativeFunction usual = summing(unit, SUMMED_AT_ONCE);
    NativeFunction last = summing(unit, work.resultElements() - (parts - 1) * SUMMED_AT_ONCE);
    return new Phase(
        parts,
        (double) (partialBytes * blocking.depthSplits()) / 20,
        StripFrame.BYTES + Double.BYTES,
        (operands, from, to, scratch) -> {
          long frame = scratch.address();
          StripFrame.set(frame, StripFrame.STRIPS, 1);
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
                .call(
                    one,
                    operands.workspace() + partialsOffset + offset,
                    operands.address(matrices.c()) + matrices.cOffset() + offset,
                    frame);
          }
        });
  }

  private NativeFunction summing(CodeUnit unit, long columns) {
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
    return StripCode.function(
        unit,
        new StripCode.Shape(
            sums,
            4 * unit.isa().vectorBytes() / bytes,
            new StripCode.Fetching(false, StripCode.Fetching.NEAR_STEPS, 0, 0),
            null));
  }
}
