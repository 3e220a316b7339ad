package dev.millrace.compiler.pass.normalize;

import static dev.millrace.hlo.Attributes.None.NONE;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Fft.Kind;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Computes half the spectrum of real input, and mirrors it.
 *
 * <pre>
 * y = c64[8] fft(convert(x))   =>   h = c64[5] rfft(x), y = concatenate(h, conj(reverse(h[1:4])))
 * </pre>
 */
public final class RealFftNormalization {
  public static final Rule RULE =
      Rule.of("real-fft-normalization", RealFftNormalization::rewrite, Opcode.FFT);

  private RealFftNormalization() {}

  private static @Nullable Instruction rewrite(Instruction fft, Builder builder) {
    Attributes.Fft attributes = fft.attributes(Attributes.Fft.class);
    Instruction operand = fft.operand(0);
    long length = attributes.lengths().getLast();
    if (attributes.kind() != Kind.FFT
        || length <= 2
        || operand.opcode() != Opcode.CONVERT
        || operand.operand(0).arrayShape().type().isComplex()) {
      return null;
    }
    ElementType type = fft.arrayShape().type();
    Instruction half =
        builder.make(
            Opcode.FFT,
            List.of(builder.convert(operand.operand(0), type.componentType())),
            new Attributes.Fft(Kind.RFFT, attributes.lengths()));
    int last = fft.arrayShape().rank() - 1;
    Instruction mirror =
        builder.reverse(builder.slice(half, last, 1, (length + 1) / 2), List.of(last));
    for (int d = last + 1 - attributes.lengths().size(); d < last; d++) {
      mirror = negateFrequencies(mirror, d, builder);
    }
    ArrayShape part = mirror.arrayShape().withType(type.componentType());
    List<Instruction> conjugate =
        List.of(
            builder.make(Opcode.REAL, part, List.of(mirror), NONE),
            builder.apply(Opcode.NEGATE, builder.make(Opcode.IMAG, part, List.of(mirror), NONE)));
    return builder.concatenate(
        List.of(half, builder.make(Opcode.COMPLEX, mirror.shape(), conjugate, NONE)), last);
  }

  private static Instruction negateFrequencies(Instruction array, int dimension, Builder builder) {
    long size = sizesOf(array).get(dimension);
    if (size <= 2) {
      return array;
    }
    Instruction others =
        builder.reverse(builder.slice(array, dimension, 1, size), List.of(dimension));
    return builder.concatenate(List.of(builder.slice(array, dimension, 0, 1), others), dimension);
  }
}
