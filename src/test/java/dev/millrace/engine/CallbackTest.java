package dev.millrace.engine;

import static dev.millrace.testing.EveryPlatform.array;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.tensor.Fault;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;

class CallbackTest {
  @AutoClose private static final Engine ENGINE = Engine.create();

  private static final String CONFIGURATIONS = "dev.millrace.testing.EveryPlatform#CONFIGURATIONS";

  /** As {@code eqx.error_if} has it: only the call of the library's function has frames. */
  private static final String CHECKED =
      """
      func.func private @check(%x: tensor<f32>, %bad: tensor<i1>) -> tensor<f32> {
        %0 = "stablehlo.if"(%bad) ({
          %raised = stablehlo.custom_call @xla_ffi_python_cpu_callback() : () -> tensor<f32>
          stablehlo.return %raised : tensor<f32>
        }, {
          stablehlo.return %x : tensor<f32>
        }) : (tensor<i1>) -> tensor<f32>
        return %0 : tensor<f32>
      }
      func.func @main(%x: tensor<f32>, %bad: tensor<i1>) -> tensor<f32> {
        %0 = call @check(%x, %bad) : (tensor<f32>, tensor<i1>) -> tensor<f32>
          loc(callsite("/env/site-packages/solver/step.py":7:1 at "model.py":12:1))
        return %0 : tensor<f32>
      }
      """;

  /** Prints its counter and a long array at each step, in order. */
  private static final String PRINTING =
      """
      func.func @main(%t: !stablehlo.token {jax.token = true}, %n: tensor<i32>)
          -> (!stablehlo.token {jax.token = true}, tensor<i32>) {
        %zero = stablehlo.constant dense<0> : tensor<i32>
        %one = stablehlo.constant dense<1> : tensor<i32>
        %0:2 = stablehlo.while(%u = %t, %i = %zero) : !stablehlo.token, tensor<i32> cond {
          %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %more : tensor<i1>
        } do {
          %all = stablehlo.broadcast_in_dim %i, dims = [] : (tensor<i32>) -> tensor<50x50xi32>
          %v = stablehlo.custom_call @xla_ffi_python_cpu_callback(%u, %i, %all) {has_side_effect = true}
            : (!stablehlo.token, tensor<i32>, tensor<50x50xi32>) -> !stablehlo.token loc("model.py":3:1)
          %j = stablehlo.add %i, %one : tensor<i32>
          stablehlo.return %v, %j : !stablehlo.token, tensor<i32>
        }
        return %0#0, %0#1 : !stablehlo.token, tensor<i32>
      }
      """;

  @ParameterizedTest
  @FieldSource(CONFIGURATIONS)
  void aCheckFailsOnlyTheRunThatReachesIt(CompileOptions options) {
    Executable checked = ENGINE.compile(CHECKED, options);
    assertThatThrownBy(() -> ENGINE.run(checked, array("f32[] 2"), array("pred[] true")))
        .hasMessageContaining("callback at solver/step.py:7, called from model.py:12,")
        .extracting("fault", "line")
        .containsExactly(Fault.UNSUPPORTED, 3);
    assertThat(ENGINE.run(checked, array("f32[] 2"), array("pred[] false")))
        .isEqualTo(array("f32[] 2"));
  }

  @ParameterizedTest
  @FieldSource(CONFIGURATIONS)
  void theFirstPrintsAreReportedInOrder(CompileOptions options) {
    Result result =
        ENGINE
            .invoke(ENGINE.compile(PRINTING, options))
            .arguments(array("s32[] 130"))
            .repeat(2)
            .run();
    assertThat(result.literal()).isEqualTo(array("s32[] 130"));
    assertThat(result.findings())
        .extracting(it -> it.operands().getFirst().asArray().getLong(0))
        .isEqualTo(LongStream.range(0, 100).boxed().toList());
    Finding last = result.findings().getLast();
    assertThat(last.kind()).isEqualTo(Finding.Kind.CALLBACK);
    assertThat(last.source()).isEqualTo("model.py:3");
    assertThat(last.operands().getLast().asArray().toLongs()).hasSize(1024).containsOnly(99);
    assertThat(last.omitted()).isEqualTo(30);
  }

  @ParameterizedTest
  @FieldSource(CONFIGURATIONS)
  void aLoopThatNeverStartsReachesNothing(CompileOptions options) {
    String hlo =
        """
        more { s = (s32[], f32[99]) parameter(0) i = get-tuple-element(s), index=0
          zero = s32[] constant(0) c = compare(i, zero), direction=GT }
        step { s = (s32[], f32[99]) parameter(0) zero = s32[] constant(0)
          v = f32[99] custom-call(), custom_call_target="xla_ffi_python_cpu_callback"
          t = tuple(zero, v) }
        ENTRY e { n = s32[] parameter(0) c = f32[] constant(1) x = f32[99] broadcast(c), dimensions={}
          s = tuple(n, x) w = (s32[], f32[99]) while(s), condition=more, body=step
          r = get-tuple-element(w), index=1 }
        """;
    Executable loop = ENGINE.compile(hlo, options);
    assertThat(ENGINE.run(loop, array("s32[] 0")).asArray().toDoubles()).containsOnly(1);
    assertThatThrownBy(() -> ENGINE.run(loop, array("s32[] 1"))).hasMessageContaining("callback");
  }

  @Test
  void aCallbackWhoseResultIsNotReadIsOnlyReported() {
    String hlo =
        """
        HloModule m
        FileNames
        1 "model.py"
        FileLocations
        1 {file_name_id=1 function_name_id=1 line=4 end_line=4 column=2 end_column=9}
        StackFrames
        1 {file_location_id=1 parent_frame_id=1}
        ENTRY e {
          x = f32[] parameter(0)
          log = (f32[]) custom-call(x), custom_call_target="xla_ffi_python_gpu_callback", metadata={stack_frame_id=1}
          unread = f32[] get-tuple-element(log), index=0
          ROOT y = f32[] negate(x)
        }
        """;
    Result result = ENGINE.invoke(ENGINE.compile(hlo)).arguments(array("f32[] 2")).run();
    assertThat(result.literal()).isEqualTo(array("f32[] -2"));
    assertThat(result.findings())
        .containsExactly(
            new Finding(
                Finding.Kind.CALLBACK,
                0,
                "log",
                "custom-call",
                "(f32[])",
                10,
                3,
                "model.py:4",
                List.of(array("f32[] 2")),
                0));
  }
}
