package dev.millrace.backend.cpu.gemm;

import static dev.millrace.backend.cpu.gemm.EvenParts.evenShare;
import static java.lang.Math.ceilDiv;

import dev.millrace.compiler.kernel.RightFactor;

/**
 * The blocking of a contraction whose B is packed, and is likely to come from memory. Each block of
 * B is contiguous. One strip streams it as it goes; several share the work of prefetching the next.
 */
final class PanelBlocking {
  private static final int MAX_STREAMED_DEPTH = 4096;
  private static final int MAX_DEPTH = 768;

  /** Nothing hides the wait for a thread's first block, so few strips take smaller ones. */
  private static final int MIN_DEPTH = RightFactor.MAX_GROUP_ROWS;

  private static final int MAX_UNCUT_DEPTH = 256;
  private static final int DEPTH_PER_STRIP = 32;

  /** What a unit reads of A for each block, and what it keeps of C, should fit L2 beside B. */
  private static final int SLAB_BYTES = 400 << 10;

  /** With so many rows for each thread, reading all of B is hidden by the multiplications. */
  private static final int ROWS_THAT_HIDE_B = 90;

  private static final int CACHED_BYTES = 128 << 10;
  private static final int UNITS_PER_THREAD = 4;

  /** From here, widening a block once beats doing it in registers for each strip. */
  private static final int MIN_ROWS_FOR_WIDENING = 24;

  private static final int STREAMED_BYTES_AHEAD = 2048;
  private static final int MAX_STRIPS_THAT_WAIT = 4;

  /** Taking over a shorter unit costs a thread more, in moving its part of B, than it saves. */
  private static final int MIN_BALANCING_NANOS = 15000;

  private PanelBlocking() {}

  static Blocking of(Contraction work, MicroKernels kernels, int threads) {
    long rows = work.rowCount();
    boolean widens =
        work.right().isNarrow()
            && (rows >= MIN_ROWS_FOR_WIDENING || rows > kernels.mostRowsOnNarrow());
    TileShape tile = kernels.tile(work, threads);
    boolean packsA = Blocking.packsA(work, tile);
    long tiles = ceilDiv(work.columns().size(), tile.columns());
    // Where the threads can divide the columns, a few strips make one band.
    int bandRows =
        Math.max(
            Blocking.bandRows(work, tile, packsA),
            tiles >= 2L * threads ? Blocking.STRIPS_PER_BAND * tile.rows() : 0);
    long bands = Blocking.bands(work, bandRows);
    long strips = Axis.count(work.runs()) * ceilDiv(work.rows().size(), tile.rows());

    int cacheShare = kernels.hasLargeCache() ? 1 : 2;
    long mostDepth =
        strips == 1 && !widens
            ? MAX_STREAMED_DEPTH
            : Math.clamp(
                strips * DEPTH_PER_STRIP,
                work.depthCount() <= MAX_UNCUT_DEPTH ? MAX_UNCUT_DEPTH : MIN_DEPTH,
                MAX_DEPTH / cacheShare);
    int depthAxis = work.depth().size() - 1;
    long innerDepth = 1;
    while (depthAxis > 0 && innerDepth * work.depth().get(depthAxis).size() <= mostDepth) {
      innerDepth *= work.depth().get(depthAxis--).size();
    }
    long steps = work.depth().get(depthAxis).size();
    long depthStep = evenShare(steps, mostDepth / innerDepth);
    long blockDepth = depthStep * innerDepth;

    long slab = SLAB_BYTES / cacheShare;
    long rowBlocks = Math.min(bands, ceilDiv(rows * blockDepth * Float.BYTES, slab));
    long tileOfC = ceilDiv(rows, rowBlocks) * tile.columns() * Float.BYTES;
    long mostTiles = blockDepth == work.depthCount() ? tiles : Math.max(1, slab / tileOfC);
    Division division =
        new Division(Axis.count(work.batch()), tiles, evenShare(tiles, mostTiles), rowBlocks);
    int perThread =
        (int)
            Math.clamp(
                Blocking.nanos(work, kernels) / threads / MIN_BALANCING_NANOS, 1, UNITS_PER_THREAD);
    long wanted = Blocking.wantedUnits(work, kernels, threads, perThread);
    long busy = Math.min(wanted, threads);
    // Rows come first, because the kernels around this one divide theirs among threads that way.
    if (Axis.count(work.batch()) < busy
        && (rows >= ROWS_THAT_HIDE_B * busy || work.rightBytes() <= CACHED_BYTES)) {
      division.rowBlocks = Math.min(bands, ceilDiv(rowBlocks, busy) * busy);
    }
    if (work.rightBytes() <= CACHED_BYTES) {
      division.divideRows(wanted, bands);
    }
    division.divideColumns(wanted, 1);
    division.divideRows(wanted, Math.clamp(rows / ROWS_THAT_HIDE_B, 1, bands));
    if (division.units() < UNITS_PER_THREAD * busy && division.units() % busy != 0) {
      division.divideRows(division.units() * busy, bands);
    }
    division.divideDepth(busy, depthAxis == 0 ? Blocking.mostSplits(work, steps) : 1);
    depthStep = Math.min(depthStep, ceilDiv(steps, division.depthSplits));

    // A block that has all of the depth runs on into the next panels.
    long blockTiles =
        depthStep * innerDepth < work.depthCount()
            ? 1
            : largestDivisor(
                division.unitPanels, strips == 1 && !widens ? tiles : mostDepth / blockDepth);
    boolean oneBlock =
        blockTiles == tiles && Axis.count(work.batch()) == 1 && blockDepth == work.depthCount();
    long stripsPerBlock = strips / division.rowBlocks;
    RightFactor layout = work.right().layout();
    long blockRows = depthStep * innerDepth;
    long tileBytes = layout.bytes(layout.packedElements(blockRows, tile.columns()));
    // The processor follows a panel by itself, unless that is only just arriving from memory.
    long stepsOfB =
        strips == 1
            ? STREAMED_BYTES_AHEAD / layout.bytes(layout.panelColumns())
            : stripsPerBlock <= MAX_STRIPS_THAT_WAIT ? Fetching.NEAR_STEPS : 0;
    return new Blocking(
        tile,
        bandRows,
        division.rowBlocks,
        Math.min(work.columns().size(), blockTiles * tile.columns()),
        division.unitPanels / blockTiles,
        depthAxis,
        depthStep,
        Math.min(division.depthSplits, ceilDiv(steps, depthStep)),
        packsA,
        widens,
        new Fetching(
            tiles == 1 && strips > 1,
            stepsOfB,
            strips == 1 || oneBlock
                ? 0
                : (double) tileBytes / (double) (blockRows * stripsPerBlock),
            tileBytes * blockTiles));
  }

  private static long largestDivisor(long number, long most) {
    long divisor = Math.clamp(most, 1, number);
    while (number % divisor != 0) {
      divisor--;
    }
    return divisor;
  }
}
