package dev.millrace.compiler.plan;

import dev.millrace.tensor.ElementType;
import java.util.Optional;
import java.util.Set;

/**
 * What the compiler needs to know of a back end.
 *
 * @param gemmTypes the input types of {@code Gemm} and {@code Convolution}; includes f32. The
 *     output has the same type, or f32 for a narrower one.
 * @param leastGemmWork products with fewer multiplications than this become loops, which fuse
 * @param rowBytes the most temporary bytes that one row of a {@code RowGroup} may have
 * @param leastRows large loops are grouped only into at least this many rows
 * @param leastParts the fewest parts of a {@code Pipeline}, about twice the threads; 0 for none
 * @param tiles present if the back end has product kernels of its own. Only then does it get packed
 *     or narrow right factors, depthwise convolutions, epilogues, chains and Winograd.
 * @param joinsSteps whether a loop of small steps becomes one function, unless one is a product
 */
public record Target(
    Set<ElementType> gemmTypes,
    long leastGemmWork,
    long rowBytes,
    long leastRows,
    long leastParts,
    Optional<Tiles> tiles,
    boolean joinsSteps) {

  /**
   * The registers in which a product is summed.
   *
   * @param lanes the f32 values in a vector
   * @param panelVectors the vectors across the widest panel of a packed matrix
   * @param multipliesBytes whether it has products of words of four bytes
   */
  public record Tiles(int lanes, int panelVectors, boolean multipliesBytes) {}

  /** A target without pipelines, whose products go to a library. */
  public Target(Set<ElementType> gemmTypes, long leastGemmWork, long rowBytes, long leastRows) {
    this(gemmTypes, leastGemmWork, rowBytes, leastRows, 0, Optional.empty(), false);
  }
}
