package dev.millrace.eval.array;

import dev.millrace.hlo.WindowDimension;
import java.util.List;

/** The input elements under a window. Padding and the holes of a dilation are not among them. */
public final class SlidingWindow {
  /** Takes one element, by its offset in the input and the offset of its weight in a kernel. */
  public interface Tap {
    void accept(long inputOffset, long kernelOffset);
  }

  private final List<WindowDimension> window;
  private final long[] inputSizes;
  private final long[] inputStrides;
  private final long[] kernelStrides;
  private final Pacer pacer;

  public SlidingWindow(
      List<WindowDimension> window,
      long[] inputSizes,
      long[] inputStrides,
      long[] kernelStrides,
      Pacer pacer) {
    this.window = window;
    this.inputSizes = inputSizes;
    this.inputStrides = inputStrides;
    this.kernelStrides = kernelStrides;
    this.pacer = pacer;
  }

  /** Visits, in row-major order, the window that gives the output element at {@code place}. */
  public void forEach(Walk place, Tap tap) {
    visit(0, place, 0, 0, tap);
  }

  private void visit(int d, Walk place, long inputOffset, long kernelOffset, Tap tap) {
    if (d == window.size()) {
      tap.accept(inputOffset, kernelOffset);
      return;
    }
    WindowDimension dimension = window.get(d);
    long origin = place.index(d) * dimension.stride() - dimension.padLow();
    long lastElement = (inputSizes[d] - 1) * dimension.baseDilation();
    long step = dimension.windowDilation();
    long end = Math.min(dimension.size(), Math.floorDiv(lastElement - origin, step) + 1);
    for (long k = Math.max(0, Math.ceilDiv(-origin, step)); k < end; k++) {
      pacer.advance(1);
      long dilated = origin + k * step;
      if (dilated % dimension.baseDilation() == 0) {
        long weight = dimension.reversed() ? dimension.size() - 1 - k : k;
        visit(
            d + 1,
            place,
            inputOffset + dilated / dimension.baseDilation() * inputStrides[d],
            kernelOffset + weight * kernelStrides[d],
            tap);
      }
    }
  }
}
