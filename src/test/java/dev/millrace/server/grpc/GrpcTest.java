package dev.millrace.server.grpc;

import static dev.millrace.server.grpc.GrpcClient.assertRefused;
import static dev.millrace.server.grpc.GrpcClient.request;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.millrace.engine.Engine;
import dev.millrace.server.Modules;
import dev.millrace.server.TestService;
import dev.millrace.server.grpc.InferenceMessages.ModelInferRequest;
import dev.millrace.server.http.RequestMemory;
import io.grpc.Status.Code;
import io.grpc.health.v1.HealthCheckRequest;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import io.grpc.health.v1.HealthGrpc;
import io.grpc.reflection.v1.ServerReflectionGrpc;
import io.grpc.reflection.v1.ServerReflectionRequest;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What Triton's client, which has a test of its own, never does over gRPC. */
class GrpcTest {
  private static final TestService service = TestService.shared();
  @AutoClose private static final GrpcClient client = new GrpcClient(service);

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          pred | BOOL   | bool_contents: [true, false]        | 0100
          s8   | INT8   | int_contents: [-128, 127]           | 807f
          u32  | UINT32 | uint_contents: [4294967295, 1]      | ffffffff01000000
          s64  | INT64  | int64_contents: [-2, 0]             | feffffffffffffff0000000000000000
          u64  | UINT64 | uint64_contents: [1, 0xff00000000000000] | 010000000000000000000000000000ff
          f32  | FP32   | fp32_contents: [-0.0, 1]            | 000000800000803f
          f64  | FP64   | fp64_contents: [-0.0, 1]            | 0000000000000080000000000000f03f
          """)
  void typedContentsKeepTheirBits(String type, String datatype, String contents, String bytes) {
    String input =
        "inputs {name: 'x' datatype: '%s' shape: 2 contents {%s}}".formatted(datatype, contents);
    ModelInferRequest request = request(identity(type + "[2]"), input);
    assertThat(client.stub().modelInfer(request).getRawOutputContents(0).toByteArray())
        .isEqualTo(HexFormat.of().parseHex(bytes));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          contents {int_contents: [1, 128]}}                         | 128 does not fit s8
          contents {fp32_contents: [1, 2]}}                          | 2 values in int_contents, but 0 came
          } raw_input_contents: 'abc'                                | takes 2 bytes, but 3 came
          } raw_input_contents: ['ab', 'cd']                         | 2 entries for 1 inputs
          contents {int_contents: [1, 2]}} raw_input_contents: 'ab'  | as well as
          """)
  void refusesContentsThatDoNotFit(String rest, String words) {
    ModelInferRequest request =
        request(identity("s8[2]"), "inputs {name: 'x' datatype: 'INT8' shape: 2 " + rest);
    assertRefused(() -> client.stub().modelInfer(request), Code.INVALID_ARGUMENT, words);
  }

  @Test
  void aDeadlineOrACancelStopsTheProgram() {
    service.postHlo("/executables", Modules.ENDLESS, "'name':'grpc-endless'").expect(200);
    ModelInferRequest request =
        request("grpc-endless", "inputs {name: 'x' datatype: 'FP32' contents {fp32_contents: 1}}");
    assertRefused(
        () -> client.stub().withDeadlineAfter(200, MILLISECONDS).modelInfer(request),
        Code.DEADLINE_EXCEEDED,
        "");
    await().until(() -> running() == 0);

    Future<?> call = GRPCInferenceServiceGrpc.newFutureStub(client.channel()).modelInfer(request);
    await().until(() -> running() == 1);
    call.cancel(true);
    await().until(() -> running() == 0);
    await().until(() -> service.context().getBean(RequestMemory.class).usedBytes() == 0);
  }

  @Test
  void hasHealthAndReflection() throws Exception {
    for (String name : List.of("", GRPCInferenceServiceGrpc.SERVICE_NAME)) {
      HealthCheckRequest check = HealthCheckRequest.newBuilder().setService(name).build();
      await()
          .ignoreExceptions()
          .until(
              () -> HealthGrpc.newBlockingStub(client.channel()).check(check).getStatus(),
              ServingStatus.SERVING::equals);
    }
    var reflection =
        ServerReflectionGrpc.newBlockingV2Stub(client.channel()).serverReflectionInfo();
    reflection.write(
        ServerReflectionRequest.newBuilder()
            .setFileContainingSymbol("inference.GRPCInferenceService")
            .build());
    assertThat(
            reflection.read().getFileDescriptorResponse().getFileDescriptorProto(0).toStringUtf8())
        .contains("ModelInfer", "raw_input_contents");
    reflection.halfClose();
  }

  private static String identity(String shape) {
    String name = "grpc-" + shape.replaceAll("\\W", "");
    service.postHlo("/executables", Modules.identity(shape), "'name':'" + name + "'").expect(200);
    return name;
  }

  private static int running() {
    return service.context().getBean(Engine.class).counters().executions().running();
  }
}
