package dev.millrace.backend.cpu.gemm;

import dev.millrace.backend.cpu.task.Scratch;
import dev.millrace.compiler.kernel.Loop;
import java.util.List;
import java.util.Optional;

/**
 * The innermost code of products and convolutions, which works on addresses. All that surrounds it,
 * from blocks and threads to Winograd's method, is the same on every machine.
 */
public interface MicroKernels {
  /** Computes a band of C, or adds to it, as its {@link StripFrame} says. */
  @FunctionalInterface
  interface Band {
    void multiply(long a, long b, long c, long frame, Scratch scratch);
  }

  /** Copies a matrix into panels. */
  @FunctionalInterface
  interface Pack {
    void copy(long source, long panels, Scratch scratch);
  }

  /** Transforms one tile. */
  @FunctionalInterface
  interface Transform {
    /**
     * Takes one tile between its pixels and its points.
     *
     * @param pixels a table of their addresses
     * @param check on the way back, 64 bytes of floats that stay 0 while all results are finite
     */
    void apply(long pixels, long firstPoint, long check, Scratch scratch);
  }

  /** An epilogue that a band applies itself, while its sums are in registers or in L1. */
  interface TileEpilogue {
    /** An operand, and which of the result's axes it has. */
    record Input(int operand, long offset, boolean hasRows, boolean hasColumns) {}

    /**
     * What it reads through the frame's words from {@link StripFrame#EPILOGUE} on. The word of a
     * matrix is its distance from C.
     */
    List<Input> inputs();

    Band after(BandShape band);
  }

  int vectorBytes();

  /** Whether a core is likely to have 1 MiB of L2 or more. */
  boolean hasLargeCache();

  boolean supports(Contraction work);

  /** With more rows than this, a narrow B must be widened by a {@link Pack}. */
  long mostRowsOnNarrow();

  TileShape tile(Contraction work, int threads);

  Band band(BandShape shape);

  /**
   * Empty if the epilogue has to be a loop of its own.
   *
   * @param columns those of one contraction, which in a grouped convolution are not all the loop's
   */
  Optional<TileEpilogue> inTiles(Loop epilogue, long columns);

  Pack pack(PackShape shape);

  Transform transform(TransformShape shape);
}
