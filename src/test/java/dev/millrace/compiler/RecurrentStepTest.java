package dev.millrace.compiler;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.compiler.plan.PlanText;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.TestEngines;
import dev.millrace.testing.Tolerance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RecurrentStepTest {
  @ParameterizedTest
  @CsvSource({"100, true", "256, false"})
  void aVectorTimesASmallCarriedMatrixIsALoop(int units, boolean isSmall) {
    String text =
        """
        more {
          p = (s32[], f32[%1$d], f32[%1$d,%1$d]) parameter(0)
          i = get-tuple-element(p), index=0
          go = compare(i, s32[] constant(3)), direction=LT
        }
        turn {
          p = (s32[], f32[%1$d], f32[%1$d,%1$d]) parameter(0)
          i = get-tuple-element(p), index=0
          h = get-tuple-element(p), index=1
          w = get-tuple-element(p), index=2
          d = f32[%1$d] dot(h, w), lhs_contracting_dims={0}, rhs_contracting_dims={0}
          t = tuple(add(i, s32[] constant(1)), tanh(d), w)
        }
        ENTRY main {
          h = f32[%1$d] parameter(0)
          w = f32[%1$d,%1$d] parameter(1)
          l = while(tuple(s32[] constant(0), h, w)), condition=more, body=turn
          r = get-tuple-element(l), index=1
        }
        """
            .formatted(units);
    try (Engine engine = Engine.create()) {
      Executable compiled = engine.compile(text, CompileOptions.on("cpu"));
      Executable reference = engine.compile(text, CompileOptions.on("reference"));
      assertThat(PlanText.of(TestEngines.planOf(compiled)).contains("Gemm"))
          .isEqualTo(!isSmall || Isa.available().isEmpty());
      new Tolerance(1e-3, 0)
          .assertClose(
              engine.invoke(compiled).seed(1).randomArguments().run().literal(),
              engine.invoke(reference).seed(1).randomArguments().run().literal());
    }
  }
}
