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
 * @param tiles present if the back end generates its own product kernels. Only then does it get
 *     packed or narrow right factors, epilogues, chains and Winograd.
 */
public record Target(
    Set<ElementType> gemmTypes,
    long leastGemmWork,
    long rowBytes,
    long leastRows,
    long leastParts,
    Optional<Tiles> tiles) {

  /**
   * The registers in which a product is summed.
   *
   * @param lanes the f32 values in a vector
   * @param panelVectors the vectors across the widest panel of a packed matrix
   * @param multipliesBytes whether it has products of words of four bytes
   */
  public record Tiles(int lanes, int panelVectors, boolean multipliesBytes) {}

  /** Whether depthwise convolutions are kernels of their own, as they are wherever parts are. */
  public boolean takesDepthwise(ElementType input) {
    return tiles.isPresent() || (leastParts > 0 && input == ElementType.F32);
  }

  /** A target without pipelines, whose products go to a library. */
  public Target(Set<ElementType> gemmTypes, long leastGemmWork, long rowBytes, long leastRows) {
    this(gemmTypes, leastGemmWork, rowBytes, leastRows, 0, Optional.empty());
  }
}
