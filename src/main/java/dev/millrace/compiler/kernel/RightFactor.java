package dev.millrace.compiler.kernel;

import dev.millrace.tensor.ElementType;

/**
 * How the right matrix of a product lies in memory.
 *
 * <p>A packed one is {@code [panels, depth, panelColumns]}, with zeros past its last column, so a
 * kernel reads it in the order of memory. That does not depend on how many rows it will meet. In a
 * packed 4-bit type, the low halves of a row's bytes hold the first half of its columns.
 *
 * <p>If it is scaled, each group of a panel's rows follows a header: a row of f32 scales, and then
 * perhaps one of zero points. An element is its integer, less the zero point, times the scale.
 *
 * @param type the product's input type, or a narrower one that widens to it exactly
 * @param panelColumns 0 if it is not packed
 * @param groupRows 0 if it is not scaled; else it divides the depth
 */
public record RightFactor(
    ElementType type, int panelColumns, int groupRows, boolean hasZeroPoints) {
  public static final int MAX_GROUP_ROWS = 128;

  public static RightFactor plain(ElementType type) {
    return packed(type, 0);
  }

  public static RightFactor packed(ElementType type, int panelColumns) {
    return new RightFactor(type, panelColumns, 0, false);
  }

  public RightFactor scaled(int rows, boolean zeroPoints) {
    return new RightFactor(type, panelColumns, rows, zeroPoints);
  }

  public boolean isPacked() {
    return panelColumns > 0;
  }

  public boolean isScaled() {
    return groupRows > 0;
  }

  public boolean hasNibbles() {
    return isPacked() && type.bits() == Byte.SIZE / 2;
  }

  public long bytes(long elements) {
    return hasNibbles() ? elements / 2 : elements * type.bytes();
  }

  public long panels(long columns) {
    return Math.ceilDiv(columns, panelColumns);
  }

  /** The size of a group's header, in rows of a panel. */
  public int headerRows() {
    return isScaled() ? (hasZeroPoints ? 2 : 1) * Float.SIZE / type.bits() : 0;
  }

  /** The size of a panel in elements, headers included. */
  public long panelElements(long depth) {
    return (depth + (isScaled() ? depth / groupRows * headerRows() : 0)) * panelColumns;
  }

  public long packedElements(long depth, long columns) {
    return panels(columns) * panelElements(depth);
  }

  @Override
  public String toString() {
    return type
        + (isPacked() ? " in panels of " + panelColumns : "")
        + (isScaled() ? ", scaled in groups of " + groupRows : "");
  }
}
