package dev.millrace.compiler.pass.fft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.compiler.pass.Passes;
import dev.millrace.compiler.pass.Rewrites;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Fft.Kind;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Precision;
import dev.millrace.hlo.rewrite.Rewriter;
import dev.millrace.hlo.text.HloPrinter;
import dev.millrace.hlo.verify.HloVerifier;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class FftExpansionTest {
  private static final Engine ENGINE = Engine.create();

  @AfterAll
  static void close() {
    ENGINE.close();
  }

  @ParameterizedTest
  @CsvSource({
    "3, 1",
    "'', 2",
    "1, 3",
    "2 3, 8",
    "5, 27",
    "40, 32",
    "2, 33",
    "3, 74",
    "2, 127",
    "'', 254",
    "7, 360",
    "3, 1000",
    "2, 1331",
    "4, 2048",
    "'', 44100",
    "'', 13 16",
    "2, 1 6",
    "3, 6 1",
    "'', 48 70",
    "2, 3 4 5",
    "'', 36 2 34"
  })
  void errorsStayWithinAFewRoundings(String batch, String lengths) {
    for (Kind kind : Kind.values()) {
      for (ElementType type : List.of(ElementType.C64, ElementType.C128)) {
        HloModule module = transform(kind, type, batch, lengths);
        ArrayLiteral input = noise(module);
        assertThat(all(optimized(module), Opcode.FFT)).isEmpty();
        assertClose(run(module, input), module, input);
      }
    }
  }

  @ParameterizedTest
  @EnumSource
  void everyShortLengthIsRight(Kind kind) {
    for (int length = 1; length <= 130; length++) {
      HloModule module = transform(kind, ElementType.C128, "", Integer.toString(length));
      ArrayLiteral input = noise(module);
      assertClose(evaluate(optimized(module), input), module, input);
    }
  }

  @ParameterizedTest
  @EnumSource
  void aNonFiniteValueSpoilsItsOwnRowOnly(Kind kind) {
    HloModule module = transform(kind, ElementType.C64, "4", "96");
    ArrayLiteral input = noise(module);
    double[] clean = run(module, input);
    long row = input.positions() / 4;
    input.setDouble(row + 6, Double.NaN);
    input.setDouble(2 * row + 6, Double.POSITIVE_INFINITY);
    double[] got = run(module, input);
    int width = got.length / 4;
    int step = kind == Kind.IRFFT ? 1 : 2;
    for (int i = 0; i < got.length; i++) {
      if (i < width || i >= 3 * width) {
        assertThat(got[i]).isEqualTo(clean[i]);
      } else if (i % step == 0) {
        assertThat(Double.isFinite(got[i])).as("at %d", i).isFalse();
      }
    }
  }

  @Test
  void theEndsOfAHalfSpectrumAreReal() {
    HloModule forward = transform(Kind.RFFT, ElementType.C64, "", "90");
    double[] spectrum = run(forward, noise(forward));
    assertThat(new double[] {spectrum[1], spectrum[91]}).containsOnly(0);

    HloModule inverse = transform(Kind.IRFFT, ElementType.C64, "", "90");
    ArrayLiteral input = noise(inverse);
    double[] clean = run(inverse, input);
    input.setDouble(1, Double.NaN);
    input.setDouble(91, Double.POSITIVE_INFINITY);
    assertThat(run(inverse, input)).isEqualTo(clean);
  }

  @Test
  void quarterTurnsAreExact() {
    HloModule module = transform(Kind.FFT, ElementType.C128, "", "4");
    ArrayShape shape = ArrayShape.of(ElementType.C128, 4);
    assertThat(run(module, ArrayLiteral.ofDoubles(shape, 1, 0, 2, 0, 3, 0, 4, 0)))
        .containsExactly(10, 0, -2, 2, -2, 0, -2, -2);
  }

  @Test
  void dotsKeepFullPrecision() {
    assertThat(all(optimized(transform(Kind.FFT, ElementType.C64, "8", "1024")), Opcode.DOT))
        .isNotEmpty()
        .allMatch(dot -> dot.attributes(Attributes.Dot.class).precision() == Precision.HIGHEST);
  }

  @ParameterizedTest
  @CsvSource({"131", "262 8", "2097152"})
  void largePrimesAndLongRowsStayOnTheHost(String lengths) {
    assertThat(all(optimized(transform(Kind.FFT, ElementType.C64, "", lengths)), Opcode.FFT))
        .hasSize(1);
  }

  @Test
  void aModuleGainsBoundedConstants() {
    HloModule module =
        Rewrites.parse(
            """
            x = c64[1048576] parameter(0)
            a = fft(x), fft_type=FFT, fft_length={1048576}
            b = fft(a), fft_type=FFT, fft_length={1048576}
            c = fft(b), fft_type=FFT, fft_length={1048576}
            """);
    assertThat(all(Rewriter.apply(module, FftExpansion.rule()), Opcode.FFT)).hasSize(1);
  }

  /** The error's norm is within four roundings of the result's. */
  private static void assertClose(double[] got, HloModule module, ArrayLiteral input) {
    double[] want = evaluate(module, input);
    double[] errors = IntStream.range(0, want.length).mapToDouble(i -> got[i] - want[i]).toArray();
    boolean single = input.type().componentType() == ElementType.F32;
    assertThat(norm(errors) / norm(want))
        .as(() -> HloPrinter.print(module))
        .isLessThan(4 * (single ? Math.ulp(1f) : Math.ulp(1.0)));
  }

  private static double[] evaluate(HloModule module, ArrayLiteral input) {
    return Rewrites.evaluate(module, List.of(input)).asArray().toDoubles();
  }

  private static HloModule transform(Kind kind, ElementType type, String batch, String lengths) {
    List<Long> sizes =
        Arrays.stream((batch + " " + lengths).strip().split(" ")).map(Long::valueOf).toList();
    List<Long> half = Axes.splice(sizes, sizes.size() - 1, List.of(sizes.getLast() / 2 + 1));
    ArrayShape operand =
        ArrayShape.of(
            kind == Kind.RFFT ? type.componentType() : type, kind == Kind.IRFFT ? half : sizes);
    return Rewrites.parse(
        "x = %s parameter(0)  y = fft(x), fft_type=%s, fft_length={%s}"
            .formatted(operand, kind, lengths.replace(' ', ',')));
  }

  private static ArrayLiteral noise(HloModule module) {
    ArrayLiteral input = ArrayLiteral.allocate(module.entry().parameters().getFirst().arrayShape());
    Random random = new Random(input.positions());
    for (long i = 0; i < input.positions(); i++) {
      input.setDouble(i, random.nextGaussian());
    }
    return input;
  }

  private static HloModule optimized(HloModule module) {
    return Passes.run(module, true, (_, stage) -> HloVerifier.verify(stage));
  }

  private static List<Instruction> all(HloModule module, Opcode opcode) {
    return new Rewrites(module).all(opcode);
  }

  private static double[] run(HloModule module, ArrayLiteral input) {
    return ENGINE
        .run(ENGINE.compile(HloPrinter.print(module), CompileOptions.on("cpu")), input)
        .asArray()
        .toDoubles();
  }

  private static double norm(double[] values) {
    return Math.sqrt(Arrays.stream(values).map(value -> value * value).sum());
  }
}
