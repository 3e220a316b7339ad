package dev.millrace.compiler.fft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.backend.cpu.CodePath;
import dev.millrace.backend.cpu.CpuBackend;
import dev.millrace.compiler.Compiler;
import dev.millrace.compiler.pass.Passes;
import dev.millrace.compiler.pass.Rewrites;
import dev.millrace.compiler.plan.Allocation;
import dev.millrace.compiler.plan.Plan;
import dev.millrace.compiler.plan.Step;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.TestEngines;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Fft.Kind;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.text.HloPrinter;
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
import org.junit.jupiter.params.provider.ValueSource;

class FftKernelsTest {
  private static final Engine ENGINE = Engine.create();

  @AfterAll
  static void close() {
    ENGINE.close();
  }

  @ParameterizedTest
  @CsvSource({
    "3, 1",
    "1, 3",
    "2 3, 8",
    "40, 32",
    "3, 74",
    "4, 2048",
    "'', 44100",
    "'', 13 16",
    "2, 1 6",
    "3, 6 1",
    "2, 3 4 5",
    "'', 36 2 34",
    "'', 37 82",
    "2, 31",
    "'', 2"
  })
  void errorsStayWithinAFewRoundings(String batch, String lengths) {
    for (Kind kind : Kind.values()) {
      for (ElementType type : List.of(ElementType.C64, ElementType.C128)) {
        HloModule module = transform(kind, type, batch, lengths);
        ArrayLiteral input = noise(module);
        assertClose(run(module, input), module, input);
      }
    }
  }

  @ParameterizedTest
  @EnumSource
  void everyShortLengthIsRight(Kind kind) {
    for (int length = 1; length <= Integer.getInteger("lengths", 9); length++) {
      HloModule module = transform(kind, ElementType.C128, "", Integer.toString(length));
      ArrayLiteral input = noise(module);
      assertClose(run(module, input), module, input);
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
        assertThat(Double.isFinite(got[i] + got[i + step - 1])).as("at %d", i).isFalse();
      }
    }
  }

  /** The evaluator takes a long prime through a convolution too, so here the sums are the judge. */
  @ParameterizedTest
  @EnumSource(names = {"C64", "C128"})
  void aLongPrimeStaysWithinAFewRoundingsOfItsSums(ElementType type) {
    int n = 4099;
    HloModule module = transform(Kind.FFT, type, "", Integer.toString(n));
    ArrayLiteral input = noise(module);
    double[] x = input.toDoubles();
    double[] got = run(module, input);
    double[] errors = new double[2 * 40];
    double[] want = new double[errors.length];
    for (int i = 0; i < errors.length; i++) {
      int k = i / 2 * 103;
      int part = i % 2;
      want[i] =
          IntStream.range(0, n)
              .mapToDouble(
                  t ->
                      x[2 * t + part] * Roots.cosine((long) t * k, n)
                          + (1 - 2 * part) * x[2 * t + 1 - part] * Roots.sine((long) t * k, n))
              .sum();
      errors[i] = got[2 * k + part] - want[i];
    }
    assertThat(norm(errors) / norm(want))
        .isLessThan(4 * (type == ElementType.C64 ? Math.ulp(1f) : Math.ulp(1.0)));
  }

  @ParameterizedTest
  @EnumSource(names = {"RFFT", "IRFFT"})
  void everyCodePathIsRight(Kind kind) {
    HloModule module = transform(kind, ElementType.C64, "", "37 64");
    ArrayLiteral input = noise(module);
    for (CodePath path : List.of(CodePath.Portable.ARRAYS, CodePath.fastest())) {
      try (Engine engine = TestEngines.on(new CpuBackend(path, 2)).build()) {
        assertClose(run(engine, module, input), module, input);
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

  @ParameterizedTest
  @CsvSource({"3, 3", "2, 64", "2, 131", "'', 5 6", "2, 4 2 7"})
  void realInputTakesHalfASpectrum(String batch, String lengths) {
    String sizes = (batch + " " + lengths).strip().replace(' ', ',');
    HloModule module =
        Rewrites.parse(
            "x = f32[%s] parameter(0)  y = fft(c64[%1$s] convert(x)), fft_type=FFT, fft_length={%s}"
                .formatted(sizes, lengths.replace(' ', ',')));
    assertThat(new Rewrites(Passes.run(module, true)).all(Opcode.FFT))
        .extracting(fft -> fft.attributes(Attributes.Fft.class).kind())
        .containsExactly(Kind.RFFT);
    ArrayLiteral input = noise(module);
    assertClose(run(module, input), module, input);
  }

  @ParameterizedTest
  @ValueSource(strings = {"16777216", "100000007"})
  void aLongTransformIsCompiledWithFewConstants(String length) {
    Plan plan =
        Compiler.compile(
            transform(Kind.FFT, ElementType.C64, "", length), new CpuBackend().target(), true);
    assertThat(plan.steps()).noneMatch(Step.Evaluate.class::isInstance);
    assertThat(plan.allocations())
        .filteredOn(it -> it instanceof Allocation.Constant || it instanceof Allocation.Prepared)
        .allMatch(it -> it.bytes() <= 64 << 10);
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

  private static double[] run(HloModule module, ArrayLiteral input) {
    return run(ENGINE, module, input);
  }

  private static double[] run(Engine engine, HloModule module, ArrayLiteral input) {
    return engine
        .run(engine.compile(HloPrinter.print(module), CompileOptions.on("cpu")), input)
        .asArray()
        .toDoubles();
  }

  private static double norm(double[] values) {
    return Math.sqrt(Arrays.stream(values).map(value -> value * value).sum());
  }
}
