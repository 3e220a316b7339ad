package dev.millrace.hlo;

/** One dimension of the window of a convolution, reduce-window or select-and-scatter. */
public record WindowDimension(
    long size,
    long stride,
    long padLow,
    long padHigh,
    long baseDilation,
    long windowDilation,
    boolean reversed) {
  /** A window that leaves its dimension as it is. */
  public static final WindowDimension UNIT = new WindowDimension(1, 1, 0, 0, 1, 1, false);

  /** The number of places that the window takes on an input of the given size. */
  public long outputSize(long inputSize) {
    long padded = Math.addExact(dilated(inputSize, baseDilation), Math.addExact(padLow, padHigh));
    long span = dilated(size, windowDilation);
    return padded < span || padded <= 0 ? 0 : (padded - span) / stride + 1;
  }

  /** Whether the window holds a start of the input at each of its places, as in a running sum. */
  public boolean takesPrefixes(long inputSize) {
    return isDense() && padLow >= outputSize(inputSize) - 1;
  }

  /** Whether it holds an end of the input at each of its places. */
  public boolean takesSuffixes(long inputSize) {
    return isDense() && size - padLow >= inputSize;
  }

  private boolean isDense() {
    return stride == 1 && baseDilation == 1 && windowDilation == 1;
  }

  private static long dilated(long size, long dilation) {
    return size == 0 ? 0 : Math.multiplyExact(size - 1, dilation) + 1;
  }
}
