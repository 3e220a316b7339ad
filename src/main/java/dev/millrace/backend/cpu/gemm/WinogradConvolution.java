package dev.millrace.backend.cpu.gemm;

import static dev.millrace.device.host.RawMemory.ALL;
import static java.lang.Math.ceilDiv;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.millrace.backend.cpu.gemm.MicroKernels.Transform;
import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.Phase;
import dev.millrace.backend.cpu.task.Scratch;
import dev.millrace.compiler.kernel.Convolution;
import dev.millrace.compiler.kernel.ConvolutionChain;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.ProductOperation;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.compiler.kernel.Winograd;
import dev.millrace.device.host.RawMemory;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A convolution by Winograd's method, on bands of rows of tiles: the input is transformed, there is
 * a matrix product for each point of a tile, and the products are transformed back.
 *
 * <p>The transforms would spread an infinity over its tile as NaN, and may overflow where the sum
 * does not. So a row of tiles with any result that is not finite is computed again, directly.
 */
final class WinogradConvolution {
  /** A transformed kernel up to this size stays in L2 from band to band. */
  private static final long CACHED_KERNEL_BYTES = 640 << 10;

  private static final int TILES_FOR_CACHED_KERNEL = 14;

  /** So many tiles keep a core busy while the next part of the kernel comes from memory. */
  private static final int TILES_FOR_STREAMED_KERNEL = 48;

  /** Keeps the points of a tile within reach of an instruction's displacement. */
  private static final int MAX_SHARED_BANDS = 32;

  private static final int CHECK_BYTES = 64;
  private static final double TRANSFORMED_BYTES_PER_NANO = 16;

  private final MicroKernels kernels;
  private final Convolution convolution;
  private final Winograd winograd;
  private final LineConvolution direct;
  private final @Nullable Epilogue epilogue;
  private final @Nullable CpuKernel epilogueOfLine;
  private final long height;
  private final long width;
  private final long outputHeight;
  private final long outputWidth;
  private final long inputPixel;
  private final long outputPixel;
  private final long tilesAcross;
  private final long rowsPerImage;
  private final long rows;
  private final long bandRows;
  private final boolean sharesOneBand;

  /** The distances between the points of a band's tiles, before and after the products. */
  private final long inputPoint;

  private final long outputPoint;
  private final Transform forth;
  private final Transform back;

  // Places in the scratch, after the check: addresses, a pixel beyond the edge, the direct method.
  private final long table = CHECK_BYTES;
  private final long outside;
  private final long directMemory;

  private WinogradConvolution(
      MicroKernels kernels,
      ConvolutionChain.Link link,
      int threads,
      Function<Loop, CpuKernel> loops) {
    this.kernels = kernels;
    convolution = link.convolution();
    winograd = convolution.winograd().orElseThrow();
    direct = LineConvolution.of(kernels, List.of(link), loops);
    height = convolution.inputSizes().getFirst();
    width = convolution.inputSizes().getLast();
    outputHeight = convolution.outputSizes().getFirst();
    outputWidth = convolution.outputSizes().getLast();
    inputPixel = convolution.inputFeatures() * Float.BYTES;
    outputPixel = convolution.outputFeatures() * Float.BYTES;
    epilogue =
        link.epilogue()
            .map(loop -> new Epilogue(loop, own -> own, Optional.empty(), loops))
            .orElse(null);
    epilogueOfLine =
        epilogue == null ? null : epilogue.forParts(outputWidth, 1, convolution.outputFeatures());
    tilesAcross = ceilDiv(outputWidth, winograd.outputSide());
    rowsPerImage = ceilDiv(outputHeight, winograd.outputSide());
    rows = convolution.batch() * rowsPerImage;

    boolean cached = winograd.points() * matrixBytes() <= CACHED_KERNEL_BYTES;
    long wanted =
        ceilDiv(cached ? TILES_FOR_CACHED_KERNEL : TILES_FOR_STREAMED_KERNEL, tilesAcross);
    long most = rows / wanted;
    sharesOneBand = most < Math.min(threads, MAX_SHARED_BANDS);
    long bands = sharesOneBand ? 1 : most < threads ? most : most - most % threads;
    bandRows = ceilDiv(rows, bands);
    // The gap keeps the points of a tile out of each other's cache sets.
    inputPoint = RawMemory.align(bandRows * tilesAcross * inputPixel) | RawMemory.ALIGNMENT;
    outputPoint = RawMemory.align(bandRows * tilesAcross * outputPixel) | RawMemory.ALIGNMENT;
    forth =
        kernels.transform(
            new TransformShape(winograd, false, convolution.inputFeatures(), inputPoint));
    back =
        kernels.transform(
            new TransformShape(winograd, true, convolution.outputFeatures(), outputPoint));
    outside = table + RawMemory.align((long) Long.BYTES * winograd.points());
    directMemory = outside + RawMemory.align(Math.max(inputPixel, outputPixel));
  }

  /** The kernel of a link whose operands are those of the launch. */
  static CpuKernel of(
      MicroKernels kernels,
      ConvolutionChain.Link link,
      int threads,
      Function<Loop, CpuKernel> loops) {
    WinogradConvolution kernel = new WinogradConvolution(kernels, link, threads, loops);
    return kernel.sharesOneBand ? kernel.phaseByPhase(threads) : kernel.bandByBand();
  }

  /** The threads share each step, so that each reads only its part of the kernel. */
  private CpuKernel phaseByPhase(int threads) {
    long products = winograd.points() * inputPoint;
    long bytes = products + winograd.points() * outputPoint;
    BlockedProduct.Matrices matrices =
        new BlockedProduct.Matrices(
            Operands.WORKSPACE,
            Convolution.TRANSFORMED_KERNEL,
            Operands.WORKSPACE,
            products,
            bytes);
    CpuKernel multiply = BlockedProduct.of(kernels, products(rows), threads, matrices, null);
    List<Phase> phases = new ArrayList<>(multiply.phases());
    phases.addFirst(
        new Phase(
            rows * tilesAcross,
            transformNanos(inputPixel),
            directMemory,
            (operands, from, to, scratch) ->
                transformInput(
                    from, to, operands.workspace() + from * inputPixel, operands, scratch)));
    phases.add(
        new Phase(
            rows,
            transformNanos(outputPixel),
            directMemory + direct.scratchBytes(),
            (operands, from, to, scratch) ->
                transformOutput(
                    from,
                    to,
                    operands.workspace() + products + from * tilesAcross * outputPixel,
                    operands,
                    scratch)));
    return new CpuKernel(phases, Math.max(bytes, multiply.workspaceBytes()));
  }

  private CpuKernel bandByBand() {
    long bands = ceilDiv(rows, bandRows);
    CpuKernel usual = productKernel(bandRows);
    CpuKernel last = productKernel(rows - (bands - 1) * bandRows);
    long inputs = RawMemory.align(directMemory + direct.scratchBytes());
    long products = inputs + winograd.points() * inputPoint;
    return CpuKernel.of(
        new Phase(
            bands,
            usual.nanos() * (double) bands + transformNanos(inputPixel + outputPixel),
            products + winograd.points() * outputPoint,
            (operands, from, to, scratch) -> {
              for (long band = from; band < to; band++) {
                long first = band * bandRows;
                long end = Math.min(rows, first + bandRows);
                long memory = scratch.address();
                transformInput(
                    first * tilesAcross, end * tilesAcross, memory + inputs, operands, scratch);
                Operands own = scratch.innerOperands(operands, 3);
                own.set(0, memory + inputs);
                own.set(1, operands.address(Convolution.TRANSFORMED_KERNEL));
                own.set(ProductOperation.SUMS, memory + products);
                scratch.runInner(band == bands - 1 ? last : usual);
                transformOutput(first, end, memory + products, operands, scratch);
              }
            }));
  }

  private CpuKernel productKernel(long tileRows) {
    return BlockedProduct.of(
        kernels, products(tileRows), 1, BlockedProduct.Matrices.LAUNCHED, null);
  }

  private Contraction products(long tileRows) {
    RightFactor layout = convolution.right();
    return Contraction.of(
        Float.BYTES,
        List.of(new Axis(winograd.points(), inputPoint, matrixBytes(), outputPoint)),
        List.of(new Axis(tileRows * tilesAcross, inputPixel, 0, outputPixel)),
        new Axis(convolution.outputFeatures(), 0, 0, Float.BYTES),
        List.of(
            new Axis(
                convolution.inputFeatures(), Float.BYTES, layout.bytes(layout.panelColumns()), 0)),
        RightMatrix.of(layout, convolution.inputFeatures(), 1));
  }

  private long matrixBytes() {
    RightFactor layout = convolution.right();
    return layout.bytes(
        layout.packedElements(convolution.inputFeatures(), convolution.outputFeatures()));
  }

  private double transformNanos(long pixelBytes) {
    return (double) (rows * tilesAcross * winograd.points() * pixelBytes)
        / TRANSFORMED_BYTES_PER_NANO;
  }

  /** Transforms a range of tiles, counted through all images. */
  private void transformInput(long from, long to, long target, Operands operands, Scratch scratch) {
    long memory = scratch.address();
    RawMemory.zero(memory + outside, memory + outside + inputPixel);
    long padTop = convolution.window().getFirst().padLow();
    long padLeft = convolution.window().getLast().padLow();
    for (long tile = from; tile < to; tile++) {
      long row = tile / tilesAcross;
      long image = operands.address(0) + row / rowsPerImage * height * width * inputPixel;
      long top = row % rowsPerImage * winograd.outputSide() - padTop;
      long left = (tile - row * tilesAcross) * winograd.outputSide() - padLeft;
      fillTable(memory, winograd.side(), image, top, left, height, width, inputPixel);
      forth.apply(memory + table, target + (tile - from) * inputPixel, 0, scratch);
    }
  }

  /** Finishes a range of rows of tiles. */
  private void transformOutput(
      long from, long to, long source, Operands operands, Scratch scratch) {
    long memory = scratch.address();
    int side = winograd.outputSide();
    long output = operands.address(ProductOperation.SUMS);
    long lineBytes = outputWidth * outputPixel;
    for (long row = from; row < to; row++) {
      long linesBefore = row / rowsPerImage * outputHeight;
      long top = row % rowsPerImage * side;
      RawMemory.zero(memory, memory + CHECK_BYTES);
      for (long tile = 0; tile < tilesAcross; tile++) {
        fillTable(
            memory,
            side,
            output + linesBefore * lineBytes,
            top,
            tile * side,
            outputHeight,
            outputWidth,
            outputPixel);
        back.apply(
            memory + table,
            source + ((row - from) * tilesAcross + tile) * outputPixel,
            memory,
            scratch);
      }
      long firstLine = linesBefore + top;
      long endLine = linesBefore + Math.min(outputHeight, top + side);
      if (!wereFinite(memory)) {
        direct.compute(firstLine, endLine, memory + directMemory, operands, scratch);
      } else if (epilogue != null && epilogueOfLine != null) {
        for (long line = firstLine; line < endLine; line++) {
          epilogue.apply(
              epilogueOfLine,
              operands,
              scratch,
              output + line * lineBytes,
              line * lineBytes / Float.BYTES);
        }
      }
    }
  }

  /** Lists the addresses of a square of pixels. All those beyond the image's edges are one. */
  private void fillTable(
      long memory,
      int side,
      long image,
      long top,
      long left,
      long lines,
      long pixels,
      long pixelBytes) {
    long entry = memory + table;
    for (long y = top; y < top + side; y++) {
      for (long x = left; x < left + side; x++, entry += Long.BYTES) {
        boolean inside = y >= 0 && y < lines && x >= 0 && x < pixels;
        ALL.set(
            JAVA_LONG, entry, inside ? image + (y * pixels + x) * pixelBytes : memory + outside);
      }
    }
  }

  private static boolean wereFinite(long check) {
    float sum = 0;
    for (int at = 0; at < CHECK_BYTES; at += Float.BYTES) {
      sum += ALL.get(JAVA_FLOAT, check + at);
    }
    return sum == 0;
  }
}
