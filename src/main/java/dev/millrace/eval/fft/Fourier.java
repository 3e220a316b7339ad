package dev.millrace.eval.fft;

import dev.millrace.eval.array.Application;
import dev.millrace.eval.array.Complex;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.eval.array.Pacer;
import dev.millrace.eval.array.Walk;
import dev.millrace.hlo.Attributes;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import java.util.Arrays;

/** The {@code fft} instruction: a transform in f64 along each of the last dimensions in turn. */
public final class Fourier {
  private final double[] re;
  private final double[] im;
  private final ArrayShape shape;
  private final Pacer pacer;

  private Fourier(ArrayShape shape, Pacer pacer) {
    this.shape = shape;
    this.pacer = pacer;
    re = new double[ElementAccess.heapLength(shape.elementCount())];
    im = new double[re.length];
  }

  public static ArrayLiteral transform(Application operation) {
    Attributes.Fft fft = operation.attributes(Attributes.Fft.class);
    ArrayLiteral input = operation.operand(0);
    ArrayLiteral result = operation.newResult();
    if (input.positions() == 0 || result.positions() == 0) {
      return result;
    }
    boolean inverse =
        fft.kind() == Attributes.Fft.Kind.IFFT || fft.kind() == Attributes.Fft.Kind.IRFFT;
    // The real side of a real transform is the one whose rows have their full length.
    Fourier work = new Fourier(inverse ? result.shape() : input.shape(), operation.pacer());
    int last = work.shape.rank() - 1;
    work.load(input);
    for (int d = last + 1 - fft.lengths().size(); d < last; d++) {
      work.transformAlong(d, inverse);
    }
    if (fft.kind() == Attributes.Fft.Kind.IRFFT) {
      work.mirrorRows();
    }
    work.transformAlong(last, inverse);
    work.store(result);
    return result;
  }

  private void load(ArrayLiteral input) {
    long given = input.shape().dimensions().getLast();
    for (long i = 0, count = input.shape().elementCount(); i < count; i++) {
      int at = (int) (i / given * rowLength() + i % given);
      Complex value = ElementAccess.getComplex(input, i);
      re[at] = value.re();
      im[at] = value.im();
      pacer.advance(1);
    }
  }

  private void store(ArrayLiteral result) {
    long kept = result.shape().dimensions().getLast();
    for (long i = 0, count = result.shape().elementCount(); i < count; i++) {
      int at = (int) (i / kept * rowLength() + i % kept);
      ElementAccess.setComplex(result, i, new Complex(re[at], im[at]));
      pacer.advance(1);
    }
  }

  /** The spectrum of a real row is its own conjugate, read backwards. */
  private void mirrorRows() {
    int length = rowLength();
    for (int row = 0; row < re.length; row += length) {
      for (int k = length / 2 + 1; k < length; k++) {
        re[row + k] = re[row + length - k];
        im[row + k] = -im[row + length - k];
      }
    }
  }

  private void transformAlong(int dimension, boolean inverse) {
    int length = (int) shape.dimension(dimension);
    long[] strides = shape.strides();
    int stride = (int) strides[dimension];
    long[] lineCounts = ElementAccess.sizes(shape);
    lineCounts[dimension] = 1;
    FourierPlan plan = new FourierPlan(length, pacer);
    double[] lineRe = new double[length];
    double[] lineIm = new double[length];
    double divisor = inverse ? length : 1;
    for (Walk lines = new Walk(lineCounts, pacer); lines.next(); ) {
      int first = (int) lines.offset(strides);
      Arrays.setAll(lineRe, i -> re[first + i * stride]);
      Arrays.setAll(lineIm, i -> im[first + i * stride]);
      // Exchanging the real and imaginary parts turns the forward transform into the inverse.
      plan.forward(inverse ? lineIm : lineRe, inverse ? lineRe : lineIm);
      for (int i = 0; i < length; i++) {
        re[first + i * stride] = lineRe[i] / divisor;
        im[first + i * stride] = lineIm[i] / divisor;
      }
    }
  }

  private int rowLength() {
    return shape.dimensions().getLast().intValue();
  }
}
