package dev.millrace.backend.cpu.gemm.portable;

import static dev.millrace.backend.cpu.gemm.EvenParts.evenShare;
import static java.lang.Math.ceilDiv;

import dev.millrace.backend.cpu.gemm.Contraction;
import dev.millrace.backend.cpu.gemm.MicroKernels;
import dev.millrace.backend.cpu.gemm.PackShape;
import dev.millrace.backend.cpu.gemm.TileShape;
import dev.millrace.backend.cpu.task.Scratch;
import dev.millrace.backend.cpu.vector.VectorApi;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.device.host.RawMemory;
import java.util.ArrayList;
import java.util.List;

/** Micro-kernels that are ordinary code, and take all sizes and strides as they run. */
public abstract sealed class PortableMicroKernels implements MicroKernels
    permits ArrayMicroKernels, VectorMicroKernels {
  /** Copies or widens some columns of consecutive rows, which are one group if they are scaled. */
  @FunctionalInterface
  interface RowCopy {
    /** The source starts with any header. */
    void copy(long from, long to, Scratch scratch);
  }

  private record Part(RowCopy rows, long from, long to) {}

  /** So many steps of each column are one cache line of f32. */
  private static final int TRANSPOSED_STEPS = 16;

  /** For any JVM. */
  public static PortableMicroKernels onArrays() {
    return new ArrayMicroKernels();
  }

  /** Only where {@link VectorApi#isPresent}. */
  public static PortableMicroKernels onVectors() {
    return new VectorMicroKernels();
  }

  /** The vectors across the widest tile, and so across the widest panel. */
  public abstract int tileVectors();

  abstract int tileRows();

  /** The columns start at a panel, if the source has panels, and fit one tile. */
  abstract RowCopy rowCopy(PackShape shape, long rows, int columns);

  @Override
  public final boolean hasLargeCache() {
    return vectorBytes() >= 64;
  }

  @Override
  public final boolean supports(Contraction work) {
    return !work.right().hasWords();
  }

  @Override
  public final TileShape tile(Contraction work, int threads) {
    int lanes = vectorBytes() / work.elementBytes();
    return new TileShape(
        (int) Math.min(tileRows(), work.rows().size()),
        work.right().isPacked()
            ? work.right().layout().panelColumns()
            : lanes * (int) evenShare(ceilDiv(work.columns().size(), lanes), tileVectors()));
  }

  @Override
  public final Pack pack(PackShape shape) {
    return shape.source().hasAdjacentColumns()
        ? byRows(shape)
        : (source, panels, _) -> transpose(shape, source, panels);
  }

  private Pack byRows(PackShape shape) {
    RightFactor layout = shape.source().layout();
    // An unpacked source is read nearly in the order of memory.
    long group =
        layout.isScaled()
            ? layout.groupRows()
            : layout.isPacked() ? shape.depth() : TRANSPOSED_STEPS;
    long groups = ceilDiv(shape.depth(), group);
    long groupBytes = shape.source().headerBytes() + group * shape.depthStride();
    Part[] last = parts(shape, shape.depth() - (groups - 1) * group);
    Part[] usual = groups == 1 ? last : parts(shape, group);
    return (source, panels, scratch) -> {
      for (long i = 0; i < groups; i++) {
        long target = panels + i * group * shape.rowBytes();
        for (Part part : i < groups - 1 ? usual : last) {
          part.rows().copy(source + i * groupBytes + part.from(), target + part.to(), scratch);
        }
      }
    };
  }

  private Part[] parts(PackShape shape, long rows) {
    List<Part> parts = new ArrayList<>();
    int most = tileVectors() * vectorBytes() / shape.elementBytes();
    for (long column = 0; column < shape.width(); ) {
      long inPanel = column % shape.panelWidth();
      long columns = Math.min(most, Math.min(shape.width() - column, shape.panelWidth() - inPanel));
      parts.add(
          new Part(
              rowCopy(shape, rows, (int) columns),
              shape.source().offset(column),
              column / shape.panelWidth() * shape.panelBytes() + inPanel * shape.elementBytes()));
      column += columns;
    }
    return parts.toArray(Part[]::new);
  }

  private static void transpose(PackShape shape, long source, long panels) {
    int bytes = shape.elementBytes();
    for (long first = 0, panel = panels; first < shape.width(); first += shape.panelWidth()) {
      long columns = Math.min(shape.panelWidth(), shape.width() - first);
      for (long row = 0; row < shape.depth(); row += TRANSPOSED_STEPS) {
        long from = source + first * shape.source().step() + row * shape.depthStride();
        long to = panel + row * shape.rowBytes();
        for (long rows = Math.min(TRANSPOSED_STEPS, shape.depth() - row); rows > 0; rows--) {
          RawMemory.copyStrided(from, shape.source().step(), to, bytes, (int) columns, bytes);
          from += shape.depthStride();
          to += shape.rowBytes();
        }
      }
      panel += shape.panelBytes();
    }
  }
}
