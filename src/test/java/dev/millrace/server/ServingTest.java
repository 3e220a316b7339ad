package dev.millrace.server;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.server.TestService.Answer;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;

/** A model whose weights are uploaded once and bound to its name. */
class ServingTest {
  private final TestService service = TestService.shared();

  @BeforeEach
  void uploadAndName() {
    JsonNode weights =
        service.post("/buffers", TestService.file("weights.safetensors")).expect(201).json();
    String fields =
        "'name':'affine','arguments':{'w':{'buffer':'%s'},'b':{'buffer':'%s'}}"
            .formatted(
                weights.at("/buffers/w/id").asString(), weights.at("/buffers/b/id").asString());
    service.postHlo("/executables", Modules.AFFINE, fields).expect(200);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          [[1,2]]                 | [12.0,26.0]
          {"x":[1,2]}             | [12.0,26.0]
          {"x":[1,2],"b":[0,0]}   | [2.0,6.0]
          [[0,0],[1,1],[1,2]]     | [1.0,2.0]
          """)
  void aCallSendsOnlyItsInputs(String arguments, String result) {
    Answer answer =
        service.post("/executions", "{\"executable\":\"affine\",\"arguments\":" + arguments + "}");
    assertThat(answer.expect(200).json().at("/results/0/data")).hasToString(result);
  }

  @Test
  void theProtocolShowsOnlyWhatIsNotBound() {
    assertThat(service.get("/v2/models/affine").json().path("inputs"))
        .hasToString("[{\"name\":\"x\",\"datatype\":\"FP32\",\"shape\":[2]}]");
    service.get("/v2/models/affine/ready").expect(200);
    service.get("/v2/health/ready").expect(200);
    assertThat(service.get("/v2/models/none").expectProblem(404).path("error").asString())
        .contains("none");
  }

  @Test
  void showsAnExecutableAndForgetsIt() {
    JsonNode executable = service.get("/executables/affine").expect(200).json();
    assertThat(executable.path("parameters")).hasSize(3);
    assertThat(service.get("/executables/affine/hlo?stage=original").text()).contains("multiply(");
    assertThat(service.get("/executables/affine/graph").json().findValuesAsString("opcode"))
        .contains("parameter", "multiply");
    assertThat(service.get("/executables/affine/graph?format=dot").text()).contains("->");
    service.delete("/executables/affine").expect(204);
    service.get("/executables/affine").expectProblem(404);
    String byId = "/executables/" + executable.path("id").asString();
    service.delete(byId).expect(204);
    service.get(byId).expectProblem(404);
  }
}
