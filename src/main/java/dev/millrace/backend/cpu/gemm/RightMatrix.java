package dev.millrace.backend.cpu.gemm;

import dev.millrace.compiler.kernel.RightFactor;

/**
 * Where the columns of a row of B are.
 *
 * @param step the distance to the next panel if B is packed, and else to the next column
 */
public record RightMatrix(RightFactor layout, long step) {
  /** A matrix of so many rows, with {@code columnStride} elements between columns if unpacked. */
  public static RightMatrix of(RightFactor layout, long depth, long columnStride) {
    return new RightMatrix(
        layout, layout.bytes(layout.isPacked() ? layout.panelElements(depth) : columnStride));
  }

  public boolean isPacked() {
    return layout.isPacked();
  }

  public boolean isNarrow() {
    return layout.type().bits() < Float.SIZE;
  }

  /** Whether its elements are words of four bytes. */
  public boolean hasWords() {
    return layout.type().isInteger() && !isNarrow();
  }

  public long headerBytes() {
    return layout.bytes((long) layout.headerRows() * layout.panelColumns());
  }

  public boolean hasAdjacentColumns() {
    return isPacked() || step == layout.type().bytes();
  }

  /** The byte that holds a column, from the start of its row. */
  public long offset(long column) {
    if (!isPacked()) {
      return column * step;
    }
    int width = layout.panelColumns();
    return column / width * step
        + (layout.hasNibbles() ? column % (width / 2) : layout.bytes(column % width));
  }

  /** Where a column's scale is, from the header of its group. */
  public long scale(long column) {
    return column / layout.panelColumns() * step + column % layout.panelColumns() * Float.BYTES;
  }

  public long zeroPoint(long column) {
    return scale(column) + (long) layout.panelColumns() * Float.BYTES;
  }

  public boolean isHighNibble(long column) {
    return column % layout.panelColumns() >= layout.panelColumns() / 2;
  }
}
