package dev.millrace.backend.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Value;
import dev.millrace.engine.model.Caller;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.format.RandomLiterals;
import dev.millrace.testing.Tolerance;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

@Tag(StandIn.TAG)
class CudaWeightsTest {
  @RegisterExtension static final OnGpus GPUS = new OnGpus();

  private static final String LAYER =
      """
      e { x = f32[%1$d,%2$d] parameter(0)
        w = s8[%2$d,%2$d] parameter(1)
        logarithm = f32[%2$d] parameter(2)
        each = f32[%2$d] exponential(logarithm)
        scale = f32[%2$d,%2$d] broadcast(each), dimensions={1}
        wide = f32[%2$d,%2$d] convert(w)
        matrix = f32[%2$d,%2$d] multiply(wide, scale)
        y = f32[%1$d,%2$d] dot(x, matrix), lhs_contracting_dims={1}, rhs_contracting_dims={0} }""";

  @Test
  void eachGpuPreparesTheWeightsForItself() {
    Engine engine = GPUS.engine();
    String hlo = LAYER.formatted(2, 64);
    Executable program = engine.compile(hlo);
    Literal[] arguments =
        program.signature().parameters().stream()
            .map(new RandomLiterals(1)::next)
            .toArray(Literal[]::new);
    Literal expected = engine.run(engine.compile(hlo, CompileOptions.on("reference")), arguments);
    engine
        .models()
        .publication("m", program)
        .weights(Map.of(1, Value.of(arguments[1]), 2, Value.of(arguments[2])))
        .publish();
    try (ModelLease model = engine.models().lease("m")) {
      for (String device : List.of("cuda:0", "cuda:" + (GPUS.count() - 1))) {
        Literal result =
            model
                .call(List.of(Value.of(arguments[0])))
                .options(it -> it.devices(List.of(device)))
                .run()
                .literal();
        new Tolerance(1e-2, 1e-4).assertClose(result, expected);
      }
    }
    engine.models().delete("m", Caller.DEFAULT);
  }

  @Test
  void aFewRowsReadNarrowWeightsWithoutACopy() {
    assertThat(GPUS.engine().compile(LAYER.formatted(4, 2048)).peakBytes())
        .isLessThan(2 * 2048 * 2048);
  }
}
