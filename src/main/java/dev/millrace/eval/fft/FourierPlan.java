package dev.millrace.eval.fft;

import dev.millrace.eval.array.Complex;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.eval.array.Pacer;
import java.util.Arrays;

/**
 * The discrete Fourier transform of one length in O(n log n). A power of two takes radix-2
 * butterflies; any other length is Bluestein's convolution with a chirp, at a power of two.
 */
final class FourierPlan {
  private final int length;
  private final int size;
  private final Pacer pacer;
  private final Signal roots;
  private final Signal chirp;
  private final Signal chirpSpectrum;
  private final Signal work;

  FourierPlan(int length, Pacer pacer) {
    boolean direct = Integer.bitCount(length) == 1;
    this.length = length;
    this.pacer = pacer;
    size = direct ? length : ElementAccess.heapLength(2 * Long.highestOneBit(2L * length - 1));
    roots = new Signal(size / 2);
    for (int k = 0; k < size / 2; k++) {
      roots.set(k, turn(k, size));
      pacer.advance(1);
    }
    chirp = new Signal(direct ? 0 : length);
    chirpSpectrum = new Signal(direct ? 0 : size);
    work = new Signal(direct ? 0 : size);
    if (!direct) {
      for (int k = 0; k < length; k++) {
        Complex value = turn((long) k * k % (2L * length), 2L * length);
        chirp.set(k, value);
        pacer.advance(1);
        chirpSpectrum.set(k, value.conjugate().over(size));
        chirpSpectrum.set((size - k) % size, value.conjugate().over(size));
      }
      butterflies(chirpSpectrum.re, chirpSpectrum.im);
    }
  }

  /** Transforms a line in place. */
  void forward(double[] re, double[] im) {
    if (size == length) {
      butterflies(re, im);
      return;
    }
    chirp.multiplyInto(re, im);
    System.arraycopy(re, 0, work.re, 0, length);
    System.arraycopy(im, 0, work.im, 0, length);
    Arrays.fill(work.re, length, size, 0);
    Arrays.fill(work.im, length, size, 0);
    butterflies(work.re, work.im);
    chirpSpectrum.multiplyInto(work.re, work.im);
    butterflies(work.im, work.re);
    System.arraycopy(work.re, 0, re, 0, length);
    System.arraycopy(work.im, 0, im, 0, length);
    chirp.multiplyInto(re, im);
  }

  private void butterflies(double[] first, double[] second) {
    for (int i = 1; i < size; i++) {
      int reversed = Integer.reverse(i) >>> (Integer.numberOfLeadingZeros(size) + 1);
      if (i < reversed) {
        swap(first, i, reversed);
        swap(second, i, reversed);
        pacer.advance(1);
      }
    }
    for (int half = 1; half < size; half *= 2) {
      int step = size / (2 * half);
      for (int start = 0; start < size; start += 2 * half) {
        for (int k = 0; k < half; k++) {
          int even = start + k;
          int odd = even + half;
          double re = first[odd] * roots.re[k * step] - second[odd] * roots.im[k * step];
          double im = first[odd] * roots.im[k * step] + second[odd] * roots.re[k * step];
          first[odd] = first[even] - re;
          second[odd] = second[even] - im;
          first[even] += re;
          second[even] += im;
        }
        pacer.advance(half);
      }
    }
  }

  /** A clockwise turn by a fraction of the circle, exact at the quarters. */
  private static Complex turn(long numerator, long denominator) {
    Complex value = Complex.polar(1, -Math.PI / 2 * (4 * numerator % denominator) / denominator);
    for (long quarter = 0; quarter < 4 * numerator / denominator; quarter++) {
      value = value.overI();
    }
    return value;
  }

  private static void swap(double[] values, int i, int j) {
    double value = values[i];
    values[i] = values[j];
    values[j] = value;
  }

  private static final class Signal {
    final double[] re;
    final double[] im;

    Signal(int length) {
      re = new double[length];
      im = new double[length];
    }

    void set(int index, Complex value) {
      re[index] = value.re();
      im[index] = value.im();
    }

    void multiplyInto(double[] otherRe, double[] otherIm) {
      for (int i = 0; i < re.length; i++) {
        double product = otherRe[i] * re[i] - otherIm[i] * im[i];
        otherIm[i] = otherRe[i] * im[i] + otherIm[i] * re[i];
        otherRe[i] = product;
      }
    }
  }
}
