package dev.millrace.server.inference;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.server.Modules;
import dev.millrace.server.TestService;
import dev.millrace.server.TestService.Answer;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;

/** What Triton's client, which has a test of its own, never sends over HTTP. */
class InferenceTest {
  private static final String JSON_LENGTH = "Inference-Header-Content-Length";
  private static final TestService service = TestService.shared();

  @BeforeAll
  static void publishModels() {
    publish("v2-affine", Modules.AFFINE, ",'arguments':{'w':[2,3],'b':[10,20]}");
    publish("v2-rows", Modules.identity("f32[<=3,2]"), "");
    publish(
        "v2-complex",
        """
        HloModule complex
        ENTRY main {
          x = f32[1] parameter(0)
          z = c64[1] complex(x, x)
          ROOT both = (f32[1], c64[1]) tuple(x, z)
        }
        """,
        "");
  }

  @Test
  void fieldsComeInAnyOrderAndUnknownOnesArePassedOver() {
    JsonNode reply =
        infer(
                "v2-affine",
                """
                'inputs':[{'data':[1,2],'name':'arg2','shape':[2],'datatype':'FP32','x':{'y':[]}}],
                'id':'7','outputs':null,'parameters':{'priority':1e3,'sequence_id':'a'}
                """)
            .expect(200)
            .json();
    assertThat(reply.path("id").asString()).isEqualTo("7");
    assertThat(reply.at("/outputs/0/data")).hasToString("[12.0,26.0]");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          'inputs':[]                                                         | [x] are missing
          'inputs':[{'name':'x','shape':[2],'datatype':'FP64','data':[1,2]}]  | expected f32[2], got f64[2]
          'inputs':[{'name':'x','shape':[2],'datatype':'float','data':[1,2]}] | none of [BF16, BOOL
          'inputs':[{'name':'x','shape':[2],'datatype':'FP32'}]               | needs either data
          'inputs':[{'name':'w','shape':[2],'datatype':'FP32','data':[1,2]}]  | bound to a weight
          'inputs':{}                                                         | an array of tensors
          'outputs':[{'name':'y'}]                                            | outputs are [output0]
          'outputs':[{'name':'output0'},{'name':'output0'}]                   | twice
          'parameters':{'binary_data_output':'yes'}                           | must be true or false
          'parameters':{'timeout':-1}                                         | cannot be negative
          'inputs':[{'parameters':{'shared_memory_region':'a'}}]              | is not served
          """)
  void refusesInTheProtocolsTerms(String fields, String error) {
    assertThat(error(infer("v2-affine", fields), 400)).contains(error);
  }

  @Test
  void everyFailureHasAnError() {
    assertThat(error(service.get("/v2/models/none"), 404)).contains("none");
    assertThat(error(service.get("/v2/models/v2-affine/versions/x/ready"), 404)).contains("\"x\"");
    assertThat(error(service.get("/v2/nothing"), 404)).contains("no such route");
    assertThat(error(service.get("/v2/repository/index"), 405)).contains("GET");
    assertThat(error(service.get("/v2", "Origin", "https://other.example"), 403))
        .contains("Origin");
    assertThat(service.get("/v2nothing").expectProblem(404).has("error")).isFalse();
  }

  @Test
  void aRawRequestTakesItsOpenSizeFromItsLength() {
    Answer answer = post("v2-rows", "", floats(1, 2, 3, 4), JSON_LENGTH, "0").expect(200);
    int start = Integer.parseInt(answer.header(JSON_LENGTH));
    assertThat(new String(answer.bytes(), 0, start, UTF_8))
        .contains("\"shape\":[2,2]", "\"binary_data_size\":16");
    assertThat(answer.bytes()).hasSize(start + 16).endsWith(floats(1, 2, 3, 4));

    assertThat(error(post("v2-rows", "", floats(1, 2, 3), JSON_LENGTH, "0"), 400)).contains("12");
    publish("v2-unbound", Modules.AFFINE, "");
    assertThat(error(post("v2-unbound", "", floats(1, 2), JSON_LENGTH, "0"), 400))
        .contains("one input");
  }

  @Test
  void bytesWithoutTheRightLengthHeaderNameIt() {
    String json =
        "{'inputs':[{'name':'x','shape':[2],'datatype':'FP32','parameters':{'binary_data_size':8}}]}";
    byte[] x = floats(1, 2);
    post("v2-affine", json, x, JSON_LENGTH, "" + json.length()).expect(200);
    for (Answer answer :
        List.of(
            post("v2-affine", json, x),
            post("v2-affine", "", x),
            post("v2-affine", json, x, JSON_LENGTH, "" + (json.length() - 1)),
            post("v2-affine", json, x, JSON_LENGTH, "" + (json.length() + 8)),
            post("v2-affine", json, x, JSON_LENGTH, "many"))) {
      assertThat(error(answer, 400)).contains(JSON_LENGTH);
    }
    assertThat(
            error(post("v2-affine", json, floats(1, 2, 3), JSON_LENGTH, "" + json.length()), 400))
        .contains("goes on");
  }

  @Test
  void aBoundIsShownAsOpenAndStillHolds() {
    assertThat(service.get("/v2/models/v2-rows").json().findValues("shape"))
        .extracting(JsonNode::toString)
        .containsExactly("[-1,2]", "[-1,2]");
    String rows = "'inputs':[{'name':'x','datatype':'FP32','shape':[%d,2],'data':%s}]";
    assertThat(infer("v2-rows", rows.formatted(1, "[5,6]")).expect(200).json().at("/outputs/0"))
        .hasToString(
            "{\"name\":\"output0\",\"datatype\":\"FP32\",\"shape\":[1,2],\"data\":[5.0,6.0]}");
    assertThat(error(infer("v2-rows", rows.formatted(4, "[1,2,3,4,5,6,7,8]")), 400))
        .contains("expected f32[<=3,2], got f32[4,2]");
  }

  @Test
  void aSymbolicSizeIsTheRequestsToChoose() {
    publish(
        "v2-symbolic",
        """
        func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {
          %twice = stablehlo.add %x, %x : tensor<?xi32>
          return %twice : tensor<?xi32>
        }
        """,
        "");
    JsonNode metadata = service.get("/v2/models/v2-symbolic").expect(200).json();
    assertThat(metadata.findValues("shape"))
        .extracting(JsonNode::toString)
        .containsExactly("[-1]", "[-1]");
    String name = metadata.at("/inputs/0/name").asString();
    JsonNode output =
        infer(
                "v2-symbolic",
                "'inputs':[{'name':'" + name + "','datatype':'INT32','shape':[3],'data':[1,2,3]}]")
            .expect(200)
            .json()
            .at("/outputs/0");
    assertThat(output.path("shape")).hasToString("[3]");
    assertThat(output.path("data")).hasToString("[2,4,6]");
  }

  @Test
  void anOutputWithoutADatatypeIsRefusedOnlyIfItIsWanted() {
    String input = "'inputs':[{'name':'x','datatype':'FP32','shape':[1],'data':[4]}]";
    assertThat(error(infer("v2-complex", input), 400)).contains("output1", "c64");
    assertThat(infer("v2-complex", input + ",'outputs':[{'name':'output0'}]").expect(200).text())
        .contains("[4.0]");
  }

  @Test
  void eachRowIsClassifiedByItself() {
    String request =
        """
        'inputs':[{'name':'x','datatype':'FP32','shape':[3,2],'data':[1,2.5,4,4,0,'NaN']}],
        'outputs':[{'name':'output0','parameters':{'classification':1}}]
        """;
    JsonNode output = infer("v2-rows", request).expect(200).json().at("/outputs/0");
    assertThat(output.path("shape")).hasToString("[3,1]");
    assertThat(output.path("data")).hasToString("[\"2.5:1\",\"4.0:0\",\"NaN:1\"]");
  }

  @Test
  void twoHundredCallersAreAllAnsweredAndCounted() {
    publish("v2-crowded", Modules.identity("s32[1]"), "");
    List<CompletableFuture<Answer>> answers =
        IntStream.range(0, 200)
            .mapToObj(
                i ->
                    CompletableFuture.supplyAsync(
                        () ->
                            infer(
                                "v2-crowded",
                                "'inputs':[{'name':'x','datatype':'INT32','shape':[1],'data':[%d]}]"
                                    .formatted(i)),
                        Thread::startVirtualThread))
            .toList();
    for (int i = 0; i < answers.size(); i++) {
      assertThat(answers.get(i).join().expect(200).json().at("/outputs/0/data/0").asInt())
          .isEqualTo(i);
    }
    infer("v2-crowded", "'inputs':[]").expect(400);

    String version = "{model=\"v2-crowded\",version=\"1\"}";
    assertThat(service.get("/actuator/prometheus").text())
        .contains(
            "millrace_model_requests_total{model=\"v2-crowded\",outcome=\"succeeded\",version=\"1\"} 200.0",
            "millrace_model_requests_total{model=\"v2-crowded\",outcome=\"failed\",version=\"1\"} 1.0",
            "millrace_model_request_duration_seconds_count" + version + " 200",
            "millrace_model_batch_size_sum" + version + " 200.0",
            "millrace_model_compute_duration_seconds_sum" + version,
            "millrace_model_queue_duration_seconds_sum" + version,
            "millrace_model_queued_requests" + version + " 0.0",
            "millrace_model_active_requests" + version + " 0.0");
    service.delete("/models/v2-crowded").expect(204);
    assertThat(service.get("/actuator/prometheus").text()).doesNotContain("v2-crowded");
  }

  private static void publish(String name, String hlo, String fields) {
    service.postHlo("/executables", hlo, "'name':'" + name + "'" + fields).expect(200);
  }

  private static Answer infer(String model, String fields) {
    return post(model, "{" + fields + "}", new byte[0]);
  }

  private static Answer post(String model, String json, byte[] data, String... headers) {
    byte[] text = json.replace('\'', '"').getBytes(UTF_8);
    byte[] body = ByteBuffer.allocate(text.length + data.length).put(text).put(data).array();
    return service.post("/v2/models/" + model + "/infer", body, headers);
  }

  private static String error(Answer answer, int status) {
    return answer.expectProblem(status).path("error").asString();
  }

  private static byte[] floats(float... values) {
    ByteBuffer bytes = ByteBuffer.allocate(Float.BYTES * values.length).order(LITTLE_ENDIAN);
    bytes.asFloatBuffer().put(values);
    return bytes.array();
  }
}
