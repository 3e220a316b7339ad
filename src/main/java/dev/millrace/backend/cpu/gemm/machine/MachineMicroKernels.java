package dev.millrace.backend.cpu.gemm.machine;

import static dev.millrace.backend.cpu.gemm.EvenParts.evenShare;

import dev.millrace.backend.cpu.gemm.BandShape;
import dev.millrace.backend.cpu.gemm.Contraction;
import dev.millrace.backend.cpu.gemm.MicroKernels;
import dev.millrace.backend.cpu.gemm.PackShape;
import dev.millrace.backend.cpu.gemm.StripFrame;
import dev.millrace.backend.cpu.gemm.TileShape;
import dev.millrace.backend.cpu.gemm.TransformShape;
import dev.millrace.backend.cpu.x86.CodeUnit;
import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.backend.cpu.x86.NativeFunction;
import dev.millrace.compiler.kernel.Loop;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Generates each micro-kernel into a program's code. */
public record MachineMicroKernels(CodeUnit unit) implements MicroKernels {
  /** Thirty-two such strides still fit an instruction's 32-bit displacement. */
  private static final long MAX_STRIDE_BYTES = 1 << 26;

  private record InRegisters(MachineMicroKernels kernels, RegisterEpilogue steps)
      implements TileEpilogue {
    @Override
    public List<Input> inputs() {
      return steps.inputs();
    }

    @Override
    public Band after(BandShape band) {
      return kernels.strips(band, steps);
    }
  }

  @Override
  public int vectorBytes() {
    return unit.isa().vectorBytes();
  }

  @Override
  public boolean hasLargeCache() {
    return unit.isa() == Isa.AVX512;
  }

  @Override
  public boolean supports(Contraction work) {
    return work.longestInnerStride() < MAX_STRIDE_BYTES && work.depthCount() <= Integer.MAX_VALUE;
  }

  @Override
  public long mostRowsOnNarrow() {
    return Long.MAX_VALUE;
  }

  @Override
  public TileShape tile(Contraction work, int threads) {
    return RegisterTiles.of(work, unit.isa(), threads);
  }

  @Override
  public Band band(BandShape shape) {
    return strips(shape, null);
  }

  @Override
  public Optional<TileEpilogue> inTiles(Loop epilogue, long columns) {
    return Optional.ofNullable(RegisterEpilogue.of(epilogue))
        .map(steps -> new InRegisters(this, steps));
  }

  @Override
  public Pack pack(PackShape shape) {
    NativeFunction function = PackCode.function(unit, shape);
    return (source, panels, _) -> function.call(source, panels, 0, 0);
  }

  @Override
  public Transform transform(TransformShape shape) {
    NativeFunction function = TransformCode.function(unit, shape);
    return (pixels, firstPoint, check, _) -> function.call(pixels, firstPoint, check, 0);
  }

  /** Equal strips, then perhaps a lower one. */
  private Band strips(BandShape band, @Nullable RegisterEpilogue epilogue) {
    long rows = band.work().rows().size();
    long stripRows = evenShare(rows, band.tile().rows());
    long strips = rows / stripRows;
    NativeFunction whole = strip(band, stripRows, epilogue);
    NativeFunction rest = rows % stripRows > 0 ? strip(band, rows % stripRows, epilogue) : null;
    long restOfA = strips * stripRows * band.work().rows().a();
    long restOfC = strips * stripRows * band.work().rows().c();
    return (a, b, c, frame, _) -> {
      StripFrame.set(frame, StripFrame.STRIPS, strips);
      whole.call(a, b, c, frame);
      if (rest != null) {
        StripFrame.set(frame, StripFrame.STRIPS, 1);
        rest.call(a + restOfA, b, c + restOfC, frame);
      }
    };
  }

  private NativeFunction strip(BandShape band, long rows, @Nullable RegisterEpilogue epilogue) {
    Contraction work = band.work();
    return StripCode.function(
        unit,
        new StripCode.Shape(
            work.part(rows, work.columns().size(), work.depth(), work.right()),
            band.tile().columns(),
            band.fetching(),
            epilogue));
  }
}
