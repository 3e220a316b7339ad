package dev.millrace.frontend.stablehlo;

import static dev.millrace.testing.EveryPlatform.array;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Value;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Signature;
import dev.millrace.testing.EveryPlatform;
import dev.millrace.testing.Tolerance;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class StableHloOperationsTest {
  @AutoClose private static final Engine ENGINE = Engine.builder().hostDevices(2).build();

  private static final String BOTH = "replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>";
  private static final String ADD =
      """
      ({ ^bb0(%a: tensor<i32>, %b: tensor<i32>):
        %s = stablehlo.add %a, %b : tensor<i32>
        stablehlo.return %s : tensor<i32> })
      """;

  @ParameterizedTest
  @MethodSource("dev.millrace.frontend.stablehlo.SampleProgram#all")
  void givesWhatTheSpecificationSays(SampleProgram sample) {
    for (CompileOptions options : EveryPlatform.CONFIGURATIONS) {
      Literal result =
          ENGINE.run(
              ENGINE.compile(sample.text(), options), sample.arguments().toArray(Literal[]::new));
      Tolerance.EXACT.assertClose(result, sample.result());
    }
  }

  /** The values are SciPy's. */
  @ParameterizedTest
  @CsvSource({
    "erfc, -3, 1.9999779095030015",
    "erfc, -0.5, 1.5204998778130465",
    "erfc, 1.5, 0.03389485352468927",
    "erfc, 3, 2.2090496998585445e-05",
    "erfc, 9, 4.137031746513811e-37",
    "erfc, Infinity, 0.0",
    "erf_inv, -1, -Infinity",
    "erf_inv, -0.25, -0.2253120550121781",
    "erf_inv, 0.9990234375, 2.3314677736219473",
    "erf_inv, 2, NaN",
    "lgamma, -2, Infinity",
    "lgamma, -2.5, -0.05624371649767401",
    "lgamma, 0.125, 2.0194183575537963",
    "lgamma, 4, 1.791759469228055",
    "lgamma, 1000, 5905.220423209181",
    "digamma, -2, NaN",
    "digamma, -2.25, 4.158583564657972",
    "digamma, 0.125, -8.388492663295855",
    "digamma, 4, 1.2561176684318003",
    "digamma, 1000, 6.907255195648812",
    "bessel_i1e, -3, -0.19682671329730084",
    "bessel_i1e, 0, 0.0",
    "bessel_i1e, 8, 0.13414249329269812",
    "bessel_i1e, 20, 0.08750622218328867",
    "atan, -2, -1.1071487177940904",
    "atan, Infinity, 1.5707963267948966",
    "zeta, 2 1, 1.6449340668482266",
    "zeta, 3.5 0.25, 128.54695896428433",
    "zeta, 1 2, Infinity",
    "zeta, 0.5 2, NaN",
    "polygamma, 0 4, 1.2561176684318003",
    "polygamma, 1 0.5, 4.93480220054468",
    "polygamma, 2 3, -0.15411380631918856",
  })
  void computesSpecialFunctions(String name, String arguments, double expected) {
    List<String> values = List.of(arguments.split(" ", -1));
    for (ElementType type : List.of(ElementType.F32, ElementType.F64)) {
      String tensor = "tensor<" + type + ">";
      String text =
          (values.size() == 1
                  ? "func.func @main(%x: T) -> T { %0 = chlo.NAME %x : T -> T return %0 : T }"
                  : "func.func @main(%x: T, %y: T) -> T { %0 = chlo.NAME %x, %y : T, T -> T return %0 : T }")
              .replace("T", tensor)
              .replace("NAME", name);
      ArrayShape scalar = ArrayShape.of(type);
      Literal[] given =
          values.stream()
              .map(it -> ArrayLiteral.ofDoubles(scalar, Double.parseDouble(it)))
              .toArray(Literal[]::new);
      new Tolerance(0, type == ElementType.F32 ? 2e-5 : 1e-12)
          .assertClose(
              ENGINE.run(ENGINE.compile(text), given), ArrayLiteral.ofDoubles(scalar, expected));
    }
  }

  @Test
  void anAllToAllJoinsAlongAnotherDimensionThanItSplits() {
    assertThat(
            onTwoReplicas(
                "4x1",
                """
                %r = "stablehlo.all_to_all"(%x) {split_dimension = 1, concat_dimension = 0,
                  split_count = 2, BOTH} : (tensor<2x2xi32>) -> tensor<4x1xi32>
                """))
        .containsExactly(
            array("s32[4,1] {{20}, {40}, {2}, {4}}"), array("s32[4,1] {{10}, {30}, {1}, {3}}"));
  }

  @Test
  void aBroadcastTakesItsRootFromAnOperand() {
    assertThat(
            onTwoReplicas(
                "2x2",
                """
                %root = stablehlo.constant dense<1> : tensor<1xi32>
                %r = "stablehlo.collective_broadcast"(%x, %root) {has_dynamic_root, BOTH}
                  : (tensor<2x2xi32>, tensor<1xi32>) -> tensor<2x2xi32>
                """))
        .containsOnly(array("s32[2,2] {{1, 2}, {3, 4}}"));
  }

  @Test
  void onlyTheRootKeepsAReduction() {
    assertThat(
            onTwoReplicas(
                "2x2",
                "%r = \"stablehlo.collective_reduce\"(%x) "
                    + ADD
                    + "{BOTH} : (tensor<2x2xi32>) -> tensor<2x2xi32>"))
        .containsExactly(
            array("s32[2,2] {{0, 0}, {0, 0}}"), array("s32[2,2] {{11, 22}, {33, 44}}"));
  }

  @Test
  void replicasSendToEachOther() {
    String how =
        "{channel_handle = #stablehlo.channel_handle<handle = 0, type = 1>,"
            + " source_target_pairs = dense<[[0, 1], [1, 0]]> : tensor<2x2xi64>}";
    assertThat(
            onTwoReplicas(
                "2x2",
                """
                %t = stablehlo.create_token : !stablehlo.token
                %u = "stablehlo.send"(%x, %t) HOW : (tensor<2x2xi32>, !stablehlo.token) -> !stablehlo.token
                %r, %v = "stablehlo.recv"(%u) HOW : (!stablehlo.token) -> (tensor<2x2xi32>, !stablehlo.token)
                """
                    .replace("HOW", how)))
        .containsExactly(
            array("s32[2,2] {{10, 20}, {30, 40}}"), array("s32[2,2] {{1, 2}, {3, 4}}"));
  }

  @Test
  void aFeedMovesATupleOfItsValues() {
    Signature signature =
        ENGINE
            .compile(
                """
                func.func @main() {
                  %t = stablehlo.after_all : !stablehlo.token
                  %a, %b, %u = "stablehlo.infeed"(%t) : (!stablehlo.token) -> (tensor<2xf32>, tensor<i1>, !stablehlo.token)
                  %v = "stablehlo.outfeed"(%a, %u) : (tensor<2xf32>, !stablehlo.token) -> !stablehlo.token
                  return
                }
                """)
            .signature();
    assertThat(signature.infeeds()).hasToString("[(f32[2], pred[])]");
    assertThat(signature.outfeeds()).hasToString("[(f32[2])]");
  }

  private static List<Literal> onTwoReplicas(String sizes, String body) {
    String text =
        "func.func @main(%x: tensor<2x2xi32>) -> RESULT {\n BODY\n return %r : RESULT }"
            .replace("RESULT", "tensor<" + sizes + "xi32>")
            .replace("BODY", body.replace("BOTH", BOTH));
    return ENGINE
        .invoke(ENGINE.compile(text))
        .replicaArguments(
            Stream.of("s32[2,2] {{1, 2}, {3, 4}}", "s32[2,2] {{10, 20}, {30, 40}}")
                .map(it -> List.of(Value.of(array(it))))
                .toList())
        .run()
        .literals();
  }
}
