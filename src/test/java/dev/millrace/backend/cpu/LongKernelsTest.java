package dev.millrace.backend.cpu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.TestEngines;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Each kernel here would run for hours, and most are a single unit of work. */
@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class LongKernelsTest {
  private static final String START =
      """
      add { a = f32[] parameter(0)  b = f32[] parameter(1)  s = add(a, b) }
      inOrder { a = f32[] parameter(0)  b = f32[] parameter(1)  s = subtract(b, multiply(a, a)) }
      ENTRY main {
        x = f32[2000000] parameter(0)
        zero = f32[] constant(0)
        across = f32[2000000,2000000] broadcast(x), dimensions={1}
        down = f32[2000000,2000000] broadcast(x), dimensions={0}
        all = multiply(across, down)
      """;

  @ParameterizedTest
  @ValueSource(
      strings = {
        "r = reduce(all, zero), dimensions={0,1}, to_apply=inOrder",
        "r = reduce(all, zero), dimensions={0,1}, to_apply=add",
        "r = reduce(f32[4000000000000] reshape(all), zero), dimensions={0}, to_apply=inOrder",
        "r = reduce-window(all, zero), window={size=1999999x2000000}, to_apply=inOrder",
        """
        rows = f32[20,200000000000] reshape(all)
        sums = reduce(rows, zero), dimensions={1}, to_apply=inOrder
        spread = f32[20,200000000000] broadcast(sums), dimensions={0}
        r = reduce(subtract(rows, spread), zero), dimensions={1}, to_apply=inOrder
        """,
        """
        at = s32[2000000,2000000] broadcast(s32[2000000] parameter(1)), dimensions={1}
        r = f32[2000000] scatter(x, at, down), update_window_dims={}, inserted_window_dims={0},
          scatter_dims_to_operand_dims={0}, index_vector_dim=2, to_apply=inOrder
        """
      })
  void aKernelSeesItsTimeout(String end) {
    for (CodePath path : List.of(CodePath.Portable.ARRAYS, CodePath.fastest())) {
      try (Engine engine = TestEngines.on(new CpuBackend(path, 2)).build()) {
        Executable program = engine.compile(START + end + "}", CompileOptions.on("cpu"));
        assertThatThrownBy(
                () ->
                    engine.invoke(program).randomArguments().timeout(Duration.ofMillis(100)).run())
            .isInstanceOfSatisfying(
                MillraceException.class, e -> assertThat(e.fault()).isEqualTo(Fault.TIMEOUT));
      }
    }
  }
}
