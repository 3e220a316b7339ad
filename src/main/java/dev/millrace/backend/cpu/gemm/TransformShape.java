package dev.millrace.backend.cpu.gemm;

import dev.millrace.compiler.kernel.Winograd;

/**
 * One of Winograd's tiles, with all its features, on its way to the form in which it is multiplied
 * or back from it.
 *
 * @param pointBytes the distance between the tile's points
 */
public record TransformShape(Winograd winograd, boolean back, long features, long pointBytes) {
  /** The side of the tile before the transform. */
  public int from() {
    return winograd.side();
  }

  public int to() {
    return back ? winograd.outputSide() : winograd.side();
  }

  /** Of the matrix that is applied down the columns and along the rows. */
  public double coefficient(int row, int column) {
    return back ? winograd.output(row, column) : winograd.input(row, column);
  }
}
