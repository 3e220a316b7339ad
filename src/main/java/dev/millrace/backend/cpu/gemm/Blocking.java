package dev.millrace.backend.cpu.gemm;

import static dev.millrace.backend.cpu.gemm.EvenParts.evenShare;
import static java.lang.Math.ceilDiv;

import java.util.ArrayList;
import java.util.List;

/**
 * How a contraction is cut up for registers, caches and threads.
 *
 * <p>A strip is a row of tiles, and a band is a few strips. A block of B stays in L2 while bands
 * pass it. A unit of work is some blocks side by side, for one block of rows.
 *
 * @param depthAxis the depth axis that is cut; a block takes one step of those outside it
 * @param depthStep how many steps of that axis a block takes
 * @param depthSplits how many threads may share the depth, each with a C of its own
 */
record Blocking(
    TileShape tile,
    int bandRows,
    long rowBlocks,
    long blockColumns,
    long blocksPerUnit,
    int depthAxis,
    long depthStep,
    long depthSplits,
    boolean packsA,
    boolean packsB,
    Fetching fetching) {

  private static final int MAX_DEPTH = 768;
  private static final int MAX_BLOCK_ROWS = 2048;

  /** With fewer rows to pass it, a block of B does not repay its packing or widening. */
  private static final int MIN_ROWS_FOR_PACKING = 64;

  private static final int ROWS_WORTH_A_BLOCK = 96;
  private static final int MIN_SPLIT_DEPTH = 128;
  private static final int MAX_SPLIT_ELEMENTS = 1 << 20;

  /** So few rows make B's bandwidth the limit, and B is then read in the order of memory. */
  private static final int MAX_STREAMING_ROWS = 3;

  private static final int STREAMS = 8;
  private static final int STREAMING_BLOCK_BYTES = 8 << 10;
  private static final double MIN_UNIT_NANOS = 4000;
  static final int STRIPS_PER_BAND = 4;
  private static final int SYMMETRIC_BLOCKS = 8;
  private static final int SLAB_BYTES = 512 << 10;

  static Blocking of(Contraction work, MicroKernels kernels, int threads) {
    if (work.symmetric()) {
      return ofSymmetric(work, kernels, threads);
    }
    return work.right().isPacked()
        ? PanelBlocking.of(work, kernels, threads)
        : ofUnpacked(work, kernels, threads);
  }

  /** All of a small contraction as one block, for one thread. */
  static Blocking whole(Contraction work, MicroKernels kernels, long bandRows) {
    TileShape tile = kernels.tile(work, 1);
    return new Blocking(
        tile,
        (int) Math.max(1, ceilDiv(bandRows, tile.rows())) * tile.rows(),
        1,
        work.columns().size(),
        1,
        0,
        work.depth().getFirst().size(),
        1,
        false,
        false,
        Fetching.NOTHING);
  }

  /**
   * Narrow blocks, which skip the rows below the diagonal. If the threads can share the depth, each
   * takes all blocks through a slab of it that stays in L2.
   */
  private static Blocking ofSymmetric(Contraction work, MicroKernels kernels, int threads) {
    TileShape tile = kernels.tile(work, 1);
    long side = work.columns().size();
    long depth = work.depthCount();
    long blockColumns = tile.columns() * Math.max(1, side / SYMMETRIC_BLOCKS / tile.columns());
    long splits = Math.min(mostSplits(work, depth), ceilDiv(threads, Axis.count(work.batch())));
    boolean slabs =
        side * MIN_SPLIT_DEPTH * work.elementBytes() <= SLAB_BYTES
            && splits * Axis.count(work.batch()) >= threads;
    long mostDepth =
        Math.min(MAX_DEPTH * Float.BYTES, SLAB_BYTES / (slabs ? side : blockColumns))
            / work.elementBytes();
    long shares = slabs ? splits : 1;
    boolean packsA = packsA(work, tile);
    return new Blocking(
        tile,
        tile.rows() * STRIPS_PER_BAND,
        1,
        blockColumns,
        slabs ? ceilDiv(side, blockColumns) : 1,
        0,
        evenShare(ceilDiv(depth, shares), Math.max(MIN_SPLIT_DEPTH, mostDepth)),
        shares,
        packsA,
        true,
        new Fetching(false, Fetching.NEAR_STEPS, 0, 0));
  }

  private static Blocking ofUnpacked(Contraction work, MicroKernels kernels, int threads) {
    int bytes = work.elementBytes();
    long columns = work.columns().size();
    boolean rowMajor = work.right().hasAdjacentColumns();
    boolean manyRows = work.rowCount() >= MIN_ROWS_FOR_PACKING && !work.isDepthwise();
    TileShape tile = kernels.tile(work, 1);
    long panels = ceilDiv(columns, tile.columns());
    boolean packsA = packsA(work, tile);
    int bandRows = bandRows(work, tile, packsA);
    boolean streams =
        rowMajor
            && work.rowCount() <= MAX_STREAMING_ROWS
            && columns * bytes >= 1024
            && work.depth().size() == 1;
    boolean packsB =
        !rowMajor
            || (work.right().isNarrow() && work.rowCount() > kernels.mostRowsOnNarrow())
            || (manyRows
                && (work.right().isNarrow()
                    || work.depth().getLast().b() > (long) tile.columns() * bytes));

    long outerDepth = work.depth().getFirst().size();
    long innerDepth = work.depthCount() / outerDepth;
    long depthStep =
        streams
            ? Math.min(STREAMS, outerDepth)
            : evenShare(outerDepth, Math.max(1, MAX_DEPTH * Float.BYTES / bytes / innerDepth));
    long blockBytes =
        streams
            ? STREAMING_BLOCK_BYTES * depthStep
            : kernels.hasLargeCache() ? 400 << 10 : 200 << 10;
    long blockPanels =
        evenShare(
            panels, Math.max(1, blockBytes / (depthStep * innerDepth * tile.columns() * bytes)));

    Division division =
        new Division(
            Axis.count(work.batch()),
            panels,
            blockPanels,
            ceilDiv(work.rowCount(), MAX_BLOCK_ROWS));
    long bands = bands(work, bandRows);
    long wanted = wantedUnits(work, kernels, threads, 2);
    long worthwhileRowBlocks = Math.clamp(work.rowCount() / ROWS_WORTH_A_BLOCK, 1, bands);
    long mostSplits = mostSplits(work, outerDepth);
    // Rows come first, because the kernels around this one divide theirs among threads the same
    // way.
    division.rowBlocks =
        Math.max(
            division.rowBlocks,
            Math.min(worthwhileRowBlocks, Math.min(wanted, threads) / Axis.count(work.batch())));
    division.divideDepth(streams ? wanted : 1, mostSplits);
    division.divideColumns(wanted, 2);
    division.divideRows(wanted, worthwhileRowBlocks);
    division.divideColumns(Math.min(wanted, threads), 1);
    division.divideDepth(Math.min(wanted, threads), mostSplits);
    division.divideRows(Math.min(wanted, threads), bands);

    depthStep = Math.min(depthStep, ceilDiv(outerDepth, division.depthSplits));
    return new Blocking(
        tile,
        bandRows,
        Math.min(division.rowBlocks, bands),
        Math.min(columns, division.unitPanels * tile.columns()),
        1,
        0,
        depthStep,
        Math.min(division.depthSplits, ceilDiv(outerDepth, depthStep)),
        packsA,
        packsB,
        new Fetching(division.unitPanels == 1, Fetching.NEAR_STEPS, 0, 0));
  }

  /** The time on one core: two vector multiplications a cycle, and B's way from memory. */
  static double nanos(Contraction work, MicroKernels kernels) {
    double vectors = work.multiplications() * work.elementBytes() / kernels.vectorBytes();
    return vectors / 4 + (double) Axis.count(work.batch()) * (double) work.rightBytes() / 30;
  }

  static boolean packsA(Contraction work, TileShape tile) {
    return work.rows().a() == work.elementBytes()
        && work.depth().size() == 1
        && work.depth().getFirst().a() > 256
        && work.columns().size() > tile.columns()
        && work.rows().size() > 1;
  }

  static int bandRows(Contraction work, TileShape tile, boolean packsA) {
    long rows = work.rows().size();
    return tile.rows()
        * (packsA && rows >= 384
            ? 2 * STRIPS_PER_BAND
            : rows >= ROWS_WORTH_A_BLOCK || !work.runs().isEmpty() ? STRIPS_PER_BAND : 1);
  }

  static long bands(Contraction work, int bandRows) {
    return Axis.count(work.runs()) * ceilDiv(work.rows().size(), bandRows);
  }

  static long wantedUnits(Contraction work, MicroKernels kernels, int threads, int perThread) {
    return threads == 1
        ? 1
        : Math.clamp((long) (nanos(work, kernels) / MIN_UNIT_NANOS), 1, perThread * threads);
  }

  static long mostSplits(Contraction work, long steps) {
    return work.hasDenseResult()
            && !work.right().hasWords()
            && work.resultElements() <= MAX_SPLIT_ELEMENTS
        ? Math.clamp(work.depthCount() / MIN_SPLIT_DEPTH, 1, steps)
        : 1;
  }

  /** The depth axes within a block that takes so many steps. */
  List<Axis> depthOfBlock(Contraction work, long steps) {
    List<Axis> depth = new ArrayList<>(work.depth().subList(depthAxis, work.depth().size()));
    depth.set(0, depth.getFirst().withSize(steps));
    return depth;
  }
}
