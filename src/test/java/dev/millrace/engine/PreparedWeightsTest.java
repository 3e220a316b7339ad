package dev.millrace.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.engine.model.Caller;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PreparedWeightsTest extends ModelFixture {
  private static final int SIDE = 768;

  /** Takes any number of rows, and a matrix of some type. */
  private static final String LAYER =
      """
      func.func @main(%x: tensor<?x768xf32>, %w: tensor<768x768xTYPE>) -> tensor<?x768xf32> {
        %wide = stablehlo.convert %w : (tensor<768x768xTYPE>) -> tensor<768x768xf32>
        %y = stablehlo.dot_general %x, %wide, contracting_dims = [1] x [0] : (tensor<?x768xf32>, tensor<768x768xf32>) -> tensor<?x768xf32>
        return %y : tensor<?x768xf32>
      }
      """;

  @ParameterizedTest
  @ValueSource(strings = {"f32", "bf16"})
  void everySizeSharesOneCopy(String type) {
    ArrayLiteral matrix = twice(ElementType.named(type).orElseThrow());
    publish(type, matrix);
    try (ModelLease model = engine.models().lease("m")) {
      for (int rows : List.of(1, 3, 16, 100)) {
        assertThat(model.run(rows(rows, 1))).isEqualTo(rows(rows, 2));
      }
      assertThat(usedBytes())
          .isBetween(matrix.shape().byteSize(), matrix.shape().byteSize() * 6 / 5);
      assertThat(model.weights().get(1).literal()).isEqualTo(matrix);
    }
  }

  @Test
  void anotherDeviceAndAnotherProgramShareItToo() {
    ArrayLiteral matrix = twice(ElementType.F32);
    publish("f32", matrix);
    String turned =
        """
        e { w = f32[768,768] parameter(0)
          x = f32[2,768] parameter(1)
          y = f32[2,768] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0} }""";
    long before = usedBytes();
    try (ModelLease model = engine.models().lease("m")) {
      Invocation other =
          invoke("cpu", turned).arguments(List.of(model.weights().get(1), Value.of(rows(2, 1))));
      assertThat(other.devices(List.of("cpu:1")).run().literal()).isEqualTo(rows(2, 2));
      assertThat(other.compare(true).run().findings()).isEmpty();
    }
    assertThat(usedBytes() + device("cpu:1").memory().usedBytes()).isEqualTo(before);
  }

  @Test
  void aWeightIsRefusedOnceItsVersionHasGone() {
    publish("f32", twice(ElementType.F32));
    Value weight;
    Executable program;
    try (ModelLease model = engine.models().lease("m")) {
      weight = model.weights().get(1);
      program = model.executable();
    }
    engine.models().delete("m", Caller.DEFAULT);

    assertRefused(
        () -> engine.invoke(program).arguments(List.of(Value.of(rows(2, 1)), weight)).run(),
        Fault.NOT_FOUND,
        "not loaded");
  }

  @Test
  void workOnWeightsAloneLeavesTheRun() {
    String hlo =
        """
        e { x = f32[64,512] parameter(0)
          variance = f32[512] parameter(1)
          root = f32[512] rsqrt(variance)
          scale = f32[64,512] broadcast(root), dimensions={1}
          y = f32[64,512] multiply(x, scale) }""";
    Executable program = engine.compile(hlo);
    engine
        .models()
        .publication("m", program)
        .weights(Map.of(1, Value.of(filled(4, 512))))
        .publish();
    try (ModelLease model = engine.models().lease("m")) {
      Result result =
          model.call(List.of(Value.of(filled(6, 64, 512)))).options(it -> it.profile(true)).run();

      assertThat(result.literal()).isEqualTo(filled(3, 64, 512));
      assertThat(result.profile().orElseThrow().kernels())
          .singleElement()
          .satisfies(kernel -> assertThat(kernel.flops()).isEqualTo(64 * 512));
    }
  }

  private void publish(String type, ArrayLiteral matrix) {
    Executable program = engine.compile(LAYER.replace("TYPE", type));
    engine.models().publication("m", program).weights(Map.of(1, Value.of(matrix))).publish();
  }

  private static ArrayLiteral twice(ElementType type) {
    return ArrayLiteral.ofDoubles(
        ArrayShape.of(type, SIDE, SIDE),
        LongStream.range(0, SIDE * SIDE).mapToDouble(i -> i / SIDE == i % SIDE ? 2 : 0).toArray());
  }

  private static Literal rows(long count, double factor) {
    return ArrayLiteral.ofDoubles(
        ArrayShape.of(ElementType.F32, count, SIDE),
        LongStream.range(0, count * SIDE).mapToDouble(i -> factor * (double) i).toArray());
  }

  private static Literal filled(double value, long... sizes) {
    ArrayShape shape = ArrayShape.of(ElementType.F32, sizes);
    return ArrayLiteral.ofDoubles(
        shape, LongStream.range(0, shape.elementCount()).mapToDouble(_ -> value).toArray());
  }
}
