package dev.millrace.backend.cpu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.backend.cpu.x86.CodeUnit;
import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.differential.Differential;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.TestEngines;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.testing.LoopPrograms;
import dev.millrace.testing.Tolerance;
import java.time.Duration;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Whole modules as machine code, on each instruction set that this machine has. */
@ParameterizedClass(allowZeroInvocations = true)
@MethodSource("instructionSets")
class MachineCodeTest {
  private static final CompileOptions CPU = CompileOptions.on("cpu");

  /** Large enough for threads, blocks and prefetches, and multiples of nothing. */
  private static final int[][] SIZES = {{1031, 263}, {3, 70_001}, {40_009, 7}};

  private static final String COUNT_WHILE_POSITIVE =
      """
      HloModule counting
      positive {
        state = (f32[], s32[]) parameter(0)
        value = f32[] get-tuple-element(state), index=0
        zero = f32[] constant(0)
        ROOT more = pred[] compare(value, zero), direction=GT
      }
      lower {
        value = f32[] parameter(0)
        one = f32[] constant(1)
        ROOT less = f32[] subtract(value, one)
      }
      halve {
        value = f32[] parameter(0)
        half = f32[] constant(0.5)
        product = f32[] multiply(value, half)
        ROOT less = f32[] floor(product)
      }
      step {
        state = (f32[], s32[]) parameter(0)
        value = f32[] get-tuple-element(state), index=0
        turns = s32[] get-tuple-element(state), index=1
        one = s32[] constant(1)
        branch = s32[] subtract(turns, one)
        next = f32[] conditional(branch, value, value), branch_computations={halve, lower}
        more = s32[] add(turns, one)
        ROOT out = (f32[], s32[]) tuple(next, more)
      }
      ENTRY main {
        start = f32[] parameter(0)
        none = s32[] constant(0)
        first = (f32[], s32[]) tuple(start, none)
        last = (f32[], s32[]) while(first), condition=positive, body=step
        ROOT turns = s32[] get-tuple-element(last), index=1
      }
      """;

  private final Isa isa;
  @AutoClose private final Engine engine;

  MachineCodeTest(Isa isa) {
    this.isa = isa;
    this.engine = engine(new CodePath.Machine(isa), 3);
  }

  static Stream<Isa> instructionSets() {
    return Isa.available().stream();
  }

  @Test
  void randomModulesAgreeWithTheReference() {
    Differential.seeds(100).forEach(Differential.of(engine, "cpu", true)::check);
  }

  @ParameterizedTest
  @EnumSource
  void largeLoopsAgreeWithThePortableKernelsAndIgnoreTheThreadCount(LoopPrograms program) {
    try (Engine portable = engine(CodePath.Portable.ARRAYS, 2);
        Engine alone = engine(new CodePath.Machine(isa), 1)) {
      for (int[] size : SIZES) {
        if (program != LoopPrograms.SEGMENT_SUM || size[1] < 1000) {
          String hlo = program.hlo(size[0], size[1]);
          Literal actual = run(engine, hlo);
          new Tolerance(0, 1e-5).assertClose(actual, run(portable, hlo));
          Tolerance.EXACT.assertClose(actual, run(alone, hlo));
        }
      }
    }
  }

  @Test
  void aSmallLoopWithBranchesIsOneFunction() {
    Executable counting = engine.compile(COUNT_WHILE_POSITIVE, CPU);

    // Branch -1 is the last: 101 becomes 100, then 50, and then falls by one each turn.
    assertThat(engine.run(counting, scalar(101)).leaves().getFirst().getLong(0)).isEqualTo(52);
    assertThat(engine.executables().code(counting, "cpu")).containsOnlyOnce("  ret\n");
  }

  @Test
  void anEndlessLoopInMachineCodeStillTimesOut() {
    Executable counting = engine.compile(COUNT_WHILE_POSITIVE, CPU);

    assertThatThrownBy(
            () ->
                engine
                    .invoke(counting)
                    .arguments(scalar(Double.POSITIVE_INFINITY))
                    .timeout(Duration.ofMillis(100))
                    .run())
        .isInstanceOfSatisfying(
            MillraceException.class,
            failure -> assertThat(failure.fault()).isEqualTo(Fault.TIMEOUT));
    assertThat(engine.run(counting, scalar(1)).leaves().getFirst().getLong(0)).isEqualTo(1);
  }

  @Test
  void codeIsFreedWithItsExecutable() {
    long before = CodeUnit.installedBytes();
    Executable softmax = engine.compile(LoopPrograms.SOFTMAX.hlo(10, 100), CPU);
    engine.invoke(softmax).randomArguments().run();
    assertThat(CodeUnit.installedBytes()).isGreaterThan(before);

    engine.executables().delete(softmax.id());

    assertThat(CodeUnit.installedBytes()).isEqualTo(before);
  }

  private static Engine engine(CodePath path, int threads) {
    return TestEngines.on(new CpuBackend(path, threads)).build();
  }

  private static Literal run(Engine engine, String hlo) {
    return engine.invoke(engine.compile(hlo, CPU)).randomArguments().seed(1).run().literal();
  }

  private static Literal scalar(double value) {
    return ArrayLiteral.ofDoubles(ArrayShape.of(ElementType.F32), value);
  }
}
