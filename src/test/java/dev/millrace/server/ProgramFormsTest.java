package dev.millrace.server;

import static dev.millrace.testing.ExportedPrograms.bytes;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.testing.ExportedPrograms.Recorded;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Programs in binary forms, over HTTP. */
class ProgramFormsTest {
  private static final String WEIGHTS = "{\"dense.w\": [[1,0,1],[0,1,1]], \"dense.b\": [0,0,10]}";

  private final TestService service = TestService.shared();

  @ParameterizedTest
  @MethodSource("dev.millrace.testing.ExportedPrograms#recorded")
  void givesWhatJaxGave(Recorded it) {
    String body =
        JsonMapper.shared()
            .writeValueAsString(Map.of("hloBase64", bytes(it.file()), "arguments", it.arguments()));
    JsonNode result = service.post("/executions", body).expect(200).json().at("/results/0");
    List<JsonNode> leaves = result.findValues("data");
    assertThat(leaves).hasSize(it.results().size());
    for (int i = 0; i < leaves.size(); i++) {
      assertThat(numbers(leaves.get(i)))
          .usingElementComparator((a, b) -> Math.abs(a - b) <= tolerance(result, b) ? 0 : 1)
          .isEqualTo(numbers(it.results().get(i)));
    }
  }

  @Test
  void aBareBodyRunsAtTheSizesThatAreAskedFor() {
    byte[] pairs = bytes("pairs.jax");
    assertThat(service.post("/executions?random&dimensions=n=4", pairs).expect(200).text())
        .contains("\"f32[4]\"");
    service.post("/executions?random", pairs).expectProblem(422, "the size n", "dimensions");
    service.post("/executions?random&dimensions=n", pairs).expectProblem(422, "dimensions");
    service.post("/executions?random&dimensions=n=1", pairs).expectProblem(422, "n >= 3");
    service.post("/executions", Arrays.copyOf(pairs, 999)).expectProblem(400, "cut off");
  }

  @Test
  void givenArgumentsSettleTheSizesOfRandomOnes() {
    String fields =
        "{\"random\": true, %s, \"hloBase64\": \""
            + Base64.getMimeEncoder().encodeToString(bytes("pairs.jax")).replace("\r\n", "\\n")
            + "\"}";
    for (String size :
        List.of("\"arguments\": {\"y\": [1,2,3,4,5]}", "\"dimensions\": {\"n\": 5}")) {
      assertThat(service.post("/executions", fields.formatted(size)).expect(200).text())
          .contains("\"f32[5]\"");
    }
  }

  @Test
  void itsInsidesAreShownAtSomeSizes() {
    JsonNode compiled = service.post("/executables", bytes("baked.jax")).expect(200).json();
    assertThat(compiled.get("parameters")).hasToString("[\"f32[b,64]\"]");
    String path = "/executables/" + compiled.get("id").asString();
    assertThat(service.get(path + "/hlo?dimensions=b=7").expect(200).text()).contains("f32[7,80]");
    assertThat(service.get(path + "/code?platform=cuda").expect(200).text()).isNotBlank();
    service.get(path + "/graph").expect(200);
  }

  @Test
  void aModelServesEverySizeUnderItsOwnNames() {
    new Form()
        .text("name", "classifier")
        .file("hlo", "classifier.jax", bytes("classifier.jax"))
        .text("arguments", WEIGHTS)
        .post(service, "/executables")
        .expect(200);
    JsonNode metadata = service.get("/v2/models/classifier").expect(200).json();
    assertThat(metadata.at("/inputs/0/shape")).hasToString("[-1,2]");
    assertThat(metadata.get("outputs").findValuesAsString("name"))
        .containsExactly("aux.mean", "logits");
    String inference =
        """
          {"inputs": [{"name": "x", "datatype": "FP32", "shape": [2,2], "data": [1,2,3,4]}],
           "outputs": [{"name": "logits"}]}""";
    JsonNode logits =
        service.post("/v2/models/classifier/infer", inference).expect(200).json().at("/outputs/0");
    assertThat(logits.get("shape")).hasToString("[2,3]");
    assertThat(numbers(logits.get("data"))).containsExactly(1., 2., 13., 3., 4., 17.);
    String call = "{\"executable\": \"classifier\", \"arguments\": [[[5, 6]]]}";
    assertThat(numbers(service.post("/executions", call).json().at("/results/0/tuple/1/data")))
        .containsExactly(5., 6., 21.);
    service.delete("/models/classifier").expect(204);
  }

  /** A bf16 is printed with few digits. */
  private static double tolerance(JsonNode result, double expected) {
    return Math.abs(expected) * (result.toString().contains("bf16") ? 4e-3 : 1e-6);
  }

  private static List<Double> numbers(JsonNode data) {
    return data.isArray()
        ? data.valueStream().flatMap(it -> numbers(it).stream()).toList()
        : List.of(data.asDouble());
  }
}
