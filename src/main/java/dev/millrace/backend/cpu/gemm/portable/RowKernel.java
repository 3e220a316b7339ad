package dev.millrace.backend.cpu.gemm.portable;

/** A tile of one row, which reads a B of any type, and can so widen it for other tiles too. */
interface RowKernel extends TileKernel {
  /** Writes the tile's columns of consecutive rows of B, all of one group, in the type of C. */
  void widen(long from, long fromRow, long header, long to, long toRow, long rows);
}
