package dev.millrace.frontend.stablehlo;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.millrace.frontend.ParsedProgram;
import dev.millrace.frontend.Program;
import dev.millrace.frontend.ProgramReader;
import dev.millrace.frontend.mlir.text.MlirParser;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.text.HloParser;
import dev.millrace.hlo.text.HloPrinter;
import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class StableHloTest {
  private static final String TRACED =
      """
      #loc1 = loc("params['w']")
      module @jit_f attributes {mhlo.num_partitions = 8 : i32} {
        func.func public @main(%arg0: tensor<2xf32> loc("params['w']"), %arg1: tensor<2xf32> loc(unknown))
            -> (tensor<2xf32> {jax.result_info = "result['logits']"}) {
          %0 = stablehlo.multiply %arg0, %arg1 : tensor<2xf32> loc(#loc6)
          return %0 : tensor<2xf32>
        }
      }
      #loc2 = loc("a \\22b\\22.py":12:4 to :9)
      #loc3 = loc("main.py":3:0)
      #loc4 = loc(callsite(#loc2 at #loc3))
      #loc5 = loc("jit(f)/mul"(#loc4))
      #loc6 = loc("mul:"(#loc5))
      """;

  @Test
  void keepsNamesAndSourceLines() {
    ParsedProgram program = parse(TRACED);
    assertThat(program.signature().parameterNames()).containsExactly("params['w']", "arg1");
    assertThat(program.signature().resultNames()).containsExactly("logits");
    assertThat(program.module().entry().root().origin().line()).isEqualTo(5);
    assertThat(HloPrinter.print(HloParser.parse(HloPrinter.print(program.module()))))
        .contains(
            "metadata={op_name=\"jit(f)/mul\" source_file=\"a \\\"b\\\".py\" source_line=12}");
  }

  @Test
  void shardingsAloneNeedNoMoreDevices() {
    assertThat(parse(TRACED).module().partitionCount()).isOne();
  }

  @Test
  void readsTextAsPeopleSaveIt() {
    String expected = HloPrinter.print(parse(TRACED).module());
    for (String saved :
        List.of(
            "\uFEFF" + TRACED.replace("\n", "\r\n"),
            "Here:\n```mlir\n" + TRACED + "```\n",
            "'" + TRACED.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'")) {
      assertThat(HloPrinter.print(parse(saved).module())).isEqualTo(expected);
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '~',
      textBlock =
          """
          %0 = stablehlo.add %x %x : tensor<2xf32> | HLO_SYNTAX | 23 | expected ':', but found '%x'
          %0 = stablehlo.abs %y : tensor<2xf32> | HLO_INVALID | 20 | '%y' is not defined
          %0 = stablehlo.abs %x : tensor<3xf32> | HLO_INVALID | 1 | stablehlo.abs: result 0 is f32[2], but is written as f32[3]
          %0 = stablehlo.reshape %x : (tensor<2xf32>) -> tensor<3xf32> | HLO_INVALID | 1 | f32[2] has 2 elements, but f32[3] has 3
          %0 = stablehlo.constant dense<[1, 256]> : tensor<2xi8> | HLO_SYNTAX | 35 | expected a value of type s8
          %0 = stablehlo.constant dense<"0x00"> : tensor<2xf32> | HLO_INVALID | 31 | 1 bytes are not the elements of f32[2]
          %0 = stablehlo.constant dense_resource<__elided__> : tensor<2xf32> | UNSUPPORTED | 40 | are not in the text
          %0 = stablehlo.uniform_quantize %x : (tensor<2xf32>) -> tensor<2x!quant.uniform<i8:f32, 0.5:1>> | UNSUPPORTED | 1 | quantized types such as '!quant.uniform'
          %0 = tensor.empty() : tensor<2xf32> | UNSUPPORTED | 1 | 'tensor.empty' is not an operation of StableHLO
          stablehlo.custom_call @a() : () -> () "stablehlo.later"() : () -> () | UNSUPPORTED | 1 | not supported: '@a'; nor are 'stablehlo.later' (line 2)
          %0 = stablehlo.dynamic_iota %n, dim = 0 : (tensor<1xi32>) -> tensor<?xf32> | UNSUPPORTED | 1 | sizes that depend on data
          call @other() : () -> () | HLO_INVALID | 1 | '@other' is not defined
          call @main(%x, %n) : (tensor<2xf32>, tensor<1xi32>) -> () | TOO_LARGE | 1 | the nesting of calls and regions exceeds the limit of 200
          """)
  void refusesWithAPlace(String line, Fault fault, int column, String message) {
    HloException refusal =
        refusal(
            "func.func @main(%x: tensor<2xf32>, %n: tensor<1xi32>) {\n" + line + "\nreturn }",
            ParseOptions.DEFAULTS);
    assertThat(refusal).hasMessageContaining(message);
    assertThat(List.of(refusal.fault(), refusal.line(), refusal.column()))
        .containsExactly(fault, 2, column);
  }

  @Test
  void everyPrefixOfAModuleIsRefused() {
    for (int end = 0; end < TRACED.indexOf("}\n#loc2"); end++) {
      assertThat(refusal(TRACED.substring(0, end), ParseOptions.DEFAULTS).line()).isPositive();
    }
  }

  @Test
  void anAssertionOnSizesFailsInTheExportsWords() {
    String text =
        """
        func.func @main(%x: tensor<?xf32>) {
          %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
          %two = stablehlo.constant dense<2> : tensor<i32>
          %ok = stablehlo.compare GE, %n, %two : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.custom_call @shape_assertion(%ok, %n) {error_message = "Expected b >= 2, found {0}."}
            : (tensor<i1>, tensor<i32>) -> ()
          return
        }
        """;
    StableHlo module = StableHlo.of(MlirParser.parse(text), ParseOptions.DEFAULTS);
    assertThat(module.toHlo(List.of(ArrayShape.of(ElementType.F32, 2))).signature().parameters())
        .hasToString("[f32[2]]");
    assertThatThrownBy(() -> module.toHlo(List.of(ArrayShape.of(ElementType.F32, 1))))
        .hasMessage("Expected b >= 2, found 1.")
        .extracting("fault")
        .isEqualTo(Fault.INVALID_ARGUMENT);
  }

  @Test
  void aShortTextCannotAskForEndlessWork() {
    ParseOptions usual = ParseOptions.DEFAULTS;
    ParseOptions small =
        new ParseOptions(
            new ParseOptions.Limit(1000, ""),
            usual.tupleDepth(),
            usual.callDepth(),
            Optional.empty());
    StringBuilder calls = new StringBuilder("func.func private @f0() { return }\n");
    StringBuilder types = new StringBuilder("!t0 = tensor<f32>\n");
    for (int i = 0; i < 60; i++) {
      String call = "call @f" + i + "() : () -> () ";
      calls.append("func.func private @f%d() { %s return }\n".formatted(i + 1, call.repeat(2)));
      types.append("!t%d = tuple<!t%d, !t%d>\n".formatted(i + 1, i, i));
    }
    for (String text :
        List.of(
            calls + "func.func @main() { call @f60() : () -> () return }",
            types + "func.func @main(%x: !t60) { return }",
            "module attributes {a = " + "[".repeat(100_000),
            "func.func @main(%x: tensor<" + "1x".repeat(65) + "f32>) { return }",
            "func.func @main() {" + "stablehlo.create_token : !stablehlo.token ".repeat(1001))) {
      assertThat(refusal(text, small).fault()).isEqualTo(Fault.TOO_LARGE);
    }
  }

  private static ParsedProgram parse(String text) {
    return ProgramReader.parse(Program.of(text), ParseOptions.DEFAULTS);
  }

  private static HloException refusal(String text, ParseOptions options) {
    return catchThrowableOfType(
        HloException.class,
        () -> {
          StableHlo module = StableHlo.of(MlirParser.parse(text, options), options);
          module.toHlo(module.parameterShapes());
        });
  }
}
