package dev.millrace.backend.cpu.gemm;

import static dev.millrace.device.host.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.millrace.backend.cpu.task.CpuKernel;
import dev.millrace.backend.cpu.task.Launcher;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.Phase;
import dev.millrace.backend.cpu.task.Scratch;
import dev.millrace.compiler.kernel.Convolution;
import dev.millrace.compiler.kernel.ConvolutionChain;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.ProductOperation;
import dev.millrace.device.host.RawMemory;
import dev.millrace.hlo.WindowDimension;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * One convolution of a chain, which computes a line of its result when asked for it. It keeps the
 * padded lines under its window in a ring in the thread's scratch, and asks the convolution before
 * it for each that it lacks. The first reads the input where it lies, or copies single lines of it.
 */
final class LineConvolution {
  /** An epilogue that is a loop of its own should find its sums in L1. */
  private static final int BAND_BYTES = 16 << 10;

  private static final int UNITS_PER_THREAD = 2;
  private static final int MIN_UNIT_LINES = 14;
  private static final int LINES_PER_REPEATED_LINE = 8;

  private final @Nullable LineConvolution before;
  private final WindowDimension down;
  private final int inputOperand;
  private final int kernelOperand;
  private final int outputOperand;
  private final long images;
  private final long inputLines;
  private final long outputLines;
  private final long inputLineBytes;
  private final long outputLineBytes;
  private final long leftBytes;
  private final long paddedBytes;
  private final BlockProduct product;
  private final double nanos;

  /** The lines in the ring; none if the input is read where it lies. */
  private final int slots;

  // Places in the scratch: the product's memory, which line each slot holds, zeros, the ring.
  private final long frame;
  private final long tags;
  private final long zeros;
  private final long ring;
  private final long slotBytes;

  private LineConvolution(
      MicroKernels kernels,
      ConvolutionChain.Link link,
      @Nullable LineConvolution before,
      Function<Loop, CpuKernel> loops) {
    Convolution convolution = link.convolution();
    this.before = before;
    down = convolution.window().getFirst();
    int[] operands = link.operands().stream().mapToInt(Integer::intValue).toArray();
    inputOperand = operands[0];
    kernelOperand = operands[1];
    outputOperand = operands[ProductOperation.SUMS];
    images = convolution.batch();
    inputLines = convolution.inputSizes().getFirst();
    outputLines = convolution.outputSizes().getFirst();
    long pixelBytes = convolution.inputFeatures() * Float.BYTES;
    inputLineBytes = convolution.inputSizes().getLast() * pixelBytes;
    leftBytes = convolution.window().getLast().padLow() * pixelBytes;
    paddedBytes = convolution.paddedWidth() * pixelBytes;

    Contraction line = Contraction.ofLine(convolution);
    outputLineBytes = line.rows().size() * line.rows().c();
    Epilogue epilogue =
        link.epilogue()
            .map(
                loop ->
                    new Epilogue(
                        loop,
                        own -> operands[own],
                        kernels.inTiles(loop, line.columns().size()),
                        loops))
            .orElse(null);
    boolean inBands = epilogue != null && epilogue.inTiles().isEmpty();
    Blocking blocking =
        Blocking.whole(line, kernels, inBands ? BAND_BYTES / line.rows().c() : line.rows().size());
    product =
        new BlockProduct(
            kernels, line, blocking, blocking.depthStep(), line.columns().size(), epilogue);
    nanos =
        (before == null ? 0 : before.nanos)
            + (double) (images * outputLines) * Blocking.nanos(line, kernels)
            + (epilogue == null ? 0 : epilogue.nanos());

    slots = before == null && paddedBytes == inputLineBytes ? 0 : (int) Convolution.reach(down, 1);
    frame = before == null ? 0 : before.scratchBytes();
    tags = frame + product.memoryBytes();
    zeros = tags + RawMemory.align((long) Long.BYTES * slots);
    // The gap keeps the lines of a window out of each other's cache sets.
    slotBytes = RawMemory.align(paddedBytes) + 3L * RawMemory.ALIGNMENT;
    ring = zeros + (isPaddedDown() ? slotBytes : 0);
  }

  /** The last convolution of a chain. */
  static LineConvolution of(
      MicroKernels kernels, List<ConvolutionChain.Link> links, Function<Loop, CpuKernel> loops) {
    LineConvolution last = new LineConvolution(kernels, links.getFirst(), null, loops);
    for (ConvolutionChain.Link link : links.subList(1, links.size())) {
      last = new LineConvolution(kernels, link, last, loops);
    }
    return last;
  }

  /** Units are few, since each fills the rings anew. */
  CpuKernel kernel(int threads) {
    long lines = images * outputLines;
    long brief = Math.max(UNITS_PER_THREAD, (long) (nanos / Launcher.MAX_CHUNK_NANOS / threads));
    long worthwhile =
        lines / threads / Math.max(MIN_UNIT_LINES, LINES_PER_REPEATED_LINE * repeatedLines());
    long units = Math.min(lines, threads * Math.clamp(worthwhile, 1, brief));
    return CpuKernel.of(
        new Phase(
            units,
            nanos,
            scratchBytes(),
            (operands, from, to, scratch) ->
                compute(
                    lines * from / units,
                    lines * to / units,
                    scratch.address(),
                    operands,
                    scratch)));
  }

  long scratchBytes() {
    return ring + slots * slotBytes;
  }

  /** Computes a range of the result's lines, counted through all images. */
  void compute(long from, long to, long memory, Operands operands, Scratch scratch) {
    clear(memory);
    for (long line = from; line < to && !operands.isCancelled(); line++) {
      long target = operands.address(outputOperand) + line * outputLineBytes;
      computeLine(line, target, memory, operands, scratch);
    }
  }

  /** About how many lines the earlier convolutions compute twice where two units meet. */
  private long repeatedLines() {
    return before == null ? 0 : before.repeatedLines() + Convolution.overlap(down);
  }

  private boolean isPaddedDown() {
    return down.padLow() > 0 || Convolution.reach(down, outputLines) > inputLines;
  }

  private void clear(long memory) {
    if (before != null) {
      before.clear(memory);
    }
    StripFrame.set(memory + frame, StripFrame.ACCUMULATE, 0);
    RawMemory.zero(memory + zeros, memory + ring);
    for (int slot = 0; slot < slots; slot++) {
      long start = memory + ring + slot * slotBytes;
      RawMemory.zero(start, start + leftBytes);
      RawMemory.zero(start + leftBytes + inputLineBytes, start + slotBytes);
      ALL.set(JAVA_LONG, memory + tags + (long) Long.BYTES * slot, -1);
    }
  }

  private void computeLine(
      long line, long target, long memory, Operands operands, Scratch scratch) {
    long image = line / outputLines;
    long top = (line - image * outputLines) * down.stride() - down.padLow();
    long address = 0;
    for (int tap = 0; tap < down.size(); tap++) {
      long y = top + tap * down.windowDilation();
      address =
          y < 0 || y >= inputLines
              ? memory + zeros
              : inputLine(image * inputLines + y, memory, operands, scratch);
      StripFrame.set(memory + frame, StripFrame.LINES + tap, address);
    }
    product.multiply(
        down.size() == 1 ? address : 0,
        operands.address(kernelOperand),
        target,
        target - line * outputLineBytes,
        0,
        product.bandsPerRun(),
        memory + frame,
        operands,
        scratch);
  }

  private long inputLine(long line, long memory, Operands operands, Scratch scratch) {
    if (slots == 0) {
      return operands.address(inputOperand) + line * inputLineBytes;
    }
    long slot = line % slots;
    long start = memory + ring + slot * slotBytes;
    long tag = memory + tags + Long.BYTES * slot;
    if (ALL.get(JAVA_LONG, tag) != line) {
      ALL.set(JAVA_LONG, tag, line);
      if (before != null) {
        before.computeLine(line, start + leftBytes, memory, operands, scratch);
      } else {
        long source = operands.address(inputOperand) + line * inputLineBytes;
        MemorySegment.copy(ALL, source, ALL, start + leftBytes, inputLineBytes);
      }
    }
    return start;
  }
}
