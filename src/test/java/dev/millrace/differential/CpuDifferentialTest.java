package dev.millrace.differential;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.backend.cpu.CodePath;
import dev.millrace.backend.cpu.CpuBackend;
import dev.millrace.backend.cpu.CpuPath;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.TestEngines;
import dev.millrace.hlo.text.HloParser;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class CpuDifferentialTest {
  static List<CodePath> codePaths() {
    return CpuPath.codePaths();
  }

  @ParameterizedTest
  @MethodSource("codePaths")
  void agreesWithTheReferenceWithAndWithoutPasses(CodePath path) {
    int threads = 2 + codePaths().indexOf(path) % 2;
    try (Engine engine = TestEngines.on(new CpuBackend(path, threads)).build()) {
      for (boolean runPasses : List.of(true, false)) {
        Differential.seeds(80).forEach(Differential.of(engine, "cpu", runPasses)::check);
      }
    }
  }

  @Test
  void aProductOfOneBitIntegersStartsFromTheirOne() {
    String hlo =
        """
      product { a = s1[] parameter(0) b = s1[] parameter(1) c = multiply(a, b) }
      main {
        x = s1[9] parameter(0)
        y = s1[] reduce(x, s1[] constant(-1)), dimensions={0}, to_apply=product
      }
      """;
    ArrayLiteral ones = ArrayLiteral.allocate(ArrayShape.of(ElementType.S1, 9));
    ones.data().fill((byte) -1);
    try (Engine engine = Engine.create()) {
      Literal product = engine.run(engine.compile(hlo, CompileOptions.on("cpu")), ones);
      assertThat(product.asArray().toLongs()).containsExactly(-1);
    }
  }

  @Test
  void aWrongAnswerIsFoundAndShrunkToItsCause() {
    Differential faulty =
        new Differential(
            sample ->
                new Sample(
                        HloParser.parse(sample.text().replace(" subtract(", " add(")),
                        sample.arguments())
                    .evaluate());

    assertThatThrownBy(() -> Differential.seeds(300).forEach(faulty::check))
        .hasMessageContainingAll("seed ", " subtract(")
        .satisfies(failure -> assertThat(failure.getMessage().lines()).hasSizeLessThan(15));
  }
}
