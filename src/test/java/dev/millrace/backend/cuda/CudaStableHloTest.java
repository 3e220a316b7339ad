package dev.millrace.backend.cuda;

import static dev.millrace.testing.EveryPlatform.array;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.engine.Executable;
import dev.millrace.engine.Result;
import dev.millrace.frontend.stablehlo.SampleProgram;
import dev.millrace.tensor.Literal;
import dev.millrace.testing.Tolerance;
import java.io.IOException;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

@Tag(StandIn.TAG)
class CudaStableHloTest {
  @RegisterExtension static final OnGpus GPUS = new OnGpus();

  /** One with dynamic sizes, or with {@code -Dsample=all} all. */
  static Stream<SampleProgram> samples() throws IOException {
    boolean all = "all".equals(System.getProperty("sample"));
    return SampleProgram.all().stream()
        .filter(it -> all || it.toString().startsWith("sizes that follow"));
  }

  @ParameterizedTest
  @MethodSource("samples")
  void givesWhatTheSpecificationSays(SampleProgram sample) {
    Literal[] arguments = sample.arguments().toArray(Literal[]::new);
    Tolerance.EXACT.assertClose(
        GPUS.engine().run(GPUS.engine().compile(sample.text()), arguments), sample.result());
  }

  @Test
  void callbacksSeeWhatTheDeviceComputed() {
    Executable checked =
        GPUS.engine()
            .compile(
                """
                func.func @main(%x: tensor<f32>) -> tensor<f32> {
                  %y = stablehlo.multiply %x, %x : tensor<f32>
                  stablehlo.custom_call @xla_ffi_python_gpu_callback(%y) : (tensor<f32>) -> ()
                  %bad = stablehlo.compare LT, %y, %x : (tensor<f32>, tensor<f32>) -> tensor<i1>
                  %0 = "stablehlo.if"(%bad) ({
                    %e = stablehlo.custom_call @xla_ffi_python_gpu_callback() : () -> tensor<f32>
                    stablehlo.return %e : tensor<f32>
                  }, {
                    stablehlo.return %y : tensor<f32>
                  }) : (tensor<i1>) -> tensor<f32>
                  return %0 : tensor<f32>
                }
                """);
    assertThatThrownBy(() -> GPUS.engine().run(checked, array("f32[] 0.5")))
        .hasMessageContaining("reached a Python callback");
    Result result = GPUS.engine().invoke(checked).arguments(array("f32[] 3")).run();
    assertThat(result.literal()).isEqualTo(array("f32[] 9"));
    assertThat(result.findings().getFirst().operands()).containsExactly(array("f32[] 9"));
  }
}
