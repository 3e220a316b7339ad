package dev.millrace.server.cluster;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.millrace.server.Modules;
import dev.millrace.server.TestService;
import dev.millrace.server.TestService.Answer;
import dev.millrace.testing.ExportedPrograms;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import org.awaitility.core.ConditionFactory;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.io.CleanupMode;
import org.junit.jupiter.api.io.TempDir;
import tools.jackson.databind.JsonNode;

/** Three real processes, started once. The last tests kill the first, and start it again. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class ClusterTest {
  private static final String[] ANN = {"Authorization", "Bearer ann-token"};
  private static final String[] BOB = {"Authorization", "Bearer bob-token"};
  private static final int MODELS_OF_THIRD = 8;
  private static final List<PodProcess> pods = new ArrayList<>();

  @TempDir(cleanup = CleanupMode.ON_SUCCESS)
  private static Path folder;

  private static List<Integer> ports;
  private static String durableJob;
  private static TestService first;
  private static TestService second;
  private static TestService third;

  @BeforeAll
  static void startThreePods() throws IOException {
    ports = PodProcess.freePorts(6);
    for (int i = 0; i < 3; i++) {
      pods.add(start(i));
    }
    for (PodProcess pod : pods) {
      patiently().until(() -> pod.clusterSize() == 3 && pod.isReady());
    }
    first = pods.get(0).client();
    second = pods.get(1).client();
    third = pods.get(2).client();
  }

  /** Each is told only of the second, and none is given a secret. */
  private static PodProcess start(int i) throws IOException {
    return PodProcess.start(
        ports.get(i),
        ports.get(3 + i),
        folder.resolve("pod-" + i),
        "--XDG_CONFIG_HOME=" + folder,
        "--millrace.cluster.members=127.0.0.1:" + ports.get(4),
        "--millrace.limits.models=" + (i == 2 ? MODELS_OF_THIRD : 100),
        "--millrace.security.tokens.ann=ann-token",
        "--millrace.security.tokens.bob=bob-token");
  }

  @AfterAll
  static void stopPods() {
    pods.forEach(PodProcess::close);
  }

  @Test
  void oneTakesTheJobAnotherItsFeedsAndAThirdItsPolls() {
    String job = submit(first, Modules.echo("s32[2]", 2));
    assertThat(second.post(job + "/infeed?step=0&shape=s32[2]", "[1,2]", ANN).expect(200).text())
        .isEqualTo("{\"nextStep\":1}");
    assertThat(outfeed(third, job)).containsExactly("[1,2]");
    second.post(job + "/infeed", "[1,2,3]", ANN).expectProblem(422, "no infeed");
    second.post(job + "/infeed", "[3,4]", ANN).expect(200);
    assertThat(outfeed(second, job)).containsExactly("[3,4]");

    JsonNode ended = third.get(job + "?wait=50s", ANN).expect(200).json();
    assertThat(ended.path("state").asString()).isEqualTo("SUCCEEDED");
    assertThat(ended.at("/results/0/data").asInt()).isEqualTo(2);
    third.delete(job, ANN).expect(204);
    second.get(job, ANN).expectProblem(404, "no job");
  }

  @Test
  void anExportRunsAtAnySizeOnAnyPod() {
    Answer posted = first.post("/executables", ExportedPrograms.bytes("step.jax"), ANN);
    String call = "/executions?executable=" + posted.expect(200).json().path("id").asString();
    assertThat(second.post(call, "{\"arguments\": [1, [2]]}", ANN).text()).contains("[4.0]");
    assertThat(third.post(call, "{\"arguments\": [1, [2, 3]]}", ANN).text()).contains("[4.0,6.0]");
  }

  @Test
  void largeBinaryValuesPassThroughUnchanged() {
    byte[] value = new byte[8 << 20];
    new Random(1).nextBytes(value);
    String job = submit(first, Modules.echo("u8[" + value.length + "]", 1));
    second
        .post(job + "/infeed", value, with("Content-Type", "application/octet-stream"))
        .expect(200);
    Answer page = third.get(job + "/outfeed?wait=50s", with("Accept", "application/octet-stream"));
    assertThat(page.expect(200).bytes()).isEqualTo(value);
    assertThat(page.header("Millrace-Next")).isEqualTo("1");
  }

  @Test
  void eventsArriveAsTheyHappen() throws IOException {
    String job = submit(first, Modules.echo("s32[]", 3));
    second.post(job + "/infeed", "{\"values\":[7,8]}", ANN).expect(200);
    third.get(job + "/outfeed?from=0&wait=50s", ANN).expect(200);
    try (Socket socket =
        open(
            third,
            "GET " + job + "/outfeed",
            "Accept: text/event-stream\r\nLast-Event-ID: 0\r\n")) {
      BufferedReader events =
          new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8));
      assertThat(events.lines().filter(line -> line.startsWith("id: ")).findFirst())
          .contains("id: 1");
    }
    assertThat(third.delete(job, ANN).expect(200).text()).contains("CANCELLED");
  }

  @Test
  void aClientThatVanishesInARelayedPollConsumesNothing() throws IOException {
    String job = submit(first, Modules.echo("s32[]", 2));
    try (Socket _ = open(third, "GET " + job + "/outfeed?wait=50s", "")) {
      patiently().until(() -> relayedBy(third) == 1);
    }
    second.post(job + "/infeed", "5", ANN).expect(200);
    patiently().until(() -> relayedBy(third) == 0);
    assertThat(outfeed(third, job)).containsExactly("5");
    assertThat(first.get(job + "/outfeed", ANN).json().path("values")).isEmpty();
  }

  @Test
  void halfABodyIsNotFed() throws IOException {
    String job = submit(first, Modules.echo("s32[]", 1));
    try (Socket socket = open(third, "POST " + job + "/infeed", "Transfer-Encoding: chunked\r\n")) {
      socket.getOutputStream().write("2\r\n12\r\n".getBytes(UTF_8));
      patiently().until(() -> relayedBy(third) == 1);
    }
    patiently().until(() -> relayedBy(third) == 0);
    third.post(job + "/infeed", "1234", ANN).expect(200);
    assertThat(outfeed(third, job)).containsExactly("1234");
  }

  @Test
  void jobsAndBuffersKeepTheirPrincipal() {
    String job = submit(first, Modules.echo("s32[]", 1));
    String later = submit(second, Modules.echo("s32[]", 1));
    String buffer = upload(first, "[1,2]");
    execute(third, compile(Modules.identity("f32[2]")), reference(buffer), ANN).expect(200);

    third.get(job).expectProblem(401);
    third.get(job, BOB).expectProblem(404);
    third.post(job + "/infeed", "1", BOB).expectProblem(404);
    third.delete("/buffers/" + buffer, BOB).expectProblem(404);
    third
        .postHlo(
            "/executions",
            Modules.identity("f32[2]"),
            "'arguments':[" + reference(buffer) + "]",
            BOB)
        .expectProblem(404, "no buffer");
    assertThat(ids(third, "/jobs", BOB)).isEmpty();
    assertThat(ids(third, "/buffers", BOB)).isEmpty();
    assertThat(ids(third, "/jobs", ANN)).containsSubsequence(idIn(job), idIn(later));
    assertThat(ids(third, "/buffers", ANN)).containsOnlyOnce(buffer);
  }

  @Test
  void thePublicPortHasNothingOfThePods() {
    third.get("/jobs", with("Millrace-Forwarded", "another")).expectProblem(403, "only a pod");
    third.get("/cluster/identity", ANN).expectProblem(404);
    third.get("/cluster/identity").expectProblem(401);
  }

  @Test
  void executablesKeepTheirPrincipal() {
    String id = compile(Modules.identity("s16[3]"));
    for (TestService pod : List.of(second, third, first)) {
      pod.get("/executables/" + id + "/hlo", BOB).expectProblem(404);
      execute(pod, id, "[1,2,3]", BOB).expectProblem(404);
      pod.delete("/executables/" + id, BOB).expectProblem(404);
      assertThat(ids(pod, "/executables", BOB)).doesNotContain(id);
    }
    second.get("/executables/" + id + "/hlo", ANN).expect(200);
    assertThat(ids(third, "/executables", ANN)).containsOnlyOnce(id);

    third.delete("/executables/" + id, ANN).expect(204);
    everyPod().forEach(pod -> pod.get("/executables/" + id, ANN).expectProblem(404));
  }

  @Test
  void anExecutionUsesTheExecutableAndBuffersOfOtherPods() {
    String executable = compile(Modules.AFFINE);
    String weights = upload(second, "[2,3]");
    String arguments = "[1,1]," + reference(weights) + ",[10,10]";
    assertThat(result(execute(third, executable, arguments, ANN))).isEqualTo("[21.0,31.0]");

    String kept =
        third
            .post(
                "/executions?output=buffers&executable=" + executable,
                "{\"arguments\":[" + arguments + "]}",
                ANN)
            .json()
            .at("/results/0/buffer")
            .asString();
    assertThat(first.get("/buffers/" + kept, ANN).expect(200).text()).contains("[21.0,31.0]");

    first.delete("/buffers/" + weights, ANN).expect(204);
    execute(third, executable, arguments, ANN).expectProblem(404, "no buffer");
  }

  @Test
  void eachChangeOfAModelHoldsOnEveryPodOnceItIsAnswered() {
    publish(first, "layer", 2).expect(200);
    assertServed("layer", 2, ANN);
    everyPod().forEach(pod -> execute(pod, "layer", "[1,2]", BOB).expectProblem(404));

    assertThat(publish(third, "layer", 3).expect(200).json().path("version").asInt()).isEqualTo(2);
    assertServed("layer", 3, ANN);
    String request =
        "{\"inputs\":[{\"name\":\"%s\",\"shape\":[2],\"datatype\":\"FP32\",\"data\":[1,2]}]}"
            .formatted(second.get("/v2/models/layer", ANN).json().at("/inputs/0/name").asString());
    assertThat(second.post("/v2/models/layer/versions/1/infer", request, ANN).expect(200).text())
        .contains("[3.0,5.0]");

    second
        .send(
            "PATCH", "/models/layer", "{\"serving\":1,\"callers\":[\"bob\"]}".getBytes(UTF_8), ANN)
        .expect(200);
    assertServed("layer", 2, BOB);
    first.get("/executables/layer/hlo", BOB).expectProblem(403);
    third.delete("/models/layer", BOB).expectProblem(403);

    second.delete("/executables/layer", ANN).expect(204);
    everyPod().forEach(pod -> pod.get("/models/layer", ANN).expectProblem(404));
    second.postHlo("/executables", Modules.AFFINE, "'name':'layer'", BOB).expect(200);
    everyPod().forEach(pod -> pod.get("/models/layer", ANN).expectProblem(404));
    first.delete("/models/layer", BOB).expect(204);
  }

  @Test
  void podsThatPublishAtOnceGiveOutEachVersionOnceAndEveryCallGetsItsVersionsAnswer()
      throws Exception {
    int each = Integer.getInteger("publications", 3);
    Map<Integer, Integer> weightOfVersion = new ConcurrentHashMap<>(Map.of(1, 0));
    publish(first, "busy", 0).expect(200);
    Queue<JsonNode> replies = new ConcurrentLinkedQueue<>();
    List<Callable<Boolean>> users = new ArrayList<>();
    AtomicInteger weights = new AtomicInteger();
    CountDownLatch publishers = new CountDownLatch(3);
    for (TestService pod : everyPod()) {
      users.add(
          () -> {
            try {
              for (int i = 0; i < each; i++) {
                int weight = weights.incrementAndGet();
                JsonNode reply = publish(pod, "busy", weight).expect(200).json();
                assertThat(weightOfVersion.put(reply.path("version").asInt(), weight)).isNull();
              }
              return true;
            } finally {
              publishers.countDown();
            }
          });
      users.add(
          () -> {
            do {
              replies.add(execute(pod, "busy", "[1,2]", ANN).expect(200).json());
            } while (!publishers.await(10, MILLISECONDS));
            return true;
          });
    }
    try (ExecutorService threads = Executors.newCachedThreadPool()) {
      for (Future<Boolean> user : threads.invokeAll(users)) {
        user.get();
      }
    }
    for (JsonNode reply : replies) {
      assertThat(reply.at("/results/0/data").toString())
          .isEqualTo(answerOf(weightOfVersion.get(reply.path("version").asInt())));
    }
    assertServed("busy", weightOfVersion.get(1 + 3 * each), ANN);
    first.delete("/models/busy", ANN).expect(204);
  }

  @Test
  void aPodThatCannotTakeAModelSaysSoAndTakesItLater() {
    for (int i = 0; i < MODELS_OF_THIRD; i++) {
      publish(first, "filler" + i, 2).expect(200);
    }
    publish(first, "extra", 2).expectProblem(503, "millrace.limits.models");
    assertThat(result(execute(second, "extra", "[1,2]", ANN))).isEqualTo(answerOf(2));
    execute(third, "extra", "[1,2]", ANN).expectProblem(503, "lacks the newest change");

    for (int i = 0; i < MODELS_OF_THIRD; i++) {
      third.delete("/models/filler" + i, ANN).expect(204);
    }
    patiently().until(() -> execute(third, "extra", "[1,2]", ANN).status() == 200);
    third.delete("/models/extra", ANN).expect(204);
  }

  @Test
  @Order(Integer.MAX_VALUE - 1)
  void aDeadPodsJobsFailItsBuffersAreGoneAndItsModelsAndExecutablesLiveOn() {
    String job = submit(first, Modules.echo("f32[2]", 2));
    String survivor = submit(second, Modules.echo("s32[]", 1));
    String buffer = upload(first, "[1,2]");
    publish(first, "doomed", 2).expect(200);
    durableJob =
        first
            .post("/executions?durable", Modules.echo("s32[]", 2), ANN)
            .expect(202)
            .header("Location");
    second.post(durableJob + "/infeed?step=0", "7", ANN).expect(200);
    String executable =
        first
            .postHlo("/executables", Modules.identity("s64[]"), "'runHloPasses':false", ANN)
            .expect(200)
            .json()
            .path("id")
            .asString();
    second.post(job + "/infeed", reference(buffer), ANN).expect(200);
    assertThat(outfeed(third, job)).containsExactly("[1.0,2.0]");

    publish(first, "orphan", 2).expect(200);
    pods.getFirst().kill();

    for (TestService pod : List.of(second, third)) {
      assertThat(result(execute(pod, "orphan", "[1,2]", ANN))).isEqualTo(answerOf(2));
    }

    patiently().until(() -> third.get(job, ANN).status() != 503);
    JsonNode failed = third.get(job + "?wait=50s", ANN).expect(200).json();
    assertThat(failed.path("state").asString()).isEqualTo("FAILED");
    assertThat(failed.at("/problem/code").asString()).isEqualTo("pod-lost");
    patiently().until(() -> pods.get(1).clusterSize() == 2);
    assertThat(second.get("/jobs", ANN).expect(200).json()).contains(failed);
    second.post(job + "/infeed", "[3,4]", ANN).expectProblem(410, "has died");
    second.post(durableJob + "/infeed?step=1", "8", ANN).expectProblem(503, "is away");
    assertThat(ids(second, "/jobs", ANN)).contains(idIn(durableJob));
    third.get(job + "/outfeed", ANN).expectProblem(410, "has died");
    third.get("/buffers/" + buffer, ANN).expectProblem(410, "upload it again");
    third
        .postHlo(
            "/executions",
            Modules.identity("f32[2]"),
            "'arguments':[" + reference(buffer) + "]",
            ANN)
        .expectProblem(410, "upload it again");

    Answer answer = execute(third, executable, "9", ANN);
    assertThat(result(answer)).isEqualTo("9");
    assertThat(answer.json().path("executable").asString()).isEqualTo(executable);

    third.post(survivor + "/infeed", "1", ANN).expect(200);
    second.delete(job, ANN).expect(204);
    third.get(job, ANN).expectProblem(404);
  }

  @Test
  @Order(Integer.MAX_VALUE)
  void aPodThatWasAwayIsReadyOnlyWithWhatChangedAndBringsNothingBack() throws IOException {
    pods.getFirst().close();
    publish(second, "orphan", 5).expect(200);
    third.delete("/models/doomed", ANN).expect(204);

    pods.set(0, start(0));
    first = pods.getFirst().client();
    patiently().until(pods.getFirst()::isReady);
    assertThat(first.get("/models", ANN).json().findValuesAsString("name"))
        .containsExactly("orphan");
    assertServed("orphan", 5, ANN);
    everyPod().forEach(pod -> pod.get("/models/doomed", ANN).expectProblem(404));

    patiently().until(() -> second.post(durableJob + "/infeed?step=1", "8", ANN).status() != 503);
    assertThat(third.get(durableJob + "?wait=50s", ANN).text()).contains("SUCCEEDED");
    assertThat(outfeed(third, durableJob)).containsExactly("7", "8");
    third.delete(durableJob, ANN).expect(204);
    everyPod().forEach(pod -> pod.get(durableJob, ANN).expectProblem(404));

    // One that is told to stop stores its jobs, durable or not.
    String suspended = submit(second, Modules.echo("s32[]", 1));
    pods.get(1).process().destroy();
    patiently().until(() -> pods.getFirst().clusterSize() == 2);
    first.get(suspended, ANN).expectProblem(503, "is away");
    publish(first, "orphan", 6).expect(200);
    assertThat(result(execute(third, "orphan", "[1,2]", ANN))).isEqualTo(answerOf(6));
  }

  private static List<TestService> everyPod() {
    return List.of(first, second, third);
  }

  private static void assertServed(String model, int weight, String[] caller) {
    for (TestService pod : everyPod()) {
      assertThat(result(execute(pod, model, "[1,2]", caller))).isEqualTo(answerOf(weight));
    }
  }

  private static String answerOf(int weight) {
    return "[%d.0,%d.0]".formatted(weight + 1, 2 * weight + 1);
  }

  private static ConditionFactory patiently() {
    return await()
        .atMost(Duration.ofMinutes(5))
        .pollInterval(Duration.ofMillis(250))
        .pollInSameThread();
  }

  private static String[] with(String header, String value) {
    return new String[] {ANN[0], ANN[1], header, value};
  }

  private static String submit(TestService pod, String hlo) {
    return pod.post("/executions", hlo, ANN).expect(202).header("Location");
  }

  private static String compile(String hlo) {
    return idIn(first.post("/executables", hlo, ANN).expect(200).header("Location"));
  }

  private static Answer publish(TestService pod, String name, int weight) {
    String fields =
        "'name':'%s','arguments':{'params__b__.1':[1,1],'params__w__.1':[%2$d,%2$d]}"
            .formatted(name, weight);
    return pod.postHlo("/executables", Modules.AFFINE, fields, ANN);
  }

  private static String upload(TestService pod, String data) {
    String literal = "{\"shape\":\"f32[2]\",\"data\":" + data + "}";
    return idIn(pod.post("/buffers", literal, ANN).expect(201).header("Location"));
  }

  private static String reference(String buffer) {
    return "{\"buffer\":\"" + buffer + "\"}";
  }

  private static Answer execute(
      TestService pod, String executable, String arguments, String[] caller) {
    String body = "{\"executable\":\"%s\",\"arguments\":[%s]}".formatted(executable, arguments);
    return pod.post("/executions", body, caller);
  }

  private static String result(Answer answer) {
    return answer.expect(200).json().at("/results/0/data").toString();
  }

  private static List<String> outfeed(TestService pod, String job) {
    JsonNode values = pod.get(job + "/outfeed?wait=50s", ANN).expect(200).json().path("values");
    return values.valueStream().map(entry -> entry.at("/value/data").toString()).toList();
  }

  private static List<String> ids(TestService pod, String path, String[] caller) {
    JsonNode items = pod.get(path, caller).expect(200).json();
    return items.valueStream().map(item -> item.path("id").asString()).toList();
  }

  private static String idIn(String location) {
    return location.substring(location.lastIndexOf('/') + 1);
  }

  /** The requests that a pod is passing on now, by the permits that its bulkheads lack. */
  private static int relayedBy(TestService pod) {
    return permits(pod, "max.allowed") - permits(pod, "available");
  }

  private static int permits(TestService pod, String kind) {
    String metric = "/actuator/metrics/resilience4j.bulkhead." + kind + ".concurrent.calls";
    return pod.get(metric, ANN).expect(200).json().at("/measurements/0/value").asInt();
  }

  /** Sends the head of a request, and leaves the rest to the test. */
  private static Socket open(TestService pod, String line, String headers) throws IOException {
    Socket socket = new Socket(InetAddress.getLoopbackAddress(), pod.port());
    socket.setSoTimeout(60_000);
    String head =
        "%s HTTP/1.1\r\nHost: localhost\r\n%s: %s\r\n%s\r\n"
            .formatted(line, ANN[0], ANN[1], headers);
    socket.getOutputStream().write(head.getBytes(UTF_8));
    return socket;
  }
}
