package dev.millrace.backend.cpu.gemm.portable;

import static java.lang.Math.ceilDiv;

import dev.millrace.backend.cpu.gemm.BandShape;
import dev.millrace.backend.cpu.gemm.Contraction;
import dev.millrace.backend.cpu.gemm.PackShape;
import dev.millrace.backend.cpu.gemm.TransformShape;
import dev.millrace.backend.cpu.vector.KernelTemplate;
import dev.millrace.backend.cpu.vector.Species;
import dev.millrace.backend.cpu.vector.VectorApi;
import dev.millrace.compiler.kernel.Loop;
import java.lang.invoke.MethodHandles;
import java.util.Optional;

/** Micro-kernels on the Vector API. Each warms once, for all programs. */
final class VectorMicroKernels extends PortableMicroKernels {
  /** Each row widens B for itself, which a few repay better than a wide copy. */
  private static final int MOST_ROWS_ON_NARROW = 2;

  private static final KernelTemplate<VectorTile.Form, TileKernel> TILES =
      new KernelTemplate<>(MethodHandles.lookup(), VectorTile.class, TileKernel.class);
  private static final KernelTemplate<VectorDepthwise.Form, TileKernel> DEPTHWISE =
      new KernelTemplate<>(MethodHandles.lookup(), VectorDepthwise.class, TileKernel.class);
  private static final KernelTemplate<VectorRow.Form, TileKernel> ROWS =
      new KernelTemplate<>(MethodHandles.lookup(), VectorRow.class, TileKernel.class);

  /** Six rows of sums, a row of B and a factor must fit the registers. */
  private static final int TILE_VECTORS = VectorApi.registers() / 8;

  static TileKernel tileKernel(Contraction work, int rows, long rowBytes) {
    int vectors = (int) ceilDiv(rowBytes, Species.BYTES);
    if (work.isDepthwise()) {
      return DEPTHWISE.of(new VectorDepthwise.Form(work.elementBytes(), vectors));
    }
    return rows == 1
        ? ROWS.of(VectorRow.Form.of(work.right().layout(), vectors, false))
        : TILES.of(new VectorTile.Form(work.elementBytes(), rows + rows % 2, vectors));
  }

  @Override
  public int vectorBytes() {
    return Species.BYTES;
  }

  @Override
  public int tileVectors() {
    return TILE_VECTORS;
  }

  @Override
  int tileRows() {
    return VectorTile.ROWS;
  }

  @Override
  public long mostRowsOnNarrow() {
    return MOST_ROWS_ON_NARROW;
  }

  @Override
  public Band band(BandShape shape) {
    return new VectorBand(shape, null);
  }

  @Override
  public Optional<TileEpilogue> inTiles(Loop epilogue, long columns) {
    return columns % Species.FLOATS.length() == 0 ? EpilogueChain.of(epilogue) : Optional.empty();
  }

  @Override
  RowCopy rowCopy(PackShape shape, long rows, int columns) {
    int vectors = ceilDiv(columns * shape.elementBytes(), Species.BYTES);
    TileKernel kernel = ROWS.of(VectorRow.Form.of(shape.source().layout(), vectors, true));
    DepthWalk walk =
        new DepthWalk(
            new long[1], 0, rows, 0, shape.depthStride(), shape.source().headerBytes(), 0);
    long toRow = shape.rowBytes();
    return (from, to, _) -> kernel.multiply(walk, walk.offsets(), 0, from, 0, 0, to, toRow, 1);
  }

  @Override
  public Transform transform(TransformShape shape) {
    return new VectorTransform(shape);
  }
}
