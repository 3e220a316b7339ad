package dev.millrace.server;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.server.TestService.Answer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.junit.jupiter.api.Test;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerMapping;
import org.yaml.snakeyaml.Yaml;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Holds {@code openapi.yaml} to what the running service does. */
class OpenApiTest {
  private final TestService service = TestService.shared();
  private final JsonNode contract;

  OpenApiTest() throws IOException {
    Object yaml = new Yaml().load(Files.readString(Path.of("openapi.yaml")));
    contract = new JsonMapper().valueToTree(yaml);
  }

  @Test
  void describesEveryRouteAndNoOther() {
    Set<String> routes = new TreeSet<>();
    service
        .context()
        .getBean("requestMappingHandlerMapping", RequestMappingHandlerMapping.class)
        .getHandlerMethods()
        .forEach(
            (mapping, handler) -> {
              if (handler.getBeanType().getName().startsWith("dev.millrace")) {
                for (String path : mapping.getPatternValues()) {
                  String unversioned =
                      path.startsWith("/v2") ? path.replace("/versions/{version}", "") : path;
                  mapping
                      .getMethodsCondition()
                      .getMethods()
                      .forEach(m -> routes.add(m + " " + unversioned));
                }
              }
            });
    assertThat(operations(contract)).isEqualTo(routes);
  }

  @Test
  void isWhatSwaggerUiShows() {
    JsonNode served = service.get("/v3/api-docs").expect(200).json();
    assertThat(operations(served)).isEqualTo(operations(contract));
    assertThat(served.findValues("examples")).isEqualTo(contract.findValues("examples"));
    assertThat(served.at("/components/schemas").propertyNames())
        .containsExactlyInAnyOrderElementsOf(contract.at("/components/schemas").propertyNames());
    assertThat(service.get(service.get("/swagger-ui.html").header("Location")).text())
        .contains("swagger-ui");
  }

  @Test
  void listsTheFieldsThatRequestsMayHave() {
    Map.of("/executions", "ExecutionRequest", "/executables", "CompileRequest")
        .forEach(
            (path, schema) -> {
              String detail = service.post(path, "{\"?\":1}").json().path("detail").asString();
              List<String> taken = List.of(detail.replaceFirst(".*takes ", "").split(", "));
              assertThat(taken.stream().filter(name -> !name.contains(".")))
                  .containsExactlyInAnyOrderElementsOf(
                      contract.at("/components/schemas/" + schema + "/properties").propertyNames());
            });
  }

  @Test
  void everyExampleRunsAndEveryReplyFitsItsSchema() {
    for (String path :
        List.of(
            "/executions",
            "/executables",
            "/buffers",
            "/v2/models/{name}/infer",
            "/v2/repository/index")) {
      JsonNode body = resolve(contract.path("paths").path(path).at("/post/requestBody"));
      for (Map.Entry<String, JsonNode> kind : body.path("content").properties()) {
        List<JsonNode> examples =
            kind.getValue().has("example")
                ? List.of(kind.getValue().path("example"))
                : kind.getValue().path("examples").valueStream().map(e -> e.path("value")).toList();
        for (JsonNode example : examples) {
          String text = example.isString() ? example.asString() : example.toString();
          check(
              "post",
              path,
              service.post(path.replace("{name}", "layer"), text, "Content-Type", kind.getKey()));
        }
      }
    }
    String job =
        service
            .postHlo(
                "/executions",
                Modules.echo("s32[]", 1),
                "'infeed':{'random':true,'steps':1},'profile':true")
            .header("Location");
    service.get(job + "?wait=30s");
    String buffer = service.post("/buffers?shape=s32[]", "1").header("Location");
    for (String operation : operations(contract)) {
      if (operation.startsWith("GET ")) {
        String path = operation.substring("GET ".length());
        String url =
            path.replace("/jobs/{id}", job)
                .replace("/buffers/{id}", buffer)
                .replaceAll("\\{\\w+}", "layer");
        check("get", path, service.get(url));
      }
    }
  }

  private void check(String method, String path, Answer answer) {
    JsonNode responses = contract.path("paths").path(path).path(method).path("responses");
    String type = answer.header("Content-Type").split(";", 2)[0];
    JsonNode content = resolve(responses.path("" + answer.status())).path("content").path(type);
    assertThat(content.isObject()).as("%s %s gave %s", method, path, answer.text()).isTrue();
    if (type.equals("application/json")) {
      checkFits(answer.json(), content.path("schema"), path);
    }
  }

  /** Stricter than JSON Schema: a field that the schema does not name is a failure. */
  private void checkFits(JsonNode value, JsonNode reference, String place) {
    JsonNode schema = resolve(reference);
    if (value.isNull() && schema.path("nullable").asBoolean(false)) {
      return;
    }
    schema.path("allOf").forEach(part -> checkFits(value, part, place));
    schema
        .path("required")
        .forEach(name -> assertThat(value.propertyNames()).contains(name.asString()));
    if (schema.has("enum")) {
      assertThat(schema.path("enum")).as(place).contains(value);
    }
    boolean fits =
        switch (schema.path("type").asString("")) {
          case "object" -> value.isObject();
          case "array" -> value.isArray();
          case "string" -> value.isString();
          case "integer" -> value.isIntegralNumber();
          case "number" -> value.isNumber();
          case "boolean" -> value.isBoolean();
          default -> true;
        };
    assertThat(fits).as("%s: %s is no %s", place, value, schema.path("type")).isTrue();
    if (schema.has("items")) {
      value.forEach(item -> checkFits(item, schema.path("items"), place + "[]"));
    }
    if (schema.has("properties")) {
      assertThat(value.propertyNames())
          .as(place)
          .isSubsetOf(schema.path("properties").propertyNames());
      value.forEachEntry(
          (name, field) -> checkFits(field, schema.at("/properties/" + name), place + "." + name));
    }
  }

  private JsonNode resolve(JsonNode node) {
    return node.has("$ref") ? contract.at(node.path("$ref").asString().substring(1)) : node;
  }

  private static Set<String> operations(JsonNode document) {
    Set<String> operations = new TreeSet<>();
    document
        .path("paths")
        .forEachEntry(
            (path, item) ->
                item.propertyNames().stream()
                    .filter(name -> !name.equals("parameters"))
                    .forEach(
                        method -> operations.add(method.toUpperCase(Locale.ROOT) + " " + path)));
    return operations;
  }
}
