package dev.millrace.compiler.pass.normalize;

import static dev.millrace.compiler.pass.Rewrites.normalizing;
import static dev.millrace.compiler.pass.Rewrites.optimizing;

import dev.millrace.hlo.Opcode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Expansions are long, so these check their values and that the expanded opcode is gone. */
class ExpansionTest {
  @ParameterizedTest
  @ValueSource(
      strings = {
        "(f32[3,2], s32[3,2]) custom-call(x), custom_call_target=\"TopK\"",
        "(u32[3], u32[3]) custom-call(k, n, n, k), custom_call_target=\"cu_threefry2x32_ffi\"",
        """
    (f32[2,9], f32[2,9]) custom-call(x, x, z, z), custom_call_target="ApproxTopK",
      called_computations={greater}, backend_config={reduction_dim = 0 : i64}""",
        """
    f32[3,3]{0,1} custom-call(x, x, bias), custom_call_target="__cublas$lt$matmul",
      backend_config={"alpha_real":2,"epilogue":"BIAS_RELU","dot_dimension_numbers":
      {"lhs_contracting_dimensions":["1"],"rhs_contracting_dimensions":["1"]}}"""
      })
  void customCalls(String call) {
    optimizing(
            """
            greater { a = f32[] parameter(0)  b = f32[] parameter(1)
              c = f32[] parameter(2)  d = f32[] parameter(3)
              ROOT r = pred[] compare(a, b), direction=GT, type=TOTALORDER }
            ENTRY main { x = f32[3,9] parameter(0)  bias = f32[3] parameter(1)  z = f32[] constant(0)
              k = u32[3] parameter(2)  n = u32[3] parameter(3)
              ROOT y = %s }
            """
                .formatted(call))
        .hasNo(Opcode.CUSTOM_CALL);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "f32[4,3,2] batch-norm-inference(x, a, b, b, variance)",
        "(f32[4,3,2], f32[3], f32[3]) batch-norm-training(x, a, b)",
        "(f32[4,3,2], f32[3], f32[3]) batch-norm-grad(x, a, b, variance, g)"
      })
  void batchNorm(String operation) {
    normalizing(
            """
            i = s32[4,3,2] parameter(0)  x = f32[4,3,2] convert(i)  g = f32[4,3,2] cosine(x)
            a = f32[3] constant({0.5, -2, 3})  b = f32[3] constant({0.3, 1.1, -0.7})
            variance = f32[3] constant({1, 20, 3})
            ROOT y = %s, epsilon=0.001, feature_index=1
            """
                .formatted(operation))
        .hasNo(Opcode.BATCH_NORM_INFERENCE, Opcode.BATCH_NORM_TRAINING, Opcode.BATCH_NORM_GRAD);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "2,3 | size=2x2 stride=2x2              | 0",
        "3,3 | size=2x3 stride=2x3 pad=1_0x1_1  | 0",
        "5,2 | size=1x3 stride=1x3              | 0",
        "2,3 | size=3x3 stride=2x2              | 1",
        "6,5 | size=2x3 pad=2_0x0_0             | 1",
        "2,3 | size=2x2 stride=3x2              | 1"
      })
  void selectAndScatter(String source, String window, int scatters) {
    optimizing(
            """
            ge { a = f32[] parameter(0)  b = f32[] parameter(1)
              ROOT c = pred[] compare(a, b), direction=GE }
            ENTRY main { x = f32[5,7] parameter(0)  s = f32[%s] parameter(1)  i = f32[] parameter(2)
              ROOT y = f32[5,7] select-and-scatter(x, s, i), window={%s}, select=ge, scatter=sum }
            """
                .formatted(source, window))
        .hasNo(Opcode.SELECT_AND_SCATTER)
        .has(scatters, Opcode.SCATTER);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "three_fry | 2 | u32[]",
        "three_fry | 2 | u32[3,4,5]",
        "three_fry | 2 | s8[3,5,5]",
        "three_fry | 2 | u64[3,2]",
        "three_fry | 2 | u32[0,2]",
        "philox    | 2 | u32[7,3]",
        "philox    | 3 | u16[41]",
        "default   | 3 | s64[3,7]"
      })
  void randomBits(String algorithm, int words, String bits) {
    // Arguments are near zero, so some counters wrap around and carry.
    optimizing(
            """
            s = u64[%d] parameter(0)
            ROOT r = (u64[%d], %s) rng-bit-generator(s), algorithm=rng_%s
            """
                .formatted(words, words, bits, algorithm))
        .hasNo(Opcode.RNG_BIT_GENERATOR);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          9,2   | 3,2,4   | 3   | 9,4     | 1 | 1 | lhs_ragged_dims={0}, rhs_group_dims={0}
          2,9   | 9,4     | 3   | 3,2,4   | 1 | 0 | lhs_ragged_dims={1}
          2,9,2 | 2,2,4,3 | 2,3 | 2,9,4   | 2 | 1 | lhs_ragged_dims={1}, rhs_group_dims={3}, BATCH
          2,2,9 | 2,9,4   | 2,3 | 3,2,2,4 | 2 | 1 | lhs_ragged_dims={2}, BATCH
          2,2,9 | 2,9,4   | 3   | 2,2,4   | 2 | 1 | lhs_ragged_dims={0}, BATCH
          """)
  void raggedDot(
      String lhs, String rhs, String groups, String y, int left, int right, String rest) {
    optimizing(
            """
            a = f32[%s] parameter(0)  b = f32[%s] parameter(1)  g = s32[%s] parameter(2)
            y = f32[%s] ragged-dot(a, b, g), lhs_contracting_dims={%d}, rhs_contracting_dims={%d}, %s
            """
                .formatted(lhs, rhs, groups, y, left, right, rest)
                .replace("BATCH", "lhs_batch_dims={0}, rhs_batch_dims={0}"))
        .hasNo(Opcode.RAGGED_DOT)
        .has(1, Opcode.DOT);
  }
}
