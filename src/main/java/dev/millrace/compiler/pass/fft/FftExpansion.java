package dev.millrace.compiler.pass.fft;

import static dev.millrace.hlo.Attributes.None.NONE;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Fft.Kind;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Turns an {@code fft} into real dots, which have kernels on every device. The real and imaginary
 * parts are stacked, and {@link CooleyTukey} transforms one dimension after another.
 *
 * <pre>
 * y = c64[8] fft(x)     =>   p = dot(concatenate(real(x), imag(x)), f32[2,8,2,8] constant)
 *                            y = complex(p[0], p[1])
 * </pre>
 */
public final class FftExpansion {

  /** Elements of the matrices and twiddle factors that one module may gain. */
  private static final long MAX_CONSTANT_ELEMENTS = 1 << 23;

  private long elementsLeft = MAX_CONSTANT_ELEMENTS;

  /** A rule with a budget of its own. */
  public static Rule rule() {
    return Rule.of("fft-expansion", new FftExpansion()::rewrite, Opcode.FFT);
  }

  private @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    if (!(instruction.attributes() instanceof Attributes.Fft(Kind kind, List<Long> lengths))
        || !lengths.stream().allMatch(CooleyTukey::suits)) {
      return null;
    }
    long elements = lengths.stream().mapToLong(CooleyTukey::constantElements).sum();
    if (elements > elementsLeft) {
      return null;
    }
    elementsLeft -= elements;

    Instruction operand = instruction.operand(0);
    ArrayShape result = instruction.arrayShape();
    long length = lengths.getLast();
    List<Long> leading = lengths.subList(0, lengths.size() - 1);
    long width = sizesOf(operand).getLast();
    long rows = operand.arrayShape().elementCount() / width;
    Instruction input = builder.reshape(operand, List.of(rows, 1L, width, 1L));
    CooleyTukey transform = new CooleyTukey(builder, kind == Kind.IFFT || kind == Kind.IRFFT);
    Instruction output =
        switch (kind) {
          case FFT, IFFT -> {
            Instruction spectrum = transform.apply(stack(input, builder), length, 2, length);
            yield alongLeading(spectrum, leading, transform, builder);
          }
          case RFFT -> {
            Instruction half = transform.apply(input, length, 2, length / 2 + 1);
            yield alongLeading(withRealEnds(half, length, builder), leading, transform, builder);
          }
          case IRFFT -> {
            Instruction half = alongLeading(stack(input, builder), leading, transform, builder);
            Instruction folded =
                withMirrorImage(withRealEnds(half, length, builder), length, builder);
            yield transform.apply(folded, length, 1, length);
          }
        };
    if (transform.inverse()) {
      Instruction scale =
          builder.filledWithReal(output.arrayShape(), 1.0 / (double) Axes.product(lengths));
      output = builder.apply(Opcode.MULTIPLY, output, scale);
    }
    return builder.reshape(
        kind == Kind.IRFFT ? output : unstack(output, result.type(), builder), result.dimensions());
  }

  /** Transforms all dimensions but the last, of an array of [rows, 2, width, 1]. */
  private static Instruction alongLeading(
      Instruction parts, List<Long> lengths, CooleyTukey transform, Builder builder) {
    long outer = sizesOf(parts).getFirst();
    long inner = sizesOf(parts).get(2);
    Instruction current = parts;
    for (long length : lengths.reversed()) {
      outer /= length;
      Instruction lines = exchange(current, List.of(outer, length, 2L, inner), builder);
      current = transform.apply(lines, length, 2, length);
      inner *= length;
    }
    long width = sizesOf(parts).get(2);
    return builder.reshape(
        exchange(current, List.of(outer, 2L, inner / width, width), builder), sizesOf(parts));
  }

  /** Reshapes to four dimensions, and exchanges the middle two. */
  private static Instruction exchange(Instruction array, List<Long> sizes, Builder builder) {
    return builder.transpose(builder.reshape(array, sizes), List.of(0, 2, 1, 3));
  }

  /** Whether a frequency is its own negative, and so real in the spectrum of a real row. */
  private static boolean isEnd(long frequency, long length) {
    return frequency == 0 || 2 * frequency == length;
  }

  /** Clears the imaginary parts of the ends, whatever they hold: a product would keep a NaN. */
  private static Instruction withRealEnds(Instruction half, long length, Builder builder) {
    long width = sizesOf(half).get(2);
    ArrayLiteral cleared = ArrayLiteral.allocate(ArrayShape.of(ElementType.PRED, 2, width));
    for (long k = 0; k < width; k++) {
      cleared.setLong(width + k, isEnd(k, length) ? 1 : 0);
    }
    Instruction mask = builder.broadcast(builder.constant(cleared), sizesOf(half), List.of(1, 2));
    return builder.select(mask, builder.zeros(half.shape()), half);
  }

  /** A frequency and its negative add the same to a real row, so the first counts for both. */
  private static Instruction withMirrorImage(Instruction half, long length, Builder builder) {
    long width = sizesOf(half).get(2);
    ArrayLiteral counts = ArrayLiteral.allocate(Builder.resized(half, List.of(width)));
    for (long k = 0; k < width; k++) {
      counts.setDouble(k, isEnd(k, length) ? 1 : 2);
    }
    Instruction weights = builder.broadcast(builder.constant(counts), sizesOf(half), List.of(2));
    return builder.apply(Opcode.MULTIPLY, half, weights);
  }

  private static Instruction stack(Instruction complex, Builder builder) {
    ArrayShape part = complex.arrayShape().withType(complex.arrayShape().type().componentType());
    return builder.concatenate(
        List.of(
            builder.make(Opcode.REAL, part, List.of(complex), NONE),
            builder.make(Opcode.IMAG, part, List.of(complex), NONE)),
        1);
  }

  private static Instruction unstack(Instruction parts, ElementType type, Builder builder) {
    Instruction real = builder.slice(parts, 1, 0, 1);
    Instruction imaginary = builder.slice(parts, 1, 1, 2);
    return builder.make(
        Opcode.COMPLEX, real.arrayShape().withType(type), List.of(real, imaginary), NONE);
  }
}
