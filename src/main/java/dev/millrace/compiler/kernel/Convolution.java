package dev.millrace.compiler.kernel;

import dev.millrace.hlo.Precision;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.tensor.ElementType;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * A convolution on three row-major operands: input {@code [batch, spatial..., inputFeatures]},
 * kernel {@code [window..., inputFeatures / groups, outputFeatures]} and output {@code [batch,
 * spatial..., outputFeatures]}. The window has any strides, padding and dilations, but no reversal.
 *
 * @param right how the kernel lies, as a matrix with a column for each output feature
 * @param winograd if present, operand {@link #TRANSFORMED_KERNEL} holds a matrix for each point of
 *     a tile, packed like the kernel
 */
public record Convolution(
    ElementType inputType,
    RightFactor right,
    ElementType outputType,
    long batch,
    List<Long> inputSizes,
    long inputFeatures,
    long outputFeatures,
    long groups,
    List<WindowDimension> window,
    Precision precision,
    Optional<Winograd> winograd)
    implements ProductOperation {

  public static final int TRANSFORMED_KERNEL = 3;

  private static final int MAX_WINDOW_LINES = 11;
  private static final int MAX_UNPACKED_FEATURES = 64;
  private static final int MAX_LINE_ELEMENTS = 1 << 18;

  public List<Long> outputSizes() {
    return IntStream.range(0, window.size())
        .mapToObj(d -> window.get(d).outputSize(inputSizes.get(d)))
        .toList();
  }

  public long outputPixels() {
    return outputSizes().stream().reduce(batch, Math::multiplyExact);
  }

  /** The terms of one sum. */
  public long depth() {
    return window.stream()
        .map(WindowDimension::size)
        .reduce(inputFeatures / groups, Math::multiplyExact);
  }

  public long kernelBytes() {
    return right.bytes(depth() * outputFeatures);
  }

  @Override
  public long columns() {
    return outputFeatures;
  }

  @Override
  public double multiplications() {
    return (double) outputPixels() * (double) outputFeatures * (double) depth();
  }

  public boolean isDepthwise() {
    return groups > 1 && groups == inputFeatures && groups == outputFeatures;
  }

  /** Whether each pixel is computed from the one at its place. */
  public boolean isPointwise() {
    return window.stream().allMatch(WindowDimension.UNIT::equals);
  }

  /** Whether it can be computed one line of an image at a time. */
  public boolean runsByLines() {
    return window.size() == 2
        && inputType == ElementType.F32
        && (isDepthwise()
            || (groups == 1 && (right.isPacked() || outputFeatures <= MAX_UNPACKED_FEATURES)))
        && window.stream().allMatch(w -> w.baseDilation() == 1 && w.padLow() >= 0)
        && reach(window.getFirst(), 1) <= MAX_WINDOW_LINES
        && paddedWidth() <= MAX_LINE_ELEMENTS / inputFeatures
        && outputSizes().getLast() <= MAX_LINE_ELEMENTS / outputFeatures
        && window.getLast().stride() <= paddedWidth()
        && window.getLast().windowDilation() <= paddedWidth();
  }

  /** The pixels of a line of the input, with as much padding as the windows cover. */
  public long paddedWidth() {
    WindowDimension across = window.getLast();
    return Math.max(across.padLow() + inputSizes.getLast(), reach(across, outputSizes().getLast()));
  }

  /** The same convolution of other images. */
  public Convolution over(long newBatch, List<Long> sizes) {
    return new Convolution(
        inputType,
        right,
        outputType,
        newBatch,
        sizes,
        inputFeatures,
        outputFeatures,
        groups,
        window,
        precision,
        winograd);
  }

  public Convolution by(Optional<Winograd> method) {
    return new Convolution(
        inputType,
        right,
        outputType,
        batch,
        inputSizes,
        inputFeatures,
        outputFeatures,
        groups,
        window,
        precision,
        method);
  }

  /** How many positions a window shares with the next. */
  public static long overlap(WindowDimension window) {
    return Math.max(0, reach(window, 1) - window.stride());
  }

  /** How many padded positions a window covers in so many places. */
  public static long reach(WindowDimension window, long places) {
    return (places - 1) * window.stride() + (window.size() - 1) * window.windowDilation() + 1;
  }
}
