package dev.millrace.backend.cpu.gemm.machine;

import static dev.millrace.backend.cpu.gemm.EvenParts.evenShare;
import static java.lang.Math.ceilDiv;

import dev.millrace.backend.cpu.gemm.Axis;
import dev.millrace.backend.cpu.gemm.Contraction;
import dev.millrace.backend.cpu.gemm.TileShape;
import dev.millrace.backend.cpu.x86.Isa;

/** Chooses the tile that makes the most of the vector registers. */
final class RegisterTiles {
  /** What a tile leaves free, for factors and for an epilogue. */
  private static final int SPARE_REGISTERS = 4;

  private static final int MAX_ROWS = 14;

  private static final int MAX_STREAMS = 4;
  private static final int L1_WAY_BYTES = 4096;

  /** Within this, the panels of a tile are in reach of an instruction's displacement. */
  private static final long MAX_PANEL_BYTES = 1 << 26;

  private RegisterTiles() {}

  static TileShape of(Contraction work, Isa isa, int threads) {
    int lanes = isa.vectorBytes() / work.elementBytes();
    int vectors = vectors(work, isa, lanes, threads);
    if (work.isDepthwise()) {
      // The weights of a line of the window stay in registers too, unless they are many.
      long taps = work.depth().getLast().size();
      int held = taps < isa.vectorRegisters() / 2 ? (int) taps : 0;
      int free = isa.vectorRegisters() - Math.max(SPARE_REGISTERS, held + 1);
      return new TileShape(
          (int) evenShare(work.rows().size(), Math.min(MAX_ROWS, free / vectors)), vectors * lanes);
    }
    int sums = isa.vectorRegisters() - SPARE_REGISTERS;
    // Rows that fall into one set of L1 must not outnumber its ways.
    int most = Math.min(sums / vectors, work.rows().a() % (L1_WAY_BYTES / 2) == 0 ? 8 : MAX_ROWS);
    long rows = work.rows().size();
    int roomy = Math.min(most, (isa.vectorRegisters() - 1 - vectors) / vectors);
    // A tile without a register for each vector of B loads more, but beats two of half its height.
    boolean crowds = isa == Isa.AVX512 && rows == most && !work.right().hasWords();
    boolean holdsRows = rows <= most && rows < SPARE_REGISTERS;
    return new TileShape(
        (int) evenShare(rows, crowds || holdsRows ? most : roomy), vectors * lanes);
  }

  private static int vectors(Contraction work, Isa isa, int lanes, int threads) {
    long all = ceilDiv(work.columns().size(), lanes);
    long rows = work.rows().size();
    int usual = isa.vectorRegisters() / 8;
    if (work.isDepthwise()) {
      // Neighbouring pixels share what they load, so the tile is as tall as the line allows.
      return (int) evenShare(all, rows > MAX_ROWS / 2 ? usual / 2 : usual);
    }
    if (!work.right().isPacked()) {
      long fitting =
          Math.min(
              (isa.vectorRegisters() - 2) / (rows + 1),
              (isa.vectorRegisters() - SPARE_REGISTERS) / rows);
      return (int) evenShare(all, Math.clamp(fitting, usual, 8));
    }
    // Few rows take several panels at once: more sums in flight, and more streams from memory.
    int panel = work.right().layout().panelColumns() / lanes;
    long fitting =
        rows < SPARE_REGISTERS && work.runs().isEmpty() && work.right().step() < MAX_PANEL_BYTES
            ? (isa.vectorRegisters() - SPARE_REGISTERS) / rows / panel
            : 1;
    long panels = ceilDiv(all, panel);
    long streams = Math.clamp(fitting, 1, MAX_STREAMS);
    long shared = Axis.count(work.batch()) == 1 ? threads : 1;
    while (streams > 1 && !dividesEvenly(panels, streams, shared)) {
      streams--;
    }
    return panel * (int) streams;
  }

  /** Whether the thread with the most tiles has little more than its share of the panels. */
  private static boolean dividesEvenly(long panels, long perTile, long threads) {
    long most = ceilDiv(ceilDiv(panels, perTile), threads) * perTile;
    return 10 * most <= 11 * ceilDiv(panels, threads);
  }
}
