package dev.millrace.server;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.engine.Affine;
import dev.millrace.server.TestService.Answer;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;

/** Models over HTTP, among several principals. */
class ModelRoutesTest {
  private static final int ROUNDS = Integer.getInteger("millrace.test.republications", 12);
  private static final String[] ALICE = {"Authorization", "Bearer a"};
  private static final String[] BOB = {"Authorization", "Bearer b"};
  private static final String[] CAROL = {"Authorization", "Bearer c"};

  private static TestService service;

  @BeforeAll
  static void start() {
    service =
        new TestService(
            "--millrace.security.tokens.alice=a",
            "--millrace.security.tokens.bob=b",
            "--millrace.security.tokens.carol=c");
  }

  @AfterAll
  static void stop() {
    service.close();
  }

  @Test
  void everyCallGetsOneVersionsExactAnswerWhileTheModelChanges() throws Exception {
    publish("busy", 1, "'callers':['*']");
    AtomicBoolean changing = new AtomicBoolean(true);
    Set<Integer> served = ConcurrentHashMap.newKeySet();
    List<Future<?>> callers = new ArrayList<>();
    try (ExecutorService threads = Executors.newCachedThreadPool()) {
      for (int i = 0; i < 16; i++) {
        boolean rest = i % 2 == 0;
        callers.add(
            threads.submit(
                () -> {
                  while (changing.get()) {
                    JsonNode reply =
                        (rest ? call("busy", "", BOB) : infer("busy", BOB)).expect(200).json();
                    int version = reply.path(rest ? "version" : "model_version").asInt();
                    assertThat(reply.at(rest ? "/results/0/data" : "/outputs/0/data").values())
                        .extracting(JsonNode::asInt)
                        .containsExactly(answer(version), answer(version));
                    served.add(version);
                  }
                }));
      }
      try {
        for (int version = 2; version <= ROUNDS; version++) {
          publish("busy", version, "");
          patch("busy", "'serving':" + (version - 1), ALICE).expect(200);
          patch("busy", "'serving':" + version, ALICE).expect(200);
          service.delete("/models/busy/versions/" + (version - 1), ALICE).expect(204);
        }
      } finally {
        changing.set(false);
      }
    }
    for (Future<?> caller : callers) {
      caller.get();
    }
    assertThat(served).hasSizeGreaterThan(1);
  }

  @Test
  void publishesRollsBackAndDeletes() {
    String id = publish("life", 1, "").path("id").asString();
    assertThat(publish("life", 2, "").path("version").asInt()).isEqualTo(2);
    assertThat(result(call("life", "", ALICE))).isEqualTo(answer(2));
    assertThat(result(call("life", ",'version':1", ALICE))).isEqualTo(answer(1));

    JsonNode model = patch("life", "'serving':1", ALICE).expect(200).json();
    assertThat(model.path("owner").asString()).isEqualTo("alice");
    assertThat(model.at("/versions/0/executable").asString()).isEqualTo(id);
    assertThat(model.at("/versions/0/weightBytes").asInt()).isEqualTo(16);
    assertThat(model.path("statistics")).hasToString("{\"requests\":2,\"executions\":2}");
    assertThat(result(call("life", "", ALICE))).isEqualTo(answer(1));

    patch("life", "'serving':9", ALICE).expectProblem(404, "no version 9");
    patch("life", "'serving':2,'callers':[1]", ALICE).expectProblem(422, "callers");
    service.delete("/models/life/versions/1", ALICE).expectProblem(409, "is serving");
    service.delete("/models/life", ALICE).expect(204);
    call("life", "", ALICE).expectProblem(404);
  }

  @Test
  void promotingTakesTheWeightsAlongAndDeletingTakesNothing() {
    String id = publish("canary", 5, "").path("id").asString();
    post("/executables", "'executable':'canary','name':'prod'", ALICE).expect(200);
    service.delete("/executables/canary", ALICE).expect(204);
    service.delete("/executables/" + id, ALICE).expect(204);

    assertThat(result(call("prod", "", ALICE))).isEqualTo(answer(5));
  }

  @Test
  void aCallerMayCallAndDoNothingElse() {
    String id = publish("shared", 1, "").path("id").asString();
    call("shared", "", BOB).expectProblem(404);
    patch("shared", "'callers':['bob','dave']", ALICE).expect(200);
    publish("shared", 1, "");

    assertThat(result(call("shared", "", BOB))).isEqualTo(answer(1));
    assertThat(service.get("/models/shared", BOB).json().path("callers")).hasToString("[\"bob\"]");
    List<Answer> refused = new ArrayList<>();
    for (String part : List.of("hlo", "code", "graph")) {
      refused.add(service.get("/executables/shared/" + part, BOB));
      service.get("/executables/" + id + "/" + part, BOB).expectProblem(404);
    }
    for (String option :
        List.of(
            "'compare':true", "'profile':true", "'findNonFinite':true", "'runHloPasses':false")) {
      refused.add(call("shared", "," + option, BOB));
    }
    refused.add(post("/executions", "'executable':'shared','arguments':{'x':1,'b':[0,0]}", BOB));
    refused.add(post("/executables", "'executable':'shared','name':'copy'", BOB));
    refused.add(service.postHlo("/executables", Affine.program(2, 0), "'name':'shared'", BOB));
    refused.add(patch("shared", "'callers':['*']", BOB));
    refused.add(service.delete("/models/shared", BOB));
    refused.add(service.delete("/models/shared/versions/1", BOB));
    refused.add(service.delete("/executables/shared", BOB));
    refused.forEach(answer -> answer.expectProblem(403, "only the owner"));

    for (Answer unseen :
        List.of(
            call("shared", "", CAROL),
            infer("shared", CAROL),
            service.get("/models/shared", CAROL),
            service.get("/executables/shared", CAROL),
            service.delete("/models/shared", CAROL))) {
      unseen.expect(404);
    }
    assertThat(service.get("/models", CAROL).text()).doesNotContain("shared");
  }

  @Test
  void nobodyLearnsWhatAnotherHasRun() {
    String secret = Affine.program(2, 4711);
    String id =
        service
            .postHlo("/executions", secret, "'random':true", ALICE)
            .json()
            .path("executable")
            .asString();
    assertThat(service.get("/executables", BOB).text()).doesNotContain(id);
    post("/executions", "'random':true,'executable':'" + id + "'", BOB).expectProblem(404);
    service.delete("/executables/" + id, BOB).expectProblem(404);

    assertThat(service.postHlo("/executables", secret, "", BOB).json().path("cached").asBoolean())
        .isFalse();
    service.delete("/executables/" + id, BOB).expect(204);
    assertThat(service.get("/executables/" + id + "/hlo", ALICE).text()).contains("4711");
  }

  @Test
  void takesShardsAndListsWhatItDoesNotUse() {
    TestService open = TestService.shared();
    firstShard().post(open, "/executables").expectProblem(422, "m-00002-of-00002.safetensors");
    Answer answer =
        firstShard()
            .file("arguments", "m-00002-of-00002.safetensors", Affine.weights(2, 3, "b"))
            .file("arguments", "m.safetensors.index.json", "{\"weight_map\":{}}".getBytes(UTF_8))
            .post(open, "/executables");

    assertThat(answer.expect(200).json().path("unused")).hasToString("[\"opt_state.w\"]");
    assertThat(result(open.post("/executions?executable=sharded", "{\"arguments\":[2]}")))
        .isEqualTo(5);
  }

  @Test
  void onlyTheOwnerSeesWhatAModelPrints() {
    String hlo =
        """
        e { w = s32[] parameter(0) x = s32[] parameter(1)
          p = () custom-call(w), custom_call_target="xla_ffi_python_cpu_callback" y = add(w, x) }
        """;
    service
        .postHlo("/executables", hlo, "'name':'loud','arguments':{'w':7},'callers':['*']", ALICE)
        .expect(200);
    assertThat(call("loud", "", ALICE).json().at("/findings/0/operands/0/data").asInt())
        .isEqualTo(7);
    assertThat(call("loud", "", BOB).expect(200).json().path("findings")).isEmpty();
  }

  private static Form firstShard() {
    return new Form()
        .text("hlo", Affine.program(2, 0))
        .text("name", "sharded")
        .file(
            "arguments", "m-00001-of-00002.safetensors", Affine.weights(2, 1, "w", "opt_state.w"));
  }

  /** Neighbouring versions differ in program and in weights, so that any mixture shows. */
  private static JsonNode publish(String name, int version, String more) {
    String fields =
        "'name':'%s','arguments':{'w':[%d,%<d],'b':[%<d,%<d]}%s"
            .formatted(name, version, more.isEmpty() ? "" : "," + more);
    return service
        .postHlo("/executables", Affine.program(2, version % 3 * 10_000), fields, ALICE)
        .expect(200)
        .json();
  }

  private static int answer(int version) {
    return 3 * version + version % 3 * 10_000;
  }

  private static int result(Answer answer) {
    return answer.expect(200).json().at("/results/0/data/0").asInt();
  }

  private static Answer call(String name, String more, String[] caller) {
    return post("/executions", "'executable':'" + name + "','arguments':[2]" + more, caller);
  }

  private static Answer infer(String name, String[] caller) {
    String input = "'inputs':[{'name':'x','shape':[],'datatype':'FP32','data':[2]}]";
    return post("/v2/models/" + name + "/infer", input, caller);
  }

  private static Answer post(String path, String fields, String[] caller) {
    return service.post(path, json(fields), caller);
  }

  private static Answer patch(String name, String fields, String[] caller) {
    return service.send("PATCH", "/models/" + name, json(fields), caller);
  }

  private static byte[] json(String fields) {
    return ("{" + fields.replace('\'', '"') + "}").getBytes(UTF_8);
  }
}
