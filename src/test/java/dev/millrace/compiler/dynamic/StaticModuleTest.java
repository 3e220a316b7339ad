package dev.millrace.compiler.dynamic;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.eval.Effects;
import dev.millrace.eval.Evaluator;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.text.HloParser;
import dev.millrace.hlo.text.HloPrinter;
import dev.millrace.hlo.verify.HloVerifier;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class StaticModuleTest {
  private static final String GROWING_LOOP =
      """
      more {
        state = (s32[], s32[6]) parameter(0)
        list = s32[6] get-tuple-element(state), index=1
        size = s32[] get-dimension-size(list), dimensions={0}
        wanted = s32[] get-tuple-element(state), index=0
        ROOT goes = pred[] compare(size, wanted), direction=LT
      }
      append {
        state = (s32[], s32[6]) parameter(0)
        list = s32[6] get-tuple-element(state), index=1
        size = s32[] get-dimension-size(list), dimensions={0}
        next = s32[] add(size, s32[] constant(1))
        longer = s32[6] set-dimension-size(list, next), dimensions={0}
        written = s32[6] dynamic-update-slice(longer, s32[1] reshape(next), size)
        wanted = s32[] get-tuple-element(state), index=0
        ROOT result = (s32[], s32[6]) tuple(wanted, written)
      }
      ENTRY main {
        wanted = s32[] parameter(0)
        start = s32[<=6] parameter(1)
        state = (s32[], s32[6]) tuple(wanted, start)
        end = (s32[], s32[6]) while(state), condition=more, body=append
        ROOT list = s32[6] get-tuple-element(end), index=1
      }
      """;

  @Test
  void leavesOrdinaryModulesAlone() {
    assertThat(StaticModule.of(HloParser.parse("x = f32[4] parameter(0)"))).isEmpty();
  }

  @Test
  void carriesSizesThroughALoopThatDoesNotMarkThem() {
    assertThat(run(GROWING_LOOP, "s32[] 4", "s32[2] {9, 8}"))
        .isEqualTo(literal("s32[4] {9,8,3,4}"));
  }

  @Test
  void joinsAStaticBranchWithADynamicOne() {
    String module =
        """
        same { ROOT x = f32[<=3] parameter(0) }
        full { x = f32[<=3] parameter(0) ROOT c = f32[3] constant({7, 7, 7}) }
        ENTRY main {
          p = pred[] parameter(0)
          x = f32[<=3] parameter(1)
          ROOT y = f32[3] conditional(p, x, x), true_computation=same, false_computation=full
        }
        """;
    assertThat(run(module, "pred[] true", "f32[1] {5}")).isEqualTo(literal("f32[1] {5}"));
    assertThat(run(module, "pred[] false", "f32[1] {5}")).isEqualTo(literal("f32[3] {7, 7, 7}"));
  }

  @Test
  void reshapesTheActualElements() {
    String module =
        """
        x = s32[2,<=3] parameter(0)
        flat = s32[<=6] reshape(x)
        rows = s32[] constant(1)
        columns = s32[] get-dimension-size(flat), dimensions={0}
        tall = s32[<=6,<=1] dynamic-reshape(flat, columns, rows)
        square = s32[<=2,<=3] dynamic-reshape(tall, s32[] constant(2), s32[] constant(2))
        ROOT all = (s32[<=6], s32[<=2,<=3]) tuple(flat, square)
        """;
    assertThat(run(module, "s32[2,2] {{1, 2}, {3, 4}}"))
        .isEqualTo(literal("(s32[4], s32[2,2]) ({1, 2, 3, 4}, {{1, 2}, {3, 4}})"));
  }

  @Test
  void runsTheCustomCallsOfOptimizedDumps() {
    String module =
        """
        x = f32[<=4] parameter(0)
        padded = (f32[4], s32[]) custom-call(x), custom_call_target="PadToStatic"
        data = f32[4] get-tuple-element(padded), index=0
        size = s32[] get-tuple-element(padded), index=1
        twice = f32[4] add(data, data)
        ROOT y = f32[<=4] custom-call(twice, size), custom_call_target="SliceToDynamic"
        """;
    assertThat(run(module, "f32[2] {1, 2}")).isEqualTo(literal("f32[2] {2, 4}"));
  }

  @Test
  void reportsASizePastItsBoundFromInsideALoop() {
    String fixedTrips =
        GROWING_LOOP
            .replace("compare(size, wanted)", "compare(s32[] constant(0), wanted)")
            .replace(
                "tuple(wanted, written)", "tuple(s32[] add(wanted, s32[] constant(-1)), written)");
    assertThatThrownBy(
            () -> runStatic(HloParser.parse(fixedTrips), literals("s32[] 9", "s32[0] {}")))
        .hasMessage(
            "set-dimension-size 'longer': the size of dimension 0 must be from 0 to 6, not 7");
  }

  @Test
  void aSizeOfOneIsRepeatedByElementwiseOperations() {
    String module = "a = s32[<=2,<=3] parameter(0) b = s32[<=2,<=3] parameter(1) s = add(a, b)";
    assertThat(run(module, "s32[1,3] {{1, 2, 3}}", "s32[2,1] {{10}, {20}}"))
        .isEqualTo(literal("s32[2,3] {{11, 12, 13}, {21, 22, 23}}"));
    assertThat(run(module, "s32[1,1] {{1}}", "s32[0,2] {}")).isEqualTo(literal("s32[0,2] {}"));
  }

  @Test
  void aStaticOperandFitsADynamicOneWhateverItsMarks() {
    String module =
        """
        sum { a = s32[<=3] parameter(0) b = s32[<=3] parameter(1) s = s32[<=3] add(a, b) }
        main {
          x = s32[<=3] parameter(0)
          ten = s32[<=3] broadcast(s32[] constant(10)), dimensions={}
          y = s32[<=3] call(x, ten), to_apply=sum
        }
        """;
    assertThat(run(module, "s32[2] {1, 2}")).isEqualTo(literal("s32[2] {11, 12}"));
    assertThat(run(module, "s32[1] {1}")).isEqualTo(literal("s32[1] {11}"));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          s32[<=4] add(a, b)                                                | 2 | 3
          s32[<=4] maximum(a, s32[<=4] negate(b))                           | 2 | 4
          s32[<=4] clamp(a, a, b)                                           | 0 | 2
          s32[] dot(a, b), lhs_contracting_dims={0}, rhs_contracting_dims={0} | 1 | 4
          s32[2,<=4] concatenate(s32[1,<=4] reshape(a), s32[1,<=4] reshape(b)), dimensions={0} | 3 | 2
          """)
  void otherSizesThatDisagreeAreNamed(String operation, int one, int other) {
    assertRefused(
        "a = s32[<=4] parameter(0) b = s32[<=4] parameter(1) y = " + operation,
        List.of(zeros(one), zeros(other)),
        "'y': its operands have the dynamic sizes %d and %d".formatted(one, other));
  }

  @Test
  void aConditionMayCompareDynamicArrays() {
    String module =
        """
        any { a = pred[] parameter(0) b = pred[] parameter(1) c = or(a, b) }
        more {
          s = (s32[<=4], s32[<=4]) parameter(0)
          a = get-tuple-element(s), index=0
          b = get-tuple-element(s), index=1
          less = pred[<=4] compare(a, b), direction=LT
          go = pred[] reduce(less, pred[] constant(false)), dimensions={0}, to_apply=any
        }
        twice {
          s = (s32[<=4], s32[<=4]) parameter(0)
          a = get-tuple-element(s), index=0
          b = get-tuple-element(s), index=1
          t = tuple(add(a, a), b)
        }
        main {
          s = tuple(s32[<=4] parameter(0), s32[<=4] parameter(1))
          w = (s32[<=4], s32[<=4]) while(s), condition=more, body=twice
          a = get-tuple-element(w), index=0
        }
        """;
    assertThat(run(module, "s32[2] {1, 3}", "s32[2] {7, 7}")).isEqualTo(literal("s32[2] {8, 24}"));
    assertRefused(
        module,
        List.of(zeros(2), literal("s32[3] {7, 7, 7}")),
        "'less': its operands have the dynamic sizes 2 and 3");
  }

  private static Literal zeros(int size) {
    return ArrayLiteral.allocate(ArrayShape.of(ElementType.S32, size));
  }

  private static void assertRefused(String text, List<Literal> arguments, String message) {
    HloModule module = HloParser.parse(text);
    assertThatThrownBy(() -> runStatic(module, arguments)).hasMessageContaining(message);
    assertThatThrownBy(() -> evaluate(module, arguments)).hasMessageContaining(message);
  }

  @Test
  void batchNormCountsOnlyTheActualRows() {
    String module =
        """
        x = f32[<=5,2] parameter(0)
        upstream = f32[<=5,2] parameter(1)
        scale = f32[2] constant({1, 2})
        norm = (f32[<=5,2], f32[2], f32[2]) batch-norm-training(x, scale, scale), epsilon=0, feature_index=1
        mean = f32[2] get-tuple-element(norm), index=1
        variance = f32[2] get-tuple-element(norm), index=2
        grad = (f32[<=5,2], f32[2], f32[2]) batch-norm-grad(x, scale, mean, variance, upstream), epsilon=0, feature_index=1
        ROOT all = ((f32[<=5,2], f32[2], f32[2]), (f32[<=5,2], f32[2], f32[2])) tuple(norm, grad)
        """;
    assertThat(
            run(
                    module,
                    "f32[4,2] {{1, 0}, {3, 8}, {1, 8}, {3, 0}}",
                    "f32[4,2] {{4, 8}, {0, 0}, {0, 0}, {0, 0}}")
                .leaves())
        .isEqualTo(
            literals(
                "f32[4,2] {{0, 0}, {2, 4}, {0, 4}, {2, 0}}",
                "f32[2] {2, 4}",
                "f32[2] {1, 16}",
                "f32[4,2] {{2, 2}, {0, 0}, {-2, 0}, {0, -2}}",
                "f32[2] {-4, -8}",
                "f32[2] {4, 8}"));
  }

  @Test
  void solvesAsManySystemsAsThereAre() {
    String module =
        """
        a = f32[<=3,2,2] parameter(0)
        b = f32[3,2,1] constant({{{2}, {5}}, {{1}, {1}}, {{1}, {1}}})
        x = f32[<=3,2,1] triangular-solve(a, b), left_side=true, lower=true
        """;
    assertThat(run(module, "f32[1,2,2] {{{2, 0}, {1, 2}}}"))
        .isEqualTo(literal("f32[1,2,1] {{{1}, {2}}}"));
  }

  @Test
  void refusesWhatItCannotDo() {
    HloModule module =
        HloParser.parse("x = c64[<=4] parameter(0) y = fft(x), fft_type=FFT, fft_length={4}");
    assertThatThrownBy(() -> StaticModule.of(module))
        .hasMessage("fft 'y': it cannot take the dynamic dimensions of c64[<=4]");
    assertThatThrownBy(
            () ->
                runStatic(HloParser.parse("x = f32[<=1] parameter(0)"), literals("f32[2] {1, 2}")))
        .hasMessage("argument 0 holds f32[2], which does not fit f32[<=1]");
  }

  /** The static module's result, which must be the reference evaluator's too. */
  private static Literal run(String text, String... arguments) {
    HloModule module = HloParser.parse(text);
    HloVerifier.verify(module);
    Literal result = runStatic(module, literals(arguments));
    assertThat(result).isEqualTo(evaluate(module, literals(arguments)));
    return result;
  }

  private static Literal runStatic(HloModule module, List<Literal> arguments) {
    StaticModule rewritten = StaticModule.of(module).orElseThrow();
    HloVerifier.verify(rewritten.module());
    assertThat(HloPrinter.print(rewritten.module())).doesNotContain("<=", "dimension-size");
    List<Literal> padded =
        IntStream.range(0, arguments.size())
            .mapToObj(i -> rewritten.argument(i, arguments.get(i)))
            .toList();
    return rewritten.result(evaluate(rewritten.module(), padded));
  }

  private static Literal evaluate(HloModule module, List<Literal> arguments) {
    return new Evaluator(Effects.none()).evaluate(module.entry(), arguments);
  }

  private static List<Literal> literals(String... texts) {
    return Stream.of(texts).map(StaticModuleTest::literal).toList();
  }

  private static Literal literal(String shapeAndValue) {
    String text = "c = " + shapeAndValue.replaceFirst("(?<=[])]) ", " constant(") + ")";
    return HloParser.parse(text).entry().root().attributes(Attributes.Constant.class).value();
  }
}
