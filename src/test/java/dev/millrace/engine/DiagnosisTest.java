package dev.millrace.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.engine.Finding.Kind;
import dev.millrace.status.ModuleGraph;
import dev.millrace.status.Profile;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DiagnosisTest {
  private static final String ENTROPY =
      """
      HloModule entropy
      ENTRY main {
        p = f32[2] parameter(0)
        logarithm = f32[2] log(p)
        term = f32[2] multiply(p, logarithm)
        ROOT negated = f32[2] negate(term)
      }
      """;

  /** The reference sums in f64, so for huge arguments only the device's dot overflows. */
  private static final String CANCELLING =
      """
      HloModule cancelling
      ENTRY main {
        x = f32[2] parameter(0)
        size = f32[2] abs(x)
        sign = f32[2] sign(x)
        product = f32[] dot(x, size), lhs_contracting_dims={0}, rhs_contracting_dims={0}
        spread = f32[2] broadcast(product), dimensions={}
        shifted = f32[2] add(spread, sign)
        ROOT squashed = f32[2] sine(shifted)
      }
      """;

  /** As XLA dumps it: the root is taken in a library's function, which is called twice. */
  private static final String TRACED =
      """
      HloModule traced

      FileNames
      1 "caf\\303\\251/model.py"
      2 "/env/site-packages/flax/linear.py"

      FileLocations
      1 {file_name_id=1 function_name_id=1 line=7}
      2 {file_name_id=2 function_name_id=1 line=300}
      3 {file_name_id=1 function_name_id=1 line=9}

      StackFrames
      1 {file_location_id=1 parent_frame_id=1}
      2 {file_location_id=2 parent_frame_id=2}
      3 {file_location_id=3 parent_frame_id=1}

      layer {
        p = f32[64,64] parameter(0)
        d = f32[64,64] dot(p, p), lhs_contracting_dims={1}, rhs_contracting_dims={0}, metadata={op_name="dot"}
        ROOT root = f32[64,64] sqrt(d), metadata={op_name="sqrt"}
      }
      ENTRY main {
        x = f32[64,64] parameter(0)
        a = f32[64,64] call(x), to_apply=layer, metadata={op_name="jit(f)/first/jit(layer)" stack_frame_id=2}
        ROOT b = f32[64,64] call(a), to_apply=layer, metadata={op_name="jit(f)/second/jit(layer)" stack_frame_id=3}
      }
      """;

  private static final String MASKED =
      """
      func.func @main(%x: tensor<2xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {
        %zero = stablehlo.constant dense<0.0> : tensor<2xf32>
        %keep = stablehlo.compare GT, %x, %zero : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xi1>
        %log = stablehlo.log %x : tensor<2xf32> loc("model.py":7:1)
        %a = stablehlo.select %keep, %log, %zero : tensor<2xi1>, tensor<2xf32>
        %less = stablehlo.subtract %a, %y : tensor<2xf32>
        %root = stablehlo.sqrt %less : tensor<2xf32> loc(callsite("site-packages/lib.py":1:1 at "model.py":9:1))
        return %root : tensor<2xf32>
      }
      """;

  @AutoClose private static final Engine engine = Engine.create();

  @ParameterizedTest
  @ValueSource(strings = {"cpu", "reference"})
  void findsTheFirstNaNAndInfinityOfEachReplica(String platform) {
    Result result =
        engine
            .invoke(engine.compile(ENTROPY, CompileOptions.on(platform)))
            .replicaArguments(List.of(List.of(Value.of(pair(1, 1))), List.of(Value.of(pair(1, 0)))))
            .findNonFinite(true)
            .run();
    assertThat(result.findings())
        .containsExactly(
            new Finding(Kind.NAN, 1, "term", "multiply", "f32[2]", 5, 3),
            new Finding(Kind.INFINITY, 1, "logarithm", "log", "f32[2]", 4, 3));
    assertThat(result.literals().getLast().asArray().getDouble(1)).isNaN();
  }

  @ParameterizedTest
  @ValueSource(strings = {"cpu", "reference"})
  void passesOverAMaskedNaNAndGivesTheUsersLine(String platform) {
    Invocation call =
        engine.invoke(engine.compile(MASKED, CompileOptions.on(platform))).findNonFinite(true);
    assertThat(call.arguments(pair(-1, 2), pair(0, 5)).run().findings())
        .map(it -> it.opcode() + " " + it.source())
        .containsExactly("sqrt model.py:9");
    assertThat(call.arguments(pair(-1, 2), pair(0, 0)).run().findings()).isEmpty();
  }

  @Test
  void findingsKernelsAndTimesLeadToTheCallsOfASharedFunction() {
    Executable executable = engine.compile(TRACED, CompileOptions.on("cpu"));
    Result result =
        engine.invoke(executable).randomArguments().seed(1).findNonFinite(true).profile(true).run();
    assertThat(result.findings())
        .map(it -> it.instruction() + " " + it.source())
        .containsExactly("root café/model.py:7");

    List<ModuleGraph.Kernel> kernels = executable.optimized().graph().kernels();
    assertThat(kernels)
        .map(it -> it.main().layer() + " " + it.main().line() + " " + it.main().source())
        .startsWith("first 24 café/model.py:7")
        .endsWith("second 25 café/model.py:9");
    assertThat(kernels.getLast().inputs()).containsExactly(kernels.size() - 2);
    assertThat(result.profile().orElseThrow().kernels())
        .map(Profile.KernelTime::name)
        .containsExactlyInAnyOrderElementsOf(
            kernels.stream().map(ModuleGraph.Kernel::name).toList());
  }

  @Test
  void aMismatchNamesTheInstructionThatDiverges() {
    assertThat(compare(pair(1e30, -1e30)))
        .containsExactly(new Finding(Kind.DIVERGENCE, 0, "product", "dot", "f32[]", 6, 3));
  }

  @Test
  void roundingIsNoDivergence() {
    assertThat(compare(pair(0.7, -0.3))).isEmpty();
  }

  private static List<Finding> compare(ArrayLiteral argument) {
    Executable executable = engine.compile(CANCELLING, CompileOptions.on("cpu"));
    return engine.invoke(executable).arguments(argument).compare(true).run().findings();
  }

  private static ArrayLiteral pair(double first, double second) {
    return ArrayLiteral.ofDoubles(ArrayShape.of(ElementType.F32, 2), first, second);
  }
}
