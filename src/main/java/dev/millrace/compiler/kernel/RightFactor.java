package dev.millrace.compiler.kernel;

import dev.millrace.tensor.ElementType;

/**
 * How the right matrix of a product lies in memory.
 *
 * <p>A packed one is {@code [panels, depth, panelColumns]}, with zeros past its last column, so a
 * kernel reads it in the order of memory. That does not depend on how many rows it will meet. In a
 * packed 4-bit type, the low halves of a row's bytes hold the first half of its columns.
 *
 * @param type the product's input type, or a narrower one that widens to it exactly
 * @param panelColumns 0 if it is not packed
 */
public record RightFactor(ElementType type, int panelColumns) {
  public static RightFactor plain(ElementType type) {
    return new RightFactor(type, 0);
  }

  public boolean isPacked() {
    return panelColumns > 0;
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

  /** The elements of one packed matrix, zeros included. */
  public long packedElements(long depth, long columns) {
    return panels(columns) * depth * panelColumns;
  }

  @Override
  public String toString() {
    return type + (isPacked() ? " in panels of " + panelColumns : "");
  }
}
