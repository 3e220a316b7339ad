package dev.millrace.compiler;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.compiler.kernel.Gemm;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Operation;
import dev.millrace.compiler.kernel.Pipeline;
import dev.millrace.compiler.kernel.RowGroup;
import dev.millrace.compiler.kernel.Sort;
import dev.millrace.compiler.plan.Allocation;
import dev.millrace.compiler.plan.Plan;
import dev.millrace.compiler.plan.Step;
import dev.millrace.compiler.plan.Target;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.hlo.text.HloParser;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import dev.millrace.testing.Tolerance;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What fusion and buffer assignment make of a module. Each module is also run and checked. */
class PlanShapeTest {
  private static final Target TARGET =
      new Target(Set.of(ElementType.F32), 4096, 256 << 10, 8, 4, Optional.empty(), false);
  private static final Engine ENGINE = Engine.create();
  private static final String ADD =
      "add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT s = f32[] add(a, b) }\n";

  @AfterAll
  static void close() {
    ENGINE.close();
  }

  @Test
  void outputsThatShareWorkShareOneLoop() {
    Plan plan =
        plan(
            """
        ENTRY e {
          x = f32[300,70] parameter(0)
          e = f32[300,70] exponential(x)
          a = f32[300,70] add(e, x)
          t = f32[300,70] tanh(e)
          ROOT r = (f32[300,70], f32[300,70]) tuple(a, t)
        }""");
    assertThat(operations(plan))
        .singleElement()
        .isInstanceOfSatisfying(
            Loop.class,
            loop -> {
              assertThat(loop.extents()).containsExactly(21000L);
              assertThat(loop.stores()).hasSize(2);
            });
    assertThat(arenaBytes(plan)).isZero();
  }

  @Test
  void normalizingRowsNeedsNoArena() {
    Plan plan = plan(ADD + normalization(1, "300", 0));
    assertThat(operations(plan))
        .singleElement()
        .isInstanceOfSatisfying(RowGroup.class, group -> assertThat(group.rows()).isEqualTo(300));
    assertThat(arenaBytes(plan)).isZero();
  }

  @Test
  void columnsAreNotRows() {
    assertThat(operations(plan(ADD + normalization(0, "70", 1))))
        .hasSize(2)
        .allMatch(Loop.class::isInstance);
  }

  @Test
  void slicesAndTransposesAroundADotBecomeStrides() {
    Plan plan =
        plan(
            """
        ENTRY e {
          x = f32[40,96] parameter(0)
          left = f32[40,32] slice(x), slice={[0:40], [0:32]}
          right = f32[40,32] slice(x), slice={[0:40], [64:96]}
          q = f32[40,4,8] reshape(left)
          k = f32[40,4,8] reshape(right)
          d = f32[4,40,40] dot(q, k), lhs_batch_dims={1}, lhs_contracting_dims={2}, rhs_batch_dims={1}, rhs_contracting_dims={2}
          ROOT t = f32[40,4,40] transpose(d), dimensions={2,0,1}
        }""");
    assertThat(operations(plan)).singleElement().isInstanceOf(Gemm.class);
  }

  @Test
  void attentionNeverHoldsAllItsScores() {
    Plan plan =
        plan(
            ADD
                + """
        ENTRY e {
          q = f32[2,256,3,8] parameter(0)
          k = f32[2,256,3,8] parameter(1)
          s = f32[2,3,256,256] dot(q, k), lhs_batch_dims={0,2}, lhs_contracting_dims={3}, rhs_batch_dims={0,2}, rhs_contracting_dims={3}
          e = f32[2,3,256,256] exponential(s)
          zero = f32[] constant(0)
          sums = f32[2,3,256] reduce(e, zero), dimensions={3}, to_apply=add
          spread = f32[2,3,256,256] broadcast(sums), dimensions={0,1,2}
          p = f32[2,3,256,256] divide(e, spread)
          ROOT o = f32[2,3,256,8] dot(p, k), lhs_batch_dims={0,1}, lhs_contracting_dims={3}, rhs_batch_dims={0,2}, rhs_contracting_dims={1}
        }""");
    assertThat(operations(plan))
        .singleElement()
        .isInstanceOfSatisfying(
            Pipeline.class, pipeline -> assertThat(pipeline.stages()).hasSize(3));
    assertThat(arenaBytes(plan)).isZero();
  }

  @Test
  void imagesGoThroughAConvolutionAndItsPoolingOneByOne() {
    Plan plan =
        plan(
            ADD
                + """
        ENTRY e {
          x = f32[8,32,32,2] parameter(0)
          w = f32[3,3,2,16] parameter(1)
          c = f32[8,32,32,16] convolution(x, w), window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f
          zero = f32[] constant(0)
          ROOT p = f32[8,16,16,16] reduce-window(c, zero), window={size=1x2x2x1 stride=1x2x2x1}, to_apply=add
        }""");
    assertThat(operations(plan)).singleElement().isInstanceOf(Pipeline.class);
    assertThat(arenaBytes(plan)).isZero();
  }

  @Test
  void byteProductsUseAFloatGemmOnlyWhileItIsExact() {
    String hlo =
        """
        ENTRY e {
          lowest = s8[] constant(-128)
          x = s8[9,%1$d] parameter(0)
          all = s8[9,%1$d] broadcast(lowest), dimensions={}
          y = s8[9,%1$d] or(x, all)
          ROOT d = s32[9,9] dot(y, y), lhs_contracting_dims={1}, rhs_contracting_dims={1}
        }""";
    assertThat(operations(plan(hlo.formatted(1024)))).anyMatch(Gemm.class::isInstance);
    // Past that it takes f64, which the cpu has and this target has not.
    assertThat(operations(plan(hlo.formatted(9001)))).noneMatch(Gemm.class::isInstance);
  }

  @Test
  void aChainOfProductsReusesItsMemory() {
    StringBuilder hlo = new StringBuilder("ENTRY e {\n  t0 = f32[64,64] parameter(0)\n");
    for (int i = 1; i <= 10; i++) {
      hlo.append(
          "d%d = f32[64,64] dot(t%d, t0), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n"
              .formatted(i, i - 1));
      hlo.append("t%d = f32[64,64] logistic(d%d)\n".formatted(i, i));
    }
    assertThat(arenaBytes(plan(hlo + "}"))).isLessThanOrEqualTo(2 * 64 * 64 * 4);
  }

  @Test
  void aLoopUpdatesItsStateInPlaceEvenFromItsOwnRows() {
    Plan plan =
        plan(
            countedLoop(
                100,
                """
        zero = s32[] constant(0)
        row = f32[1,64] dynamic-slice(x, i, zero), dynamic_slice_sizes={1,64}
        changed = f32[1,64] sine(row)
        y = f32[128,64] dynamic-update-slice(x, changed, next, zero)
        """));
    assertThat(loop(plan).count()).isEqualTo(100);
    assertThat(loop(plan).body())
        .noneMatch(step -> step instanceof Step.Copy copy && copy.shape().elementCount() > 1);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "y = conditional(k, a, a, a), branch_computations={keep, mark, bump}",
        "y = conditional(k, a, a, a), branch_computations={bump, mark, keep}",
        "y = conditional(k, a, a), branch_computations={nested, nested}",
        "c = conditional(k, a, a), branch_computations={mark, keep}"
            + " y = conditional(k, tuple(next, c), tuple(i, c)), branch_computations={keep, bump}",
        "c = conditional(k, a, a), branch_computations={keep, bump}"
            + " old = f32[1,1] dynamic-slice(x, i, i), dynamic_slice_sizes={1,1}"
            + " new = f32[1,1] dynamic-slice(c, i, k), dynamic_slice_sizes={1,1}"
            + " y = dynamic-update-slice(c, subtract(old, new), k, k)",
        "p = f32[1,1] dynamic-slice(x, i, i), dynamic_slice_sizes={1,1}"
            + " q = f32[1,1] dynamic-slice(x, k, k), dynamic_slice_sizes={1,1}"
            + " y = dynamic-update-slice(dynamic-update-slice(x, q, i, i), p, k, k)"
      })
  void aLoopCopiesNoStateForItsBranchesOrItsOldElements(String update) {
    assertThat(largeCopies(loopWithBranches(update).body())).isZero();
  }

  @Test
  void aBranchThatComputesAllOfTheStatePaysForItsOwnCopy() {
    Step.Repeat loop =
        loopWithBranches(
            """
            c = conditional(k, a, a), branch_computations={mark, keep}
            y = conditional(k, tuple(i, c), tuple(i, c)), branch_computations={keep, mirror}
            """);
    List<List<Step>> branches = loop.body().stream().flatMap(s -> s.blocks().stream()).toList();
    assertThat(branches).map(PlanShapeTest::largeCopies).containsExactly(0L, 0L, 0L, 1L);
    assertThat(largeCopies(loop.body())).isOne();
  }

  @Test
  void aLongChainOfShufflesKeepsItsIndicesSmall() {
    StringBuilder hlo = new StringBuilder("c0 = f32[15,77] parameter(0)\n");
    for (int i = 1; i <= 60; i++) {
      hlo.append(
          """
          t%1$d = f32[35,33] transpose(f32[33,35] reshape(c%2$d)), dimensions={1,0}
          c%1$d = f32[15,77] reshape(t%1$d)
          """
              .formatted(i, i - 1));
    }
    assertThat(operations(plan(hlo.toString())))
        .flatMap(it -> it instanceof RowGroup group ? group.stages() : List.of((Loop) it))
        .flatMap(Loop::indices)
        .allMatch(index -> index.divisions() < 100);
  }

  @Test
  void aStencilGoesBackAndForthBetweenTwoBuffers() {
    Plan plan =
        plan(
            countedLoop(
                101,
                """
        mirrored = f32[128,64] reverse(x), dimensions={0}
        bent = f32[128,64] sine(mirrored)
        y = f32[128,64] subtract(bent, mirrored)
        """));
    assertThat(loop(plan).count()).isEqualTo(50);
    assertThat(plan.allSteps()).noneMatch(Step.Copy.class::isInstance);
  }

  @Test
  void aTopKSortsOnlyAsFarAsItNeeds() {
    Plan plan =
        plan(
            "ENTRY e { x = f32[9,500] parameter(0)  ROOT t = (f32[9,4], s32[9,4]) topk(x), k=4, largest=true }");
    assertThat(operations(plan))
        .filteredOn(Sort.class::isInstance)
        .singleElement()
        .extracting(sort -> ((Sort) sort).keep())
        .isEqualTo(4);
  }

  @Test
  void aVeryLongChainCompilesWithoutDeepRecursion() {
    StringBuilder hlo = new StringBuilder("ENTRY e {\n  v0 = s32[5] parameter(0)\n");
    for (int i = 1; i <= 20_000; i++) {
      hlo.append(
          "v%d = s32[5] %s(v%d, v%d)\n"
              .formatted(i, i % 2 == 0 ? "xor" : "add", i - 1, Math.max(0, i - 3)));
    }
    assertThat(operations(plan(hlo + "}"))).hasSizeLessThan(200);
  }

  @Test
  void branchesThatMultiplyWithoutEndAreRefused() {
    StringBuilder hlo = new StringBuilder("c0 { x = s32[] parameter(0)  ROOT y = s32[] not(x) }\n");
    for (int i = 1; i <= 60; i++) {
      hlo.append("c%d { x = s32[] parameter(0)  n = s32[] negate(x)\n".formatted(i));
      hlo.append(
          "  ROOT y = s32[] conditional(x, x, n), branch_computations={c%d, c%d} }\n"
              .formatted(i - 1, i - 1));
    }
    assertThatThrownBy(() -> Compiler.compile(HloParser.parse(hlo.toString()), TARGET, true))
        .hasMessageContaining("repeat more than");
  }

  private static String normalization(int reduced, String kept, int keptDimension) {
    return """
        ENTRY e {
          x = f32[300,70] parameter(0)
          e = f32[300,70] exponential(x)
          zero = f32[] constant(0)
          sums = f32[%s] reduce(e, zero), dimensions={%d}, to_apply=add
          spread = f32[300,70] broadcast(sums), dimensions={%d}
          ROOT r = f32[300,70] divide(e, spread)
        }"""
        .formatted(kept, reduced, keptDimension);
  }

  private static Step.Repeat loopWithBranches(String update) {
    String branches =
        """
        keep { ARGUMENTS }
        mark { ARGUMENTS  u = dynamic-update-slice(v, f32[1,1] constant({{7}}), j, j) }
        bump { ARGUMENTS
          at = s32[2] broadcast(j), dimensions={}
          e = f32[1,1] dynamic-slice(v, j, j), dynamic_slice_sizes={1,1}
          u = f32[128,64] scatter(v, at, f32[] reshape(e)), update_window_dims={}, inserted_window_dims={0,1},
            scatter_dims_to_operand_dims={0,1}, index_vector_dim=0, to_apply=add }
        mirror { ARGUMENTS  u = reverse(v), dimensions={0} }
        nested { ARGUMENTS  u = conditional(and(j, s32[] constant(2)), p, p), branch_computations={mark, keep} }
        """
            .replace(
                "ARGUMENTS",
                "p = (s32[], f32[128,64]) parameter(0)  j = get-tuple-element(p), index=0"
                    + "  v = get-tuple-element(p), index=1");
    String choice = "k = remainder(i, s32[] constant(3))  a = tuple(i, x)\n";
    return loop(plan(ADD + branches + countedLoop(100, choice + update)));
  }

  private static long largeCopies(List<Step> steps) {
    return steps.stream()
        .mapToLong(
            step ->
                step instanceof Step.Copy copy && copy.shape().elementCount() > 1
                    ? 1
                    : step.blocks().stream().mapToLong(PlanShapeTest::largeCopies).sum())
        .sum();
  }

  private static String countedLoop(int trips, String update) {
    return """
        more { s = (s32[], f32[128,64]) parameter(0)  i = s32[] get-tuple-element(s), index=0  n = s32[] constant(%d)
          ROOT go = pred[] compare(i, n), direction=LT }
        step { s = (s32[], f32[128,64]) parameter(0)
          i = s32[] get-tuple-element(s), index=0  x = f32[128,64] get-tuple-element(s), index=1
          one = s32[] constant(1)  next = s32[] add(i, one)
          %s
          ROOT r = (s32[], f32[128,64]) tuple(next, y) }
        ENTRY e { x = f32[128,64] parameter(0)  zero = s32[] constant(0)  s = (s32[], f32[128,64]) tuple(zero, x)
          w = (s32[], f32[128,64]) while(s), condition=more, body=step
          ROOT r = f32[128,64] get-tuple-element(w), index=1 }
        """
        .formatted(trips, update);
  }

  private static Plan plan(String hlo) {
    new Tolerance(1e-4, 1e-3).assertClose(run(hlo, "cpu"), run(hlo, "reference"));
    return Compiler.compile(HloParser.parse(hlo), TARGET, true);
  }

  private static Literal run(String hlo, String platform) {
    return ENGINE
        .invoke(ENGINE.compile(hlo, CompileOptions.on(platform)))
        .randomArguments()
        .seed(1)
        .repeat(2)
        .run()
        .literal();
  }

  private static List<Operation> operations(Plan plan) {
    return plan.allSteps().stream()
        .filter(Step.Launch.class::isInstance)
        .map(step -> ((Step.Launch) step).operation())
        .toList();
  }

  private static Step.Repeat loop(Plan plan) {
    return plan.steps().stream()
        .filter(Step.Repeat.class::isInstance)
        .map(Step.Repeat.class::cast)
        .findFirst()
        .orElseThrow();
  }

  private static long arenaBytes(Plan plan) {
    return plan.allocations().stream()
        .filter(Allocation.Arena.class::isInstance)
        .mapToLong(Allocation::bytes)
        .sum();
  }
}
