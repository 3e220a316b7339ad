package dev.millrace.compiler.fft;

import dev.millrace.compiler.fft.Lines.Sink;
import dev.millrace.compiler.fft.Lines.Source;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Fft.Kind;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.tensor.ArrayShape;
import java.util.List;
import java.util.function.LongFunction;

/** The loops of an {@code fft}, which transform one dimension after another. */
public final class FftKernels {
  private final FftSite site;
  private final Kind kind;
  private final List<Long> lengths;
  private final TaskBuffer result;

  /** The shape on the side of the frequencies. */
  private final ArrayShape spectrum;

  /** What the next transform reads, by the length of its lines. */
  private LongFunction<Source> current;

  private FftKernels(FftSite site, Instruction fft) {
    this.site = site;
    kind = fft.attributes(Attributes.Fft.class).kind();
    lengths = fft.attributes(Attributes.Fft.class).lengths();
    result = TaskBuffer.onDevice(fft.arrayShape());
    spectrum = kind == Kind.IRFFT ? fft.operand(0).arrayShape() : fft.arrayShape();
    current = length -> (loop, at) -> Sample.of(loop.builder(), loop.operand(at.flat(length)));
  }

  /** Emits the loops for a transform that is not empty, and gives the buffer of its result. */
  public static TaskBuffer emit(FftSite site, Instruction fft) {
    FftKernels kernels = new FftKernels(site, fft);
    int last = kernels.spectrum.rank() - 1;
    List<Integer> dimensions =
        Axes.range(last + 1).subList(last + 1 - kernels.lengths.size(), last + 1);
    // The real side's dimension is the last, and is transformed next to that side.
    List<Integer> order = kernels.kind == Kind.IRFFT ? dimensions : dimensions.reversed();
    order.forEach(dimension -> kernels.transform(dimension, dimension.equals(order.getLast())));
    return kernels.result;
  }

  private void transform(int dimension, boolean isFinal) {
    List<Long> sizes = spectrum.dimensions();
    long size = sizes.get(dimension);
    Lines lines =
        new Lines(
            site,
            spectrum.type().componentType(),
            Axes.product(sizes.subList(0, dimension)),
            Axes.product(sizes.subList(dimension + 1, sizes.size())));
    Planes next = lines.allocate(size);
    Sink sink = isFinal ? output(result.shape().dimension(dimension)) : next.sink(size);
    boolean isLast = dimension == sizes.size() - 1;
    if (isLast && kind == Kind.RFFT) {
      new RealLines(lines, lengths.getLast()).forward(current.apply(lengths.getLast()), sink);
    } else if (isLast && kind == Kind.IRFFT) {
      new RealLines(lines, lengths.getLast()).inverse(current.apply(size), sink);
    } else if (isInverse()) {
      lines.transform(size, current.apply(size).swapped(), sink.swapped());
    } else {
      lines.transform(size, current.apply(size), sink);
    }
    current = next::source;
  }

  private Sink output(long length) {
    double scale = isInverse() ? 1.0 / (double) Axes.product(lengths) : 1;
    return (loop, at, value) ->
        loop.store(result, at.flat(length), value.times(scale).as(result.shape().type()));
  }

  private boolean isInverse() {
    return kind == Kind.IFFT || kind == Kind.IRFFT;
  }
}
