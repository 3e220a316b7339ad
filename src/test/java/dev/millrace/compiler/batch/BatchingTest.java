package dev.millrace.compiler.batch;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.compiler.pass.Rewrites;
import dev.millrace.compiler.shard.ShardUnrolling;
import dev.millrace.engine.Engine;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.text.HloPrinter;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.testing.EveryPlatform;
import dev.millrace.testing.SharedCases;
import dev.millrace.testing.Tolerance;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Timeout(60)
class BatchingTest {
  /** Counts down to zero, and so never ends for a negative number. */
  private static final String COUNTDOWN =
      """
      nonzero { n = s64[] parameter(0)  r = pred[] compare(n, s64[] constant(0)), direction=NE }
      less { n = s64[] parameter(0)  r = s64[] subtract(n, s64[] constant(1)) }
      down { n = s64[] parameter(0)  r = s64[] while(n), condition=nonzero, body=less }
      same { n = s64[] parameter(0) }
      """;

  @Test
  void aProductWithWeightsBecomesOneLargerProduct() {
    HloModule batch =
        batching(
                "x = f32[1,4] parameter(0)  w = f32[4,8] parameter(1)  y = f32[1,8] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
                1)
            .module(16);

    assertThat(batch.instructions(Opcode.DOT::equals))
        .singleElement()
        .satisfies(
            dot ->
                assertThat(Builder.shapesOf(dot.operands()))
                    .hasToString("[f32[16,1,4], f32[4,8]]"));
  }

  @Test
  void aLoopInABranchThatARowDoesNotTakeDoesNotRunForIt() {
    Batching batching =
        batching(
            COUNTDOWN
                + """
                ENTRY main {
                  n = s64[] parameter(0)
                  positive = pred[] compare(n, s64[] constant(0)), direction=GT
                  r = s64[] conditional(positive, n, n), true_computation=down, false_computation=same
                }
                """);

    assertThat(batching.timeVaries()).isTrue();
    assertRows(batching, List.of(), List.of("s64[] 3", "s64[] -5"), "s64[] 0", "s64[] -5");
  }

  @Test
  void anInnerLoopDoesNotRunForARowThatHasEnded() {
    Batching batching =
        batching(
            COUNTDOWN
                + """
                positive { n = s64[] parameter(0)  r = pred[] compare(n, s64[] constant(0)), direction=GT }
                step {
                  n = s64[] parameter(0)
                  zero = s64[] while(n), condition=nonzero, body=less
                  r = s64[] add(zero, s64[] subtract(n, s64[] constant(3)))
                }
                ENTRY main { n = s64[] parameter(0)  r = s64[] while(n), condition=positive, body=step }
                """);

    assertRows(batching, List.of(), List.of("s64[] 1", "s64[] 11"), "s64[] -2", "s64[] -1");
  }

  @Test
  void aCounterStaysSharedInALoopWhoseLengthDiffers() {
    Batching batching =
        batching(
            """
            more {
              s = (s32[], s32[], f32[2], f32[3,2,2]) parameter(0)
              i = s32[] get-tuple-element(s), index=0
              n = s32[] get-tuple-element(s), index=1
              r = pred[] compare(i, n), direction=LT
            }
            layer {
              s = (s32[], s32[], f32[2], f32[3,2,2]) parameter(0)
              i = s32[] get-tuple-element(s), index=0
              n = s32[] get-tuple-element(s), index=1
              x = f32[2] get-tuple-element(s), index=2
              all = f32[3,2,2] get-tuple-element(s), index=3
              zero = s32[] constant(0)
              one = f32[1,2,2] dynamic-slice(all, i, zero, zero), dynamic_slice_sizes={1,2,2}
              y = f32[2] dot(x, f32[2,2] reshape(one)), lhs_contracting_dims={0}, rhs_contracting_dims={0}
              r = (s32[], s32[], f32[2], f32[3,2,2]) tuple(s32[] add(i, s32[] constant(1)), n, y, all)
            }
            ENTRY main {
              all = f32[3,2,2] parameter(0)
              n = s32[] parameter(1)
              s = (s32[], s32[], f32[2], f32[3,2,2]) tuple(s32[] constant(0), n, f32[2] constant({1, 2}), all)
              last = (s32[], s32[], f32[2], f32[3,2,2]) while(s), condition=more, body=layer
              i = s32[] get-tuple-element(last), index=0
              y = f32[2] get-tuple-element(last), index=2
              r = f32[3] concatenate(y, f32[1] reshape(f32[] convert(i))), dimensions={0}
            }
            """,
            0);

    assertThat(batching.module(3).instructions(Opcode.DOT::equals))
        .singleElement()
        .satisfies(dot -> assertThat(dot.operand(1).shape()).hasToString("f32[2,2]"));
    assertRows(
        batching,
        List.of("f32[3,2,2] {{{0,1},{1,0}}, {{2,0},{0,3}}, {{nan,0},{0,1}}}"),
        List.of("s32[] 2", "s32[] 0", "s32[] 3"),
        "f32[3] {4, 3, 2}",
        "f32[3] {1, 2, 0}",
        "f32[3] {nan, 3, 3}");
  }

  @Test
  void anUpdateOutOfRangeIsClampedWithinItsOwnRow() {
    Batching batching =
        batching(
            """
            at = u64[] parameter(0)
            r = s32[3] dynamic-update-slice(s32[3] constant({1, 2, 3}), s32[1] constant({9}), at)
            """);

    assertThat(batching.timeVaries()).isFalse();
    assertRows(
        batching,
        List.of(),
        List.of("u64[] 18446744073709551615", "u64[] 0", "u64[] 4"),
        "s32[3] {1, 2, 9}",
        "s32[3] {9, 2, 3}",
        "s32[3] {1, 2, 9}");
  }

  @Test
  void eachCallerDrawsItsOwnRandomNumbers() {
    HloModule batch =
        batching("r = f32[8] rng(f32[] constant(0), f32[] constant(1)), distribution=rng_uniform")
            .module(4);

    try (Engine engine = Engine.create()) {
      assertThat(engine.run(engine.compile(HloPrinter.print(batch))).leaves())
          .hasSize(4)
          .doesNotHaveDuplicates();
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          x = f32[2] parameter(0)  r = token[] outfeed(x, token[] after-all()) | its outfeed must run once for each request
          x = f32[2] parameter(0)  r = f32[2] all-reduce(x), to_apply=sum     | its all-reduce must run once for each request
          x = f32[<=2] parameter(0)                                           | it has sizes that are known only as it runs
          """)
  void whatCannotBeMappedSaysWhy(String text, String reason) {
    assertThatThrownBy(() -> batching(text)).hasMessage(reason);
  }

  @ParameterizedTest
  @CsvSource({
    "1, 1024, 1024,",
    "16, 1024, 1024,",
    "1, 64, 64, only 16384 bytes",
    "128, 1024, 1024, arithmetic",
    "8, 65536, 8, copying"
  })
  void aBatchGainsWhereReadingWeightsTakesTheTime(int m, int k, int n, String reason) {
    String text =
        "x = f32[%d,%d] parameter(0)  w = f32[%d,%d] parameter(1)".formatted(m, k, k, n)
            + "  y = f32[%d,%d] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}"
                .formatted(m, n);

    Optional<String> why = batching(text, 1).whyNoGain(8);

    if (reason == null) {
      assertThat(why).isEmpty();
    } else {
      assertThat(why.orElseThrow()).contains(reason);
    }
  }

  /** These have what the generator lacks, such as linear algebra and FFTs. */
  @TestFactory
  Stream<DynamicTest> theSharedCasesKeepTheirResults() {
    return DynamicTest.stream(
        SharedCases.sample(3).stream().filter(SharedCases.Case::isPlain),
        SharedCases.Case::name,
        BatchingTest::assertBothRowsAreRight);
  }

  private static void assertBothRowsAreRight(SharedCases.Case shared) {
    Batching batching;
    try {
      batching = Batching.of(ShardUnrolling.apply(shared.module()), Set.of());
    } catch (MillraceException e) {
      assertThat(e).hasMessageMatching(".*(once for each request|only as it runs|several devices)");
      return;
    }
    List<Literal> twice =
        shared.arguments().getFirst().stream()
            .<Literal>map(it -> new TupleLiteral(List.of(it, it)))
            .toList();
    Literal both = Rewrites.evaluate(batching.module(2), twice);
    ((TupleLiteral) both).elements().forEach(row -> shared.assertResult(0, row));
  }

  private static Batching batching(String text, Integer... weights) {
    return Batching.of(Rewrites.parse(text), Set.of(weights));
  }

  /** For a module whose last parameter is its one input. */
  private static void assertRows(
      Batching batching, List<String> weights, List<String> rows, String... expected) {
    List<Literal> arguments = new ArrayList<>(weights.stream().map(EveryPlatform::array).toList());
    arguments.add(new TupleLiteral(rows.stream().map(EveryPlatform::array).toList()));
    Literal answers = Rewrites.evaluate(batching.module(rows.size()), arguments);
    Tolerance.EXACT.assertClose(
        answers, new TupleLiteral(Stream.of(expected).map(EveryPlatform::array).toList()));
  }
}
