package dev.millrace.compiler.diagnose;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.compiler.diagnose.NonFiniteProbe.Sought;
import dev.millrace.compiler.pass.Passes;
import dev.millrace.compiler.pass.Rewrites;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.verify.HloVerifier;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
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
    Literal x = ArrayLiteral.ofDoubles(ArrayShape.of(ElementType.F32), start);
    assertThat(culprit(COUNTDOWN, Sought.NAN, x)).isEqualTo(nan);
    assertThat(culprit(COUNTDOWN, Sought.INFINITY, x)).isEqualTo(infinity);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          r = f32[2] select(positive, root, zeros)                                 | -1 2   |
          r = f32[2] select(positive, root, zeros)                                 | -1 0.5 | root
          r = f32[2] select(positive, zeros, root)                                 | -1 0.5 | logarithm
          r = f32[1] slice(root), slice={[1:2]}                                    | -1 0.5 | root
          r = f32[3] pad(root, zero), padding=-1_2                                 | -1 0.5 | root
          r = f32[4] concatenate(zeros, root), dimensions={0}                      | 2 0.5  | root
          r = f32[] reduce(root, zero), dimensions={0}, to_apply=add               | 0.5 -1 | logarithm
          r = s32[2] convert(root)                                                 | 2 0.5  | root
          n = pred[2] is-finite(root)  r = f32[2] select(n, root, zeros)           | -1 0.5 |
          n = f32[] constant(nan)  r = f32[2] broadcast(n), dimensions={}          | 2 2    | r
          n = s32[] constant(1)  d = f32[<=2] set-dimension-size(root, n), dimensions={0}  r = f32[<=2] negate(d) | 0.5 2 | root
          m = f32[2,3] broadcast(root), dimensions={0}  p = f32[3,3] iota(), iota_dimension=0  d = f32[3,2] dot(p, m), lhs_contracting_dims={0}, rhs_contracting_dims={1}  r = f32[3,1] slice(d), slice={[0:3],[1:2]} | -1 0.5 | root
          """)
  void followsEachElementToTheResult(String ending, String values, String expected) {
    String hlo =
        """
        add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT s = f32[] add(a, b) }
        ENTRY main { x = f32[2] parameter(0)  zero = f32[] constant(0)
          zeros = f32[2] broadcast(zero), dimensions={}
          positive = pred[2] compare(x, zeros), direction=GT
          logarithm = f32[2] log(x)  root = f32[2] sqrt(logarithm)
          %s }
        """
            .formatted(ending);
    double[] pair = Arrays.stream(values.split(" ")).mapToDouble(Double::parseDouble).toArray();
    Literal x = ArrayLiteral.ofDoubles(ArrayShape.of(ElementType.F32, 2), pair);
    assertThat(culprit(hlo, Sought.NAN, x)).isEqualTo(expected);
  }

  @Test
  void anInfinityThatVanishesIsNotReported() {
    String hlo =
        "ENTRY e { x = f32[] parameter(0)  l = f32[] log(x)  ROOT e = f32[] exponential(l) }";
    Literal zero = ArrayLiteral.ofDoubles(ArrayShape.of(ElementType.F32), 0);
    assertThat(culprit(hlo, Sought.INFINITY, zero)).isNull();
  }

  private static String culprit(String hlo, Sought sought, Literal argument) {
    NonFiniteProbe probe = new NonFiniteProbe(Rewrites.parse(hlo), sought);
    HloVerifier.verify(probe.module());
    Literal result = Rewrites.evaluate(probe.module(), List.of(argument));
    if (!hlo.contains("<=")) {
      HloModule optimized = Passes.run(probe.module(), true);
      assertThat(Rewrites.evaluate(optimized, List.of(argument))).isEqualTo(result);
    }
    return probe.culprit(result).map(Instruction::name).orElse(null);
  }
}
