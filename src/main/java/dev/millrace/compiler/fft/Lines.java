package dev.millrace.compiler.fft;

import dev.millrace.compiler.fft.FftSite.LoopBody;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.tensor.ElementType;
import java.util.Arrays;
import java.util.List;

/**
 * Unscaled forward transforms along the middle dimension of {@code [outer, length, inner]}.
 *
 * @param type that of a real part
 */
record Lines(FftSite site, ElementType type, long outer, long inner) {
  /** One place along one of the lines. */
  record Position(Index outer, Index along, Index inner, long innerSize) {
    /** In an array whose lines have the given length. */
    Index flat(long length) {
      return outer.times(length).plus(along).times(innerSize).plus(inner);
    }

    Position to(Index other) {
      return new Position(outer, other, inner, innerSize);
    }

    /** As far before {@code end} as this is after the start. */
    Position mirrored(long end) {
      return to(along.times(-1).plus(end));
    }
  }

  /** Values that are loaded, or computed where they are needed. */
  interface Source {
    Sample get(LoopBody loop, Position at);

    default Source swapped() {
      return (loop, at) -> get(loop, at).swapped();
    }

    /** Zero from a position on. */
    default Source until(long end) {
      return (loop, at) -> {
        Sample value = get(loop, at);
        return value.within(at.along(), end, value.constant(0, 0));
      };
    }
  }

  /** Where values go. */
  interface Sink {
    void put(LoopBody loop, Position at, Sample value);

    default Sink swapped() {
      return (loop, at, value) -> put(loop, at, value.swapped());
    }
  }

  Planes allocate(long length) {
    return Planes.allocate(type, outer * length * inner);
  }

  Roots roots() {
    return new Roots(site, type);
  }

  void copy(long length, Source source, Sink sink) {
    site.loop(
        List.of(outer, length, inner),
        (loop, axes) -> {
          Position at = new Position(axes.get(0), axes.get(1), axes.get(2), inner);
          sink.put(loop, at, source.get(loop, at));
        });
  }

  void transform(long length, Source source, Sink sink) {
    transform(length, source, length, sink, length);
  }

  /**
   * Gives the first {@code kept} frequencies, of lines that are zero after {@code given} values.
   */
  void transform(long length, Source source, long given, Sink sink, long kept) {
    if (!Radices.isSmooth(length)) {
      convolve(length, source, given, sink, kept);
    } else if (kept == length) {
      butterflies(length, source.until(given), sink);
    } else {
      copy(kept, front(length, source.until(given), kept), sink);
    }
  }

  /**
   * Stockham's algorithm. Each stage turns the leading digit of the position into the leading digit
   * of the frequency, from {@code [done, radix, rest]} to {@code [radix, done, rest]}. So every
   * store is consecutive, and the frequencies come out in order.
   */
  private void butterflies(long length, Source source, Sink sink) {
    Source current = source;
    long done = 1;
    for (int radix : Radices.of(length)) {
      long rest = length / done / radix;
      Planes next = allocate(length);
      stage(done, radix, rest, current, rest == 1 ? sink : next.sink(length));
      current = next.source(length);
      done *= radix;
    }
  }

  private void stage(long done, int radix, long rest, Source source, Sink sink) {
    Planes twiddles = roots().multiples(radix - 1L, done, done * radix);
    site.loop(
        List.of(outer, done, rest, inner),
        (loop, axes) -> {
          Index frequency = axes.get(1);
          Position at = new Position(axes.get(0), axes.get(2), axes.get(3), inner);
          Index from = frequency.times(radix * rest).plus(at.along());
          Sample[] x = new Sample[radix];
          Arrays.setAll(
              x,
              j -> {
                Sample value = source.get(loop, at.to(from.plus(j * rest)));
                return j == 0 || done == 1
                    ? value
                    : value.times(twiddles.get(loop, frequency.plus((j - 1) * done)));
              });
          Sample[] y = Butterflies.transform(x);
          for (int k = 0; k < radix; k++) {
            sink.put(loop, at.to(frequency.plus(k * done).times(rest).plus(at.along())), y[k]);
          }
        });
  }

  /** A smooth transform, of which only the first {@code kept} frequencies may be read. */
  private Source front(long length, Source source, long kept) {
    Planes result = allocate(length);
    butterflies(
        length,
        source,
        (loop, at, value) -> {
          if (at.along().min() < kept) {
            result.put(loop, at.flat(length), value);
          }
        });
    return result.source(length);
  }

  /**
   * Bluestein's algorithm. As {@code 2tk = t^2 + k^2 - (k - t)^2}, a transform of any length is a
   * convolution with a chirp, which two smooth transforms compute.
   */
  private void convolve(long length, Source source, long given, Sink sink, long kept) {
    long padded = Radices.quickLength(given + kept - 1);
    Planes chirp = roots().squares(length, 2 * length);
    Planes response = response(chirp, given, kept, padded);
    Source chirped = (loop, at) -> source.get(loop, at).times(chirp.get(loop, at.along()));
    Planes product = allocate(padded);
    butterflies(
        padded,
        chirped.until(given),
        (loop, at, value) ->
            product.put(loop, at.flat(padded), value.times(response.get(loop, at.along()))));
    Source convolved = front(padded, product.source(padded).swapped(), kept).swapped();
    copy(kept, (loop, at) -> convolved.get(loop, at).times(chirp.get(loop, at.along())), sink);
  }

  /** The spectrum of the chirp's conjugate, whose negative positions wrap around to the end. */
  private Planes response(Planes chirp, long given, long kept, long padded) {
    Lines line = new Lines(site, type, 1, 1);
    Source half = chirp.source(0);
    Planes wrapped = line.allocate(padded);
    line.copy(
        padded,
        (loop, at) ->
            half.get(loop, at)
                .within(at.along(), kept, half.until(given).get(loop, at.mirrored(padded)))
                .conjugate()
                .times(1.0 / (double) padded),
        wrapped.sink(padded));
    Planes response = line.allocate(padded);
    line.butterflies(padded, wrapped.source(padded), response.sink(padded));
    return response;
  }
}
