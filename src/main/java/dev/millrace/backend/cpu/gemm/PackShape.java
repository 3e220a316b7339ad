package dev.millrace.backend.cpu.gemm;

import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.tensor.ElementType;

/**
 * A matrix to be copied into panels, each {@code [depth, panelWidth]} and row-major. The padding at
 * the edges may hold anything. A narrow source is widened, and its columns are adjacent.
 *
 * @param depthStride in bytes; the size of an element if the source's columns are not adjacent
 */
public record PackShape(
    long depth, long depthStride, long width, RightMatrix source, int panelWidth) {
  ElementType type() {
    return source.isNarrow() ? ElementType.F32 : source.layout().type();
  }

  public int elementBytes() {
    return type().bytes();
  }

  RightMatrix packed() {
    return new RightMatrix(RightFactor.packed(type(), panelWidth), panelBytes());
  }

  public long rowBytes() {
    return (long) panelWidth * elementBytes();
  }

  /** The distance between panels, with room for a transposition to finish its last step. */
  public long panelBytes() {
    return Math.ceilDiv(depth, 4) * 4 * rowBytes();
  }

  long bytes() {
    return Math.ceilDiv(width, panelWidth) * panelBytes();
  }
}
