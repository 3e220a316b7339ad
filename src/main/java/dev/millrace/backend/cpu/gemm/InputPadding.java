package dev.millrace.backend.cpu.gemm;

import static dev.millrace.device.host.RawMemory.ALL;

import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.Phase;
import dev.millrace.backend.cpu.task.Scratch;
import dev.millrace.compiler.kernel.Convolution;
import dev.millrace.device.host.RawMemory;
import dev.millrace.hlo.WindowDimension;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Writes a convolution's input to the workspace with its padding and dilation as zeros, so that no
 * window needs a test. A unit of work is one line of pixels.
 */
final class InputPadding implements Phase.Task {
  private static final double BYTES_PER_NANO = 8;

  private final Convolution convolution;
  private final List<Long> sizes;
  private final long pixelBytes;

  InputPadding(Convolution convolution) {
    this.convolution = convolution;
    this.pixelBytes = convolution.inputFeatures() * convolution.inputType().bytes();
    this.sizes =
        IntStream.range(0, convolution.window().size())
            .mapToObj(d -> reach(convolution, d))
            .toList();
  }

  /** Whether any window covers something other than the input's own elements, where they lie. */
  static boolean isNeeded(Convolution convolution) {
    return IntStream.range(0, convolution.window().size())
        .anyMatch(
            d -> {
              WindowDimension window = convolution.window().get(d);
              return window.padLow() != 0
                  || window.baseDilation() > 1
                  || reach(convolution, d) > convolution.inputSizes().get(d);
            });
  }

  private static long reach(Convolution convolution, int dimension) {
    return Convolution.reach(
        convolution.window().get(dimension), convolution.outputSizes().get(dimension));
  }

  /** The spatial sizes of the padded input. */
  List<Long> sizes() {
    return sizes;
  }

  long bytes() {
    return sizes.stream()
        .reduce(Math.multiplyExact(convolution.batch(), pixelBytes), Math::multiplyExact);
  }

  Phase phase() {
    return new Phase(
        bytes() / (sizes.getLast() * pixelBytes), (double) bytes() / BYTES_PER_NANO, 0, this);
  }

  @Override
  public void run(Operands operands, long from, long to, Scratch scratch) {
    WindowDimension window = convolution.window().getLast();
    long width = convolution.inputSizes().getLast();
    long paddedWidth = sizes.getLast();
    long step = window.baseDilation();
    long first = Math.max(0, Math.ceilDiv(-window.padLow(), step));
    long end = Math.min(width, Math.ceilDiv(paddedWidth - window.padLow(), step));
    long adjacent = step == 1 ? end - first : 1;
    for (long line = from; line < to; line++) {
      long start = operands.workspace() + line * paddedWidth * pixelBytes;
      long written = start;
      long source = sourceLine(line);
      for (long x = first; x < end && source >= 0; x += adjacent) {
        long target = start + (x * step + window.padLow()) * pixelBytes;
        RawMemory.zero(written, target);
        MemorySegment.copy(
            ALL,
            operands.address(0) + (source * width + x) * pixelBytes,
            ALL,
            target,
            adjacent * pixelBytes);
        written = target + adjacent * pixelBytes;
      }
      RawMemory.zero(written, start + paddedWidth * pixelBytes);
    }
  }

  /** The input's line that a padded line shows, or -1. */
  private long sourceLine(long line) {
    long rest = line;
    long source = 0;
    long stride = 1;
    for (int d = sizes.size() - 2; d >= 0; d--) {
      WindowDimension window = convolution.window().get(d);
      long position = rest % sizes.get(d) - window.padLow();
      if (position < 0
          || position % window.baseDilation() != 0
          || position / window.baseDilation() >= convolution.inputSizes().get(d)) {
        return -1;
      }
      source += position / window.baseDilation() * stride;
      stride *= convolution.inputSizes().get(d);
      rest /= sizes.get(d);
    }
    return source + rest * stride;
  }
}
