package dev.millrace.compiler;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.compiler.plan.Plan;
import dev.millrace.compiler.plan.Step;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.TestEngines;
import dev.millrace.hlo.Opcode;
import dev.millrace.status.PlacementReport;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Host and device placement. The copies are those that the device itself counted. */
class PlacementTest {
  /** Sums fed values, each times the step's number, so both sides need the counter. */
  private static final String FEED_LOOP =
      """
      more {
        s = (s32[], s32[], s32[], token[]) parameter(0)
        i = s32[] get-tuple-element(s), index=0
        limit = s32[] get-tuple-element(s), index=1
        sum = s32[] get-tuple-element(s), index=2
        ROOT go = pred[] compare(%s, limit), direction=LT
      }
      step {
        s = (s32[], s32[], s32[], token[]) parameter(0)
        i = s32[] get-tuple-element(s), index=0
        limit = s32[] get-tuple-element(s), index=1
        sum = s32[] get-tuple-element(s), index=2
        before = token[] get-tuple-element(s), index=3
        fed = (s32[], token[]) infeed(before)
        value = s32[] get-tuple-element(fed), index=0
        after = token[] get-tuple-element(fed), index=1
        one = s32[] constant(1)
        next = s32[] add(i, one)
        weighted = s32[] multiply(value, next)
        total = s32[] add(sum, weighted)
        ROOT r = (s32[], s32[], s32[], token[]) tuple(next, limit, total, after)
      }
      ENTRY e {
        limit = s32[] parameter(0)
        zero = s32[] constant(0)
        start = token[] after-all()
        s = (s32[], s32[], s32[], token[]) tuple(zero, limit, zero, start)
        w = (s32[], s32[], s32[], token[]) while(s), condition=more, body=step
        ROOT r = s32[] get-tuple-element(w), index=2
      }""";

  /** A job that repeats its loop takes no checkpoints, so every copy is one of its plan. */
  private static final int RUNS = 2;

  private final Engine engine = Engine.create();

  @AfterEach
  void close() {
    engine.close();
  }

  @Test
  void aCounterThatBothSidesNeedIsComputedOnBoth() {
    Executable executable = engine.compile(FEED_LOOP.formatted("i"), CompileOptions.on("cpu"));
    assertThat(run(executable, 50)).isEqualTo(scalar(2 * 1275));
    // The limit, once a run, and the result.
    assertThat(copiesToHost()).isEqualTo(RUNS + 1);
    PlacementReport report = executable.placement().orElseThrow();
    assertThat(report.clusters())
        .filteredOn(cluster -> cluster.instructions().contains("next"))
        .extracting(PlacementReport.Cluster::onHost)
        .containsExactlyInAnyOrder(true, false);
    assertThat(report.copiesBefore()).isEqualTo(1);
    assertThat(report.copiesAfter()).isEqualTo(1);
  }

  @Test
  void aPredicateOnFedDataIsCopiedAtEachStep() {
    Executable executable = engine.compile(FEED_LOOP.formatted("sum"), CompileOptions.on("cpu"));
    assertThat(run(executable, 110)).isEqualTo(scalar(110));
    // Eleven predicates a run, and the result.
    assertThat(copiesToHost()).isEqualTo(11 * RUNS + 1);
  }

  @Test
  void aWholeChainMovesToTheHostButRandomStateIsNeverCloned() {
    Executable executable =
        engine.compile(
            """
        ENTRY e {
          low = f32[] constant(1)
          high = f32[] constant(2)
          drawn = f32[] rng(low, high), distribution=rng_uniform
          doubled = f32[] add(drawn, drawn)
          bound = f32[] add(doubled, high)
          many = f32[64] rng(low, bound), distribution=rng_uniform
          ROOT r = (f32[], f32[], f32[64]) tuple(drawn, bound, many)
        }""",
            CompileOptions.on("cpu"));
    List<ArrayLiteral> results = engine.run(executable).leaves();
    assertThat((float) results.get(1).getDouble(0))
        .isEqualTo(2 * (float) results.get(0).getDouble(0) + 2);
    assertThat(copiesToHost()).isEqualTo(results.size());
    assertThat(hostOpcodes(TestEngines.planOf(executable)))
        .filteredOn(Opcode.RNG::equals)
        .hasSize(2);
    assertThat(executable.placement().orElseThrow().copiesBefore()).isEqualTo(1);
    assertThat(executable.placement().orElseThrow().copiesAfter()).isZero();
  }

  @Test
  void aLoopWithNoWorkForTheHostStaysOnTheDevice() {
    String pure =
        FEED_LOOP
            .formatted("i")
            .replace(
                "fed = (s32[], token[]) infeed(before)",
                "fed = (s32[], token[]) tuple(sum, before)");
    assertThat(TestEngines.planOf(engine.compile(pure, CompileOptions.on("cpu"))).steps())
        .anyMatch(Step.While.class::isInstance)
        .allMatch(Step::isDeviceOnly);
  }

  private static List<Opcode> hostOpcodes(Plan plan) {
    return plan.allSteps().stream()
        .filter(Step.Evaluate.class::isInstance)
        .map(step -> ((Step.Evaluate) step).instruction().opcode())
        .toList();
  }

  private Literal run(Executable executable, long limit) {
    return engine
        .invoke(executable)
        .arguments(scalar(limit))
        .infeed(scalar(2), 50 * RUNS)
        .repeat(RUNS)
        .submit()
        .join()
        .literal();
  }

  private long copiesToHost() {
    return engine.devices().stream().mapToLong(device -> device.transfers().toHost()).sum();
  }

  private static ArrayLiteral scalar(long value) {
    return ArrayLiteral.ofLongs(ArrayShape.of(ElementType.S32), value);
  }
}
