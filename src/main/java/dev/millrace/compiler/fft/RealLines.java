package dev.millrace.compiler.fft;

import dev.millrace.compiler.fft.Lines.Position;
import dev.millrace.compiler.fft.Lines.Sink;
import dev.millrace.compiler.fft.Lines.Source;
import dev.millrace.compiler.kernel.Index;

/**
 * Unscaled transforms between real lines and the first half of their spectra. A line of even length
 * is transformed as one of half the length, whose parts are its even and its odd values. Two lines
 * are never paired, since a NaN or a huge value in one would spoil the other.
 */
record RealLines(Lines lines, long length) {
  /** Room for a read just past a line, which keeps the next line aligned. */
  private static final long MARGIN = 16;

  void forward(Source real, Sink spectrum) {
    long half = length / 2;
    Sink withRealEnds = (loop, at, value) -> spectrum.put(loop, at, realAtEnds(value, at));
    if (length % 2 == 1) {
      lines.transform(length, real, length, withRealEnds, half + 1);
      return;
    }
    Planes packed = lines.allocate(half + MARGIN);
    lines.transform(
        half,
        (loop, at) -> new Sample(real.get(loop, even(at)).re(), real.get(loop, odd(at)).re()),
        packed.sink(half + MARGIN));
    Source stored = packed.source(half + MARGIN);
    Source periodic =
        (loop, at) ->
            stored.get(loop, at).within(at.along(), half, stored.get(loop, at.to(Index.ZERO)));
    Planes roots = lines.roots().multiples(1, half + 1, length);
    lines.copy(
        half + 1,
        (loop, at) -> {
          Sample own = periodic.get(loop, at).times(0.5);
          Sample mirror = periodic.get(loop, at.mirrored(half)).times(0.5).conjugate();
          Sample odd = own.minus(mirror).times(roots.get(loop, at.along()));
          return own.plus(mirror).minus(odd.timesI());
        },
        withRealEnds);
  }

  void inverse(Source given, Sink real) {
    long half = length / 2;
    Source spectrum = (loop, at) -> realAtEnds(given.get(loop, at), at);
    if (length % 2 == 1) {
      // A frequency and its negative add the same to a real line, so the first counts for both.
      Source doubled =
          (loop, at) -> {
            Sample value = spectrum.get(loop, at);
            return value.times(2).within(at.along().plus(-1), half, value);
          };
      lines.transform(length, doubled.swapped(), half + 1, real.swapped(), length);
      return;
    }
    Planes roots = lines.roots().multiples(1, half, length);
    Planes packed = lines.allocate(half);
    lines.copy(
        half,
        (loop, at) -> {
          Sample own = spectrum.get(loop, at);
          Sample mirror = spectrum.get(loop, at.mirrored(half)).conjugate();
          Sample odd = own.minus(mirror).times(roots.get(loop, at.along()).conjugate());
          return own.plus(mirror).plus(odd.timesI());
        },
        packed.sink(half));
    Sink pairs =
        (loop, at, value) -> {
          real.put(loop, even(at), value);
          real.put(loop, odd(at), value.swapped());
        };
    lines.transform(half, packed.source(half).swapped(), pairs.swapped());
  }

  /** A frequency that is its own negative is real, whatever its imaginary part holds. */
  private Sample realAtEnds(Sample value, Position at) {
    return value.within(at.along().plus(-1), (length - 1) / 2, value.realPart());
  }

  private static Position even(Position at) {
    return at.to(at.along().times(2));
  }

  private static Position odd(Position at) {
    return at.to(at.along().times(2).plus(1));
  }
}
