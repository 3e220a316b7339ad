package dev.millrace.backend.cpu.gemm;

import static java.lang.Math.ceilDiv;

import dev.millrace.backend.cpu.x86.Isa;

/**
 * How a contraction is cut up for registers, caches and threads.
 *
 * <p>A tile of C stays in registers while it runs down the depth. A strip is a row of tiles, whose
 * rows of A stay in L1, and a band is a few strips. A block of B stays in L2 while bands pass it.
 *
 * @param depthStep how many steps of the outermost depth axis a block takes
 * @param depthSplits how many threads may share the depth, each with a C of its own
 */
record Blocking(
    int tileRows,
    int tileColumns,
    int bandRows,
    long rowBlocks,
    long blockColumns,
    long depthStep,
    long depthSplits,
    boolean packsA,
    boolean packsB) {
  private static final int MAX_DEPTH = 768;
  private static final int MAX_BLOCK_ROWS = 2048;

  /** With fewer rows to pass it, a block of B does not repay its packing. */
  private static final int MIN_ROWS_FOR_PACKING = 64;

  private static final int ROWS_WORTH_A_BLOCK = 96;
  private static final int MIN_SPLIT_DEPTH = 128;
  private static final int MAX_SPLIT_ELEMENTS = 1 << 20;

  /** So few rows make B's bandwidth the limit, and B is then read in the order of memory. */
  private static final int MAX_STREAMING_ROWS = 3;

  private static final int STREAMS = 8;
  private static final int STREAMING_BLOCK_BYTES = 8 << 10;
  private static final double MIN_UNIT_NANOS = 4000;
  private static final int L1_WAY_BYTES = 4096;

  static Blocking of(Contraction work, Isa isa, int threads) {
    int bytes = work.elementBytes();
    int lanes = isa.vectorBytes() / bytes;
    long rows = work.rows().size();
    long columns = work.columns().size();
    int tileVectors =
        (int)
            evenShare(
                ceilDiv(columns, lanes),
                Math.clamp((isa.vectorRegisters() - 2) / (rows + 1), isa.vectorRegisters() / 8, 8));
    int tileColumns = tileVectors * lanes;
    long panels = ceilDiv(columns, tileColumns);
    boolean packsA =
        work.rows().a() == bytes
            && work.depth().size() == 1
            && work.depth().getFirst().a() > 256
            && panels > 1
            && rows > 1;
    // Rows that fall into one set of L1 must not outnumber its ways.
    int mostRows =
        Math.min(
            (isa.vectorRegisters() - 2 - tileVectors) / tileVectors,
            work.rows().a() % (L1_WAY_BYTES / 2) == 0 ? 8 : 12);
    int tileRows = (int) evenShare(rows, mostRows);
    int bandRows =
        tileRows * (packsA && rows >= 384 ? 8 : rows >= 96 || !work.runs().isEmpty() ? 4 : 1);

    boolean rowMajor = work.columns().b() == bytes || columns == 1;
    boolean streams =
        rowMajor
            && work.rowCount() <= MAX_STREAMING_ROWS
            && columns * bytes >= 1024
            && work.depth().size() == 1;
    boolean packsB =
        !rowMajor
            || (work.rowCount() >= MIN_ROWS_FOR_PACKING
                && work.depth().getLast().b() > (long) tileColumns * bytes);
    long outerDepth = work.depth().getFirst().size();
    long innerDepth = work.depthCount() / outerDepth;
    long depthStep =
        streams
            ? Math.min(STREAMS, outerDepth)
            : evenShare(outerDepth, Math.max(1, MAX_DEPTH * Float.BYTES / bytes / innerDepth));
    long blockBytes =
        streams ? STREAMING_BLOCK_BYTES * depthStep : isa == Isa.AVX512 ? 400 << 10 : 200 << 10;
    long blockPanels =
        evenShare(panels, Math.max(1, blockBytes / (depthStep * innerDepth * tileColumns * bytes)));

    Division division =
        new Division(
            Axis.count(work.batch()),
            panels,
            blockPanels,
            ceilDiv(work.rowCount(), MAX_BLOCK_ROWS));
    long bands = Axis.count(work.runs()) * ceilDiv(rows, bandRows);
    long wanted =
        threads == 1 ? 1 : Math.clamp((long) (nanos(work, isa) / MIN_UNIT_NANOS), 1, 2 * threads);
    long worthwhileRowBlocks = Math.clamp(work.rowCount() / ROWS_WORTH_A_BLOCK, 1, bands);
    long mostSplits =
        work.hasDenseResult() && work.resultElements() <= MAX_SPLIT_ELEMENTS
            ? Math.clamp(work.depthCount() / MIN_SPLIT_DEPTH, 1, outerDepth)
            : 1;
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
        tileRows,
        tileColumns,
        bandRows,
        Math.min(division.rowBlocks, bands),
        Math.min(columns, division.blockPanels * tileColumns),
        depthStep,
        Math.min(division.depthSplits, ceilDiv(outerDepth, depthStep)),
        packsA,
        packsB);
  }

  /** The time on one core: two vector multiplications a cycle, and B's way from memory. */
  static double nanos(Contraction work, Isa isa) {
    double vectors = work.multiplications() * work.elementBytes() / isa.vectorBytes();
    return vectors / 4
        + work.multiplications() / (double) work.rowCount() * work.elementBytes() / 30;
  }

  /** The size of each part when a whole is cut into as few equal parts of at most {@code most}. */
  private static long evenShare(long whole, long most) {
    return ceilDiv(whole, ceilDiv(whole, most));
  }

  /** Units of work, which each method adds to until there are enough or it reaches its limit. */
  private static final class Division {
    private final long batches;
    private final long panels;
    long blockPanels;
    long rowBlocks;
    long depthSplits = 1;

    Division(long batches, long panels, long blockPanels, long rowBlocks) {
      this.batches = batches;
      this.panels = panels;
      this.blockPanels = blockPanels;
      this.rowBlocks = rowBlocks;
    }

    void divideRows(long wanted, long most) {
      rowBlocks = Math.max(rowBlocks, Math.min(most, ceilDiv(wanted, units() / rowBlocks)));
    }

    void divideColumns(long wanted, long leastPanels) {
      while (!isEnough(wanted)
          && blockPanels > 1
          && evenShare(panels, blockPanels - 1) >= leastPanels) {
        blockPanels = evenShare(panels, blockPanels - 1);
      }
    }

    void divideDepth(long wanted, long most) {
      depthSplits = Math.max(depthSplits, Math.min(most, ceilDiv(wanted, units() / depthSplits)));
    }

    private boolean isEnough(long wanted) {
      return units() >= wanted;
    }

    private long units() {
      return batches * depthSplits * rowBlocks * ceilDiv(panels, blockPanels);
    }
  }
}
