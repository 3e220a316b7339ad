package dev.millrace.server;

import static dev.millrace.server.Modules.AFFINE;
import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.server.TestService.Answer;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.format.LiteralFormat;
import dev.millrace.tensor.format.RandomLiterals;
import dev.millrace.tensor.format.ReadBudget;
import dev.millrace.tensor.format.ShapeText;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Map;
import java.util.zip.GZIPOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import tools.jackson.databind.JsonNode;

class ExecutionsTest {
  private static final String ARGUMENTS = "'arguments':[[10,20],[2,3],[1,2]]";
  private static final String RESULT = "[{\"shape\":\"f32[2]\",\"data\":[12.0,26.0]}]";

  private final TestService service = TestService.shared();

  @ParameterizedTest
  @ValueSource(
      strings = {
        ARGUMENTS,
        ARGUMENTS + ",'platform':'reference','runHloPasses':false,'timeout':'1.5s','seed':null",
        "'replicaArguments':[[[10,20],[2,3],{'data':[1,2],'shape':'f32[2]{0}'}]],'replicas':1",
        "'arguments':{'x':[1,2],'params.w':[2,3],'b':[10,20]}",
        "'arguments':{'x.1':[1,2],'arg1':[2,3],'0':{'base64':'AAAgQQAAoEE='}}"
      })
  void takesArgumentsInEveryForm(String fields) {
    assertThat(execute(fields).expect(200).json().path("results")).hasToString(RESULT);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          ``                                   | 422 | x.1: f32[2]) -> f32[2]
          'arguments':[[1,2],[1,2]]            | 422 | argument 2 is missing
          'arguments':[[1,2],[1,2],[1,2],3]    | 422 | takes 3 arguments, but 4 came
          'arguments':[[1,2],[1,1e99],[1,2]]   | 422 | argument 1 (params__w__.1): index [1]: 1e99
          'arguments':[{'shape':'u8[]','data':300}] | 422 | argument 0: 300 does not fit u8
          'arguments':[{'shape':'f64[2]','data':[1,2]}] | 422 | expected f32[2], got f64[2]
          'arguments':[{'buffer':'none'}]      | 404 | argument 0
          'arguments':{'y':[1,2]}              | 422 | "y" names no parameter
          'arguments':{'x':[1,2],'arg2':[1,2]} | 422 | given twice
          'arguments':[{'shape':'f32[99999999999]','data':[1]}] | 413 | millrace.limits.request-memory
          'arguments':[,]                      | 400 | line 1
          'argument':[]                        | 422 | "argument" is not known
          'random':'yes'                       | 422 | random must be true or false
          'random':true,'repeat':0             | 422 | repeat must be from 1
          'random':true,'repeat':1.5           | 422 | repeat must be a whole number
          'random':true,'timeout':30           | 422 | with its unit
          'random':true,'output':'hex'         | 422 | [data, base64, buffers, summary]
          'random':true,'platform':'tpu'       | 422 | tpu
          'random':true,'replicas':999         | 422 | 999 replicas
          'random':true,'executable':'other'   | 422 | not both
          'random':true,'infeed':{'steps':1}   | 422 | either a value
          """)
  void refusalsNameTheirCause(String fields, int status, String detail) {
    execute(fields).expectProblem(status, detail);
  }

  @Test
  void errorsInHloShowTheirPlace() {
    JsonNode problem =
        service
            .post("/executions", AFFINE.replace("add(product,", "add(product;"))
            .expectProblem(400);
    assertThat(problem.path("code").asString()).isEqualTo("hlo-syntax");
    assertThat(problem.path("line").asInt()).isEqualTo(7);
    assertThat(problem.path("column").asInt()).isEqualTo(30);
    assertThat(problem.path("excerpt").asString()).contains("add(product;");
  }

  @ParameterizedTest
  @ValueSource(strings = {"application/x-www-form-urlencoded", "application/json", "text/plain"})
  void bareTextMayHaveAnyLabel(String type) {
    String hlo = "// 100% a+b&c=d\n" + AFFINE;
    Answer answer =
        service.post("/executions?arguments=[[10,20],[2,3],[1,2]]", hlo, "Content-Type", type);
    assertThat(answer.expect(200).json().path("results")).hasToString(RESULT);
  }

  @Test
  void textMayBeCompressedOrUtf16() throws IOException {
    ByteArrayOutputStream compressed = new ByteArrayOutputStream();
    try (OutputStream out = new GZIPOutputStream(compressed)) {
      out.write(AFFINE.getBytes(UTF_16));
    }
    service
        .post("/executions?random", compressed.toByteArray(), "Content-Encoding", "gzip")
        .expect(200);
    service
        .post("/executions?random", AFFINE, "Content-Encoding", "gzip")
        .expectProblem(400, "GZIP");
  }

  @Test
  void textMayBeLongerThanJacksonAllowsByDefault() {
    service.postHlo("/executions", " ".repeat(21_000_000) + AFFINE, "'random':true").expect(200);
  }

  @Test
  void randomArgumentsRepeatAndFillGaps() {
    JsonNode first = execute("'random':true").json().path("results");
    assertThat(execute("'random':true").json().path("results")).isEqualTo(first);
    assertThat(execute("'random':true,'seed':1").json().path("results")).isNotEqualTo(first);
    assertThat(execute("'random':true,'arguments':{'w':[0,0],'b':[12,26]}").json().path("results"))
        .hasToString(RESULT);
  }

  @Test
  void reportsTimingsComparisonAndProfile() {
    execute(ARGUMENTS);
    JsonNode reply = execute(ARGUMENTS + ",'repeat':3,'compare':true").expect(200).json();
    assertThat(reply.path("cached").asBoolean()).isTrue();
    assertThat(reply.at("/timings/executeMillis")).hasSize(3);
    assertThat(reply.at("/comparison/0/maxAbsoluteDifference").doubleValue()).isZero();
    JsonNode profile = execute(ARGUMENTS + ",'profile':true").expect(200).json().path("profile");
    assertThat(profile.path("traceEvents").findValuesAsString("ph")).contains("M", "X");
  }

  @Test
  void findsTheFirstNan() {
    JsonNode reply = execute("'arguments':[[0,0],[0,0],[1,Infinity]],'findNonFinite':true").json();
    assertThat(reply.path("findings").findValuesAsString("instruction")).contains("product");
  }

  @Test
  void reportsACallbackWithItsOperands() {
    String text =
        """
        func.func @main() {
          %x = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
          stablehlo.custom_call @xla_ffi_python_cpu_callback(%x) : (tensor<2xi32>) -> () loc("m.py":3:1)
          return
        }
        """;
    JsonNode finding =
        new Form()
            .text("hlo", text)
            .post(service, "/executions")
            .expect(200)
            .json()
            .at("/findings/0");
    assertThat(finding.path("kind").asString()).isEqualTo("callback");
    assertThat(finding.path("source").asString()).isEqualTo("m.py:3");
    assertThat(finding.at("/operands/0/data")).hasToString("[1,2]");
    assertThat(finding.has("omitted")).isFalse();
  }

  @Test
  void rawBytesThatLookLikeAnotherFormatStayRaw() {
    for (String start : new String[] {"PK\3\4", "{\"shape\":"}) {
      byte[] bytes = (start + " ".repeat(1000 - start.length())).getBytes(UTF_8);
      Answer answer =
          new Form()
              .text("hlo", Modules.identity("u8[1000]"))
              .file("arg0", "blob", bytes)
              .post(service, "/executions?output=base64");
      assertThat(answer.expect(200).json().at("/results/0/base64").binaryValue()).isEqualTo(bytes);
    }
  }

  @Test
  void resultsCanStayOnTheDevice() {
    String id =
        execute(ARGUMENTS + ",'output':'buffers'").json().at("/results/0/buffer").asString();
    JsonNode summary =
        execute("'output':'summary','arguments':[{'buffer':'" + id + "'},[0,0],[0,0]]").json();
    assertThat(summary.at("/results/0/mean").asDouble()).isEqualTo(19);
    assertThat("[" + service.get("/buffers/" + id).text() + "]").isEqualTo(RESULT);
    service.delete("/buffers/" + id).expect(204);
    service.get("/buffers/" + id).expectProblem(404);
  }

  @Test
  void callsMayNestAsDeepAsTheirLimit() {
    StringBuilder hlo = new StringBuilder("HloModule deep\nc0 { ROOT x = f32[] parameter(0) }\n");
    for (int depth = 1; depth < 199; depth++) {
      hlo.append("c%d { x = f32[] parameter(0)\n".formatted(depth))
          .append("ROOT y = f32[] map(x), dimensions={}, to_apply=c%d }\n".formatted(depth - 1));
    }
    Answer answer = service.post("/executions?platform=reference&arguments=[7]", hlo.toString());
    assertThat(answer.expect(200).json().at("/results/0/data").asDouble()).isEqualTo(7);
  }

  @Test
  void aTimeoutStopsAnEndlessLoop() {
    service
        .postHlo("/executions", Modules.ENDLESS, "'arguments':[1],'timeout':'100ms'")
        .expectProblem(504, "timeout");
  }

  @Test
  void formsCarryFilesAndText() {
    Answer named =
        new Form()
            .file("hlo", "model.hlo", AFFINE.getBytes(UTF_8))
            .file("arguments", "blob", TestService.file("weights.safetensors"))
            .text("x", "[1, 2]")
            .text("platform", "reference")
            .post(service, "/executions");
    assertThat(named.expect(200).json().path("results")).hasToString(RESULT);
    Answer tuple =
        new Form()
            .text("hlo", Modules.identity("(pred[1,2], f64[2])"))
            .file("arguments", "a.npz", TestService.file("deflated.npz"))
            .post(service, "/executions");
    assertThat(tuple.expect(200).json().at("/results/0/tuple/1/data")).hasToString("[1.5,-2.0]");
    new Form()
        .text("hlo", AFFINE)
        .file("arg0", "x.npy", TestService.file("pickled.npy"))
        .post(service, "/executions")
        .expectProblem(422, "argument 0", "pickled");
  }

  @ParameterizedTest
  @EnumSource
  void everyFormatGoesInAndComesOut(LiteralFormat format) throws IOException {
    // Past the 1 MB at which Spring stops reading a form by default.
    Literal literal = new RandomLiterals(1).next(ShapeText.parse("f32[600,500]"));
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    format.write(literal, file);
    String id =
        new Form()
            .text("hlo", Modules.identity("f32[600,500]"))
            .file(
                "arg0",
                Map.of(LiteralFormat.PROTO, "x.pb", LiteralFormat.SHAPED, "x.literal")
                    .getOrDefault(format, "x"),
                file.toByteArray())
            .post(service, "/executions?output=buffers")
            .expect(200)
            .json()
            .at("/results/0/buffer")
            .asString();
    Answer answer = service.get("/buffers/" + id, "Accept", format.mediaType()).expect(200);
    assertThat(
            format
                .read(new ByteArrayInputStream(answer.bytes()), null, ReadBudget.UNLIMITED)
                .toLiteral(literal.shape()))
        .isEqualTo(literal);
  }

  @Test
  void oneFileMayBeTheWholeBody() {
    String id =
        service.post("/executables", Modules.identity("f32[2,3,4]")).json().path("id").asString();
    byte[] npy = TestService.file("fortran.npy");
    Answer raw =
        service.post("/executions?executable=" + id, npy, "Accept", "application/octet-stream");
    assertThat(raw.expect(200).header("Millrace-Shape")).isEqualTo("f32[2,3,4]");
    assertThat(TestService.file("version-1.npy")).endsWith(raw.bytes());
    service.post("/executions?executable=" + id, npy, "Accept", "image/png").expectProblem(406);
  }

  private Answer execute(String fields) {
    return service.postHlo("/executions", AFFINE, fields);
  }
}
