package dev.millrace.eval;

import static dev.millrace.eval.Snippets.check;
import static dev.millrace.eval.Snippets.run;
import static dev.millrace.eval.Snippets.value;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.hlo.HloException;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.format.ShapeText;
import dev.millrace.testing.Tolerance;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The custom calls of GPU dumps, which are expanded as they are read. */
class LibraryCallsTest {
  private static final Tolerance ROUNDING = new Tolerance(1e-6, 1e-6);
  private static final String SQUARE = "f32[2,2] {{1, 2}, {4, 4}}";
  private static final String GEMM =
      """
      custom-call(%s), custom_call_target="%s", backend_config={"gemm_backend_config":{%s,
        "dot_dimension_numbers":{"lhs_contracting_dimensions":["1"],"rhs_contracting_dimensions":["0"]}}}""";

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          DEFAULT   | p0, p0, p0     | f32[2,2] {{-8, -8}, {-16, -20}}
          BIAS      | p0, p0, p0, p1 | f32[2,2] {{1, 13}, {-7, 1}}
          BIAS_RELU | p0, p0, p0, p1 | f32[2,2] {{1, 13}, {0, 1}}
          BIAS_GELU | p0, p0, p0, p1 | f32[2,2] {{0.841192, 13}, {0, 0.841192}}
          3         | p0, p0, p0, p1 | f32[2,2] {{1, 13}, {0, 1}}
          BIAS      | p0, p0, p0, p3 | f32[2,2] {{1, 1}, {-7, -11}}
          BIAS      | p0, p0, p0, p2 | f32[2,2] {{1, -8}, {-7, -20}}
          """)
  void cublasScalesAddsAndActivates(String epilogue, String operands, String expected) {
    String config =
        "\"alpha_real\":-1,\"alpha_imag\":0,\"beta\":1,\"epilogue\":\"" + epilogue + '"';
    String call = GEMM.formatted(operands, "__cublas$lt$matmul", config);
    check(
        ROUNDING,
        expected + "; s8[2] {0, 0}",
        call,
        SQUARE,
        "f32[2] {9, 21}",
        "f32[1] {9}",
        "f32[] 9");
  }

  @Test
  void keysMayBeInCamelCase() {
    String call =
        """
        custom-call(p0, p0), custom_call_target="__cublas$gemm", backend_config={"operationQueueId":"1",
          "gemmBackendConfig":{"alphaReal":-1,"epilogue":null,"newerKey":false,"precisionConfig":{"operandPrecision":[2,"HIGH"]},
          "dotDimensionNumbers":{"lhsContractingDimensions":[1],"rhsContractingDimensions":["0"]}}}""";
    check(ROUNDING, "f32[2,2] {{-9, -10}, {-20, -24}}", call, SQUARE);
  }

  @Test
  void anEightBitProductIsScaledSaturatedAndMeasured() {
    String config = "\"alpha_real\":1,\"damax_output\":true";
    check(
        "f8e4m3fn[2,2] {{-288, -320}, {-448, -448}}; f32[] 192; s8[1] {0}",
        GEMM.formatted("p0, p0, p1, p2, p2", "__cublas$lt$matmul$f8", config),
        "f8e4m3fn[2,2] {{1, 2}, {4, 4}}",
        "f32[] -2",
        "f32[] 4");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          kNone      | {-5, 8}
          kRelu      | {0, 8}
          kRelu6     | {0, 6}
          kLeakyRelu | {-1.25, 8}
          kElu       | {-0.993262, 8}
          """)
  void cudnnScalesAddsAndActivates(String activation, String expected) {
    String call =
        """
        custom-call(p0, p1, p2, p3), window={size=2}, dim_labels=bf0_oi0->bf0,
          custom_call_target="__cudnn$convBiasActivationForward",
          backend_config={"cudnn_conv_backend_config":{"activation_mode":"%s",
            "conv_result_scale":0.5,"side_input_scale":2,"leakyrelu_alpha":0.25}}"""
            .formatted(activation);
    check(
        ROUNDING,
        "f32[1,1,2] {{" + expected + "}}; u8[0] {}",
        call,
        "f32[1,1,3] {{{1, 2, 3}}}",
        "f32[1,1,2] {{{2, 4}}}",
        "f32[1] {-12}",
        "f32[1,1,2] {{{1, 6}}}");
  }

  /** A convolution is linear in each operand, so each gradient is its adjoint. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          2,7,4 | 3,4,6 | 2,5,6 | size=3                             | 1
          2,8,4 | 3,4,6 | 2,4,6 | size=3 stride=2 pad=1_1            | 1
          2,9,4 | 2,2,6 | 2,3,6 | size=2 stride=3 rhs_dilate=2 pad=2_0 | 2
          1,6,4 | 3,1,8 | 1,6,8 | size=3 pad=0_2 rhs_reversal=1      | 4
          """)
  void cudnnGradientsAreAdjoints(
      String input, String kernel, String output, String window, int groups) {
    Random random = new Random(groups);
    List<Literal> arguments =
        Stream.of(input, kernel, output)
            .<Literal>map(sizes -> wholeNumbers(sizes, random))
            .toList();
    String form =
        ", window={%s}, dim_labels=b0f_0io->b0f, feature_group_count=%d, custom_call_target=\"__cudnn$conv"
            .formatted(window, groups);
    String calls =
        """
        dx = (f32[%s], u8[0]) custom-call(p2, p1)%4$sBackwardInput", backend_config={}
        dw = (f32[%s], u8[0]) custom-call(p0, p2)%4$sBackwardFilter", backend_config={}
        y = (f32[%s], u8[0]) custom-call(p0, p1)%4$sForward", backend_config={}
        a = get-tuple-element(dx), index=0
        b = get-tuple-element(dw), index=0
        c = get-tuple-element(y), index=0
        all = tuple(a, b, c)"""
            .formatted(input, kernel, output, form);
    List<ArrayLiteral> results =
        new Evaluator(Effects.none())
            .evaluate(Snippets.module("", calls, arguments).entry(), arguments)
            .leaves();

    double forward = inner(results.get(2), arguments.get(2));
    assertThat(forward).isNotZero();
    assertThat(inner(results.get(0), arguments.get(0))).isEqualTo(forward);
    assertThat(inner(results.get(1), arguments.get(1))).isEqualTo(forward);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          __cub$DeviceRadixSort      | {"descending":false}  | {-1, 0, -0, 2, nan} | {3, 1, 2, 4, 0}
          xla.gpu.ext.cub_sort_pairs | {descending = true}   | {nan, 2, 0, -0, -1} | {0, 4, 1, 2, 3}
          """)
  void aRadixSortIsStableAndTakesTheZerosAsEqual(
      String target, String config, String keys, String values) {
    check(
        "f32[5] %s; s32[5] %s; u8[1] {0}".formatted(keys, values),
        "custom-call(p0, p1), custom_call_target=\"%s\", backend_config=%s"
            .formatted(target, config),
        "f32[5] {nan, 0, -0, -1, 2}",
        "s32[5] {0, 1, 2, 3, 4}");
  }

  @Test
  void solversAndProducts() {
    check(
        "f32[2,1] {{1}, {2}}; s8[0] {}",
        """
        custom-call(p0, p1), custom_call_target="__cublas$triangularSolve",
          backend_config={"left_side":true,"lower":true,"transpose_a":"TRANSPOSE"}""",
        SQUARE,
        "f32[2,1] {{9}, {8}}");
    check(
        "f32[2,2] {{2, 0}, {1, 3}}; f32[4] {0, 0, 0, 0}; s32[] 0",
        "custom-call(p0), custom_call_target=\"__cusolver$cholesky\", backend_config={\"lower\":true}",
        "f32[2,2] {{4, 2}, {2, 10}}");
    check(
        "f32[2,2] {{9, 22}, {20, 60}}",
        "custom-call(p0, p0, p1, p2), custom_call_target=\"cusolver_syrk_ffi\", backend_config={transpose = false}",
        SQUARE,
        "f32[] 2",
        "f32[] -1");
  }

  @Test
  void aSparseProductPassesOverEmptyRowsAndPadding() {
    check(
        "f32[3] {0, 210, 300}",
        "custom-call(p0, p1, p2, p3), custom_call_target=\"cpu_csr_sparse_dense_ffi\"",
        "f32[4] {1, 2, 3, nan}",
        "s32[4] {0, 0, 2, 3}",
        "s32[4] {0, 1, 1, 9}",
        "f32[2] {10, 100}");
  }

  @Test
  void aCallInAnAsynchronousPairIsExpandedToo() {
    String pair =
        """
        s = ((f32[], f32[]), f32[], u32[]) custom-call-start(p0, p1), custom_call_target="HostExecute", called_computations={minus}
        r = f32[] custom-call-done(s)""";
    assertThat(run(pair, "f32[] 5", "f32[] 3")).isEqualTo(value("f32[] 2"));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          __cublas$gemm        | {"alphaReal":1,"gamma":2} | sets 'gamma', which is not understood
          __cublas$gemm        | {"gemm_backend_config":{},"other":{"a":1}} | sets 'other'
          __cublas$gemm        | {"alpha_real":1,"alphaReal":2} | both spellings
          __cublas$gemm        | {"precision_config":{"algorithm":"ALG_NEW"}} | the algorithm ALG_NEW
          __cublas$triangularSolve | {"rightSide":true} | sets 'right_side'
          __cub$DeviceRadixSort | {"stable":true}       | sets 'stable'
          __cublas$gemm        | {"alpha_real":"many"}  | its backend_config is unreadable
          __cublas$gemm        | {"epilogue":"SOFTMAX"} | the epilogue SOFTMAX is not known
          __cublas$gemm        | {}                     | result 0 has dimensions [2, 2, 2, 2]
          __cudnn$convForward  | {}                     | expected the attribute dim_labels
          __cusolver$cholesky  | {}                     | it takes one array
          """)
  void aCallThatDoesNotFitIsRefusedAtItsLine(String target, String config, String message) {
    String call =
        "r = f32[2,2] custom-call(p0, p0), custom_call_target=\"%s\", backend_config=%s"
            .formatted(target, config);
    assertThatThrownBy(() -> run(call, SQUARE))
        .isInstanceOfSatisfying(HloException.class, e -> assertThat(e.line()).isEqualTo(18))
        .hasMessageContainingAll("custom-call 'r'", message);
  }

  private static ArrayLiteral wholeNumbers(String sizes, Random random) {
    ArrayShape shape = ShapeText.parse("f32[" + sizes + "]").asArray();
    return ArrayLiteral.ofDoubles(
        shape, random.ints(shape.elementCount(), -9, 10).asDoubleStream().toArray());
  }

  private static double inner(ArrayLiteral left, Literal right) {
    return LongStream.range(0, left.positions())
        .mapToDouble(i -> left.getDouble(i) * right.asArray().getDouble(i))
        .sum();
  }
}
