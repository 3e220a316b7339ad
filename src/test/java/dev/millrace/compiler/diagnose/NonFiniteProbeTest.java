package dev.millrace.compiler.diagnose;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.compiler.pass.Passes;
import dev.millrace.compiler.pass.Rewrites;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.verify.HloVerifier;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class NonFiniteProbeTest {
  /** Counts down three times from x, taking a logarithm in a branch and a root in a call. */
  private static final String COUNTDOWN =
      """
      rooted { p = f32[] parameter(0)  ROOT root = f32[] sqrt(p) }
      logged { p = f32[] parameter(0)  ROOT logarithm = f32[] log(p) }
      same { ROOT p = f32[] parameter(0) }
      test { s = STATE parameter(0)  i = s32[] get-tuple-element(s), index=0
        n = s32[] constant(3)  ROOT c = pred[] compare(i, n), direction=LT }
      step { s = STATE parameter(0)  i = s32[] get-tuple-element(s), index=0
        x = f32[] get-tuple-element(s), index=1  total = f32[] get-tuple-element(s), index=2
        one = s32[] constant(1)  j = s32[] add(i, one)
        minus = f32[] constant(-1)  y = f32[] add(x, minus)
        above = pred[] compare(y, minus), direction=GT
        l = f32[] conditional(above, y, y), true_computation=logged, false_computation=same
        r = f32[] call(y), to_apply=rooted
        both = f32[] multiply(l, r)  more = f32[] maximum(total, both)
        ROOT t = STATE tuple(j, y, more) }
      ENTRY main { x = f32[] parameter(0)  zero = s32[] constant(0)  least = f32[] constant(-inf)
        t = STATE tuple(zero, x, least)  ROOT l = STATE while(t), condition=test, body=step }
      """
          .replace("STATE", "(s32[], f32[], f32[])");

  @ParameterizedTest
  @CsvSource({"9,,", "3, both, logarithm", "0, root,", "NaN, x,", "Infinity,, x"})
  void namesTheFirstProducers(double start, String nan, String infinity) {
    NonFiniteProbe probe = new NonFiniteProbe(Rewrites.parse(COUNTDOWN));
    HloVerifier.verify(probe.module());
    Literal x = ArrayLiteral.ofDoubles(ArrayShape.of(ElementType.F32), start);
    for (HloModule module : List.of(probe.module(), Passes.run(probe.module(), true))) {
      Literal result = Rewrites.evaluate(module, List.of(x));
      assertThat(probe.firstNaN(result).map(Instruction::name).orElse(null)).isEqualTo(nan);
      assertThat(probe.firstInfinity(result).map(Instruction::name).orElse(null))
          .isEqualTo(infinity);
    }
  }
}
