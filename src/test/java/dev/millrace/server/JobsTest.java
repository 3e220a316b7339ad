package dev.millrace.server;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.millrace.server.TestService.Answer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;

class JobsTest {
  private final TestService service = TestService.shared();

  @Test
  void feedsRetrySafelyAndPollsRepeat() {
    String job = start(Modules.echo("s32[]", 3), "");
    assertThat(service.post(job + "/infeed?step=0", "{\"values\":[5,6]}").text())
        .isEqualTo("{\"nextStep\":2}");
    service.post(job + "/infeed?step=1", "6").expect(200);
    service.post(job + "/infeed?step=9", "1").expectProblem(409);
    service.post(job + "/infeed", "[1,2]").expectProblem(422, "s32[]");
    service.post(job + "/infeed", new byte[] {7, 0, 0, 0}).expect(200);
    assertThat(service.get(job + "?wait=30s").json().at("/results/0/data").asInt()).isEqualTo(3);

    JsonNode page = service.get(job + "/outfeed?from=1").json();
    assertThat(page.findValuesAsString("data")).containsExactly("6", "7");
    assertThat(page.path("done").asBoolean()).isTrue();
    assertThat(service.get(job + "/outfeed?from=1").json()).isEqualTo(page);
    service.get(job + "/outfeed?from=0").expectProblem(410);
    Answer raw = service.get(job + "/outfeed?from=2", "Accept", "application/octet-stream");
    assertThat(raw.bytes()).containsExactly(7, 0, 0, 0);
    assertThat(raw.header("Millrace-Next")).isEqualTo("3");
    service.delete(job).expect(204);
    service.get(job).expectProblem(404);
  }

  @Test
  void stateOutlivesACancelAndStartsAnotherJobOrBecomesAModel() {
    String step =
        """
        ENTRY step {
          total = s32[] parameter(0)
          value = s32[] parameter(1)
          next = s32[] add(total, value)
          ROOT result = (s32[], s32[]) tuple(next, next)
        }""";
    String job = start(step, "'feedLoop':{'state':1},'arguments':[0],'durable':true");
    service.post(job + "/infeed", "{\"values\":[5,6]}").expect(200);
    service.get(job + "/outfeed?peek=true&from=0&wait=30s").expect(200);
    await().until(() -> service.get(job + "/state").json().path("step").asInt() == 2);
    for (int again = 0; again < 2; again++) {
      assertThat(service.post(job + "/cancel", "").expect(200).json().path("state").asString())
          .isEqualTo("CANCELLED");
    }
    assertThat(service.get(job + "/outfeed?peek=true").json().findValuesAsString("data"))
        .containsExactly("5", "11");
    assertThat(service.get(job + "/outfeed").json().path("values")).hasSize(2);
    Answer raw = service.get(job + "/state", "Accept", "application/octet-stream");
    assertThat(raw.bytes()).containsExactly(11, 0, 0, 0);
    assertThat(raw.header("Millrace-Step")).isEqualTo("2");
    service.get(job + "/state?replica=1").expectProblem(422, "no replica 1");

    JsonNode state = service.get(job + "/state?output=buffers").json().at("/value/tuple");
    String given = "'arguments':" + state.toString().replace('"', '\'');
    String next = start(step, "'feedLoop':{'state':1}," + given);
    service.post(next + "/infeed", "1").expect(200);
    service.delete(next + "/infeed").expect(204);
    assertThat(service.get(next + "?wait=30s").json().at("/results/0/tuple/0/data").asInt())
        .isEqualTo(12);
    service.postHlo("/executables", step, "'name':'trained'," + given).expect(200);
    assertThat(
            service
                .post("/executions", "{\"executable\":\"trained\",\"arguments\":[4]}")
                .json()
                .at("/results/0/tuple/0/data")
                .asInt())
        .isEqualTo(15);

    String session =
        service
            .post(
                "/executions",
                "{\"executable\":\"trained\",\"feedLoop\":{\"state\":0,\"steps\":2}}")
            .expect(202)
            .header("Location");
    service.post(session + "/infeed", "{\"values\":[1,2]}").expect(200);
    assertThat(service.get(session + "?wait=30s").json().path("version").asInt()).isEqualTo(1);
    assertThat(service.get(session + "/outfeed").json().findValuesAsString("data"))
        .containsExactly("12", "12", "13", "13");
  }

  @Test
  void aFullQueueSaysWhereToGoOn() {
    String job = start(Modules.STUCK_BEFORE_INFEED, "'arguments':[1]");
    Answer full =
        service.post(
            job + "/infeed?wait=100ms", "{\"values\":" + Arrays.toString(new int[20]) + "}");
    assertThat(full.expectProblem(429).path("nextStep").asInt()).isEqualTo(8);
    assertThat(full.header("Retry-After")).isEqualTo("1");
    assertThat(service.delete(job).expect(200).json().path("state").asString())
        .isEqualTo("CANCELLED");
  }

  @Test
  void aClosedInfeedFailsTheJobAndKeepsItsOutfeed() {
    String job = start(Modules.echo("s32[]", 3), "");
    service.post(job + "/infeed", "4").expect(200);
    service.delete(job + "/infeed").expect(204);
    assertThat(service.get(job + "?wait=30s").json().at("/problem/code").asString())
        .isEqualTo("infeed-exhausted");
    assertThat(service.get(job + "/outfeed").json().findValuesAsString("data"))
        .containsExactly("4");
    assertThat(service.get(job + "/outfeed").json().path("values")).isEmpty();
    service.get(job, "Accept", "application/x-npy").expectProblem(409, "FAILED");
  }

  @Test
  void eventsResumeAfterTheLastOneSeen() {
    String job = start(Modules.echo("s32[]", 3), "'infeed':{'value':9,'steps':3}");
    String all = service.get(job + "/outfeed?limit=1", "Accept", "text/event-stream").text();
    assertThat(all).containsSubsequence("id: 0\ndata: {", "id: 1\n", "id: 2\n", "event: done\n");
    Answer rest =
        service.get(job + "/outfeed", "Accept", "text/event-stream", "Last-Event-ID", "0");
    assertThat(rest.expect(200).text()).startsWith("id: 1\n").contains("id: 2\n");
  }

  @Test
  void aClientThatVanishesInALongPollConsumesNothing() throws IOException {
    String job = start(Modules.echo("s32[]", 1), "");
    try (Socket vanishing = new Socket(InetAddress.getLoopbackAddress(), service.port())) {
      String request = "GET " + job + "/outfeed?wait=30s HTTP/1.1\r\nHost: localhost\r\n\r\n";
      vanishing.getOutputStream().write(request.getBytes(UTF_8));
      await().until(JobsTest::someRequestPolls);
    }
    service.post(job + "/infeed", "4").expect(200);
    await().atMost(Duration.ofSeconds(30)).until(() -> !someRequestPolls());
    assertThat(service.get(job + "/outfeed").json().findValuesAsString("data"))
        .containsExactly("4");
  }

  @Test
  void barePollsShareTheValuesAndALostReplyIsReadAgainByIndex() {
    String job = start(Modules.echo("s32[]", 200), "");
    var polls =
        IntStream.range(0, 6)
            .mapToObj(
                _ ->
                    CompletableFuture.supplyAsync(
                        () -> pollToTheEnd(job), Thread::startVirtualThread))
            .toList();
    List<String> fed = IntStream.range(0, 200).mapToObj(String::valueOf).toList();
    service.post(job + "/infeed?wait=60s", "{\"values\":" + fed + "}").expect(200);

    assertThat(polls.stream().flatMap(poll -> poll.join().stream()))
        .containsExactlyInAnyOrderElementsOf(fed);
    assertThat(service.get(job + "/outfeed?from=0").json().findValuesAsString("data"))
        .isEqualTo(fed);
  }

  private List<String> pollToTheEnd(String job) {
    List<String> got = new ArrayList<>();
    JsonNode page;
    do {
      page = service.get(job + "/outfeed?limit=3&wait=30s").expect(200).json();
      got.addAll(page.findValuesAsString("data"));
    } while (!page.path("done").asBoolean());
    return got;
  }

  @Test
  void aJobAnswersInTheFormItWasAskedFor() {
    Answer accepted =
        service.postHlo(
            "/executions",
            Modules.identity("u8[]"),
            "'arguments':[255],'output':'base64'",
            "Prefer",
            "respond-async");
    String job = accepted.expect(202).header("Location");
    assertThat(service.get(job + "?wait=30s").json().at("/results/0/base64").asString())
        .isEqualTo("/w==");
    assertThat(service.get(job, "Accept", "application/octet-stream").bytes()).containsExactly(-1);
    assertThat(service.get("/jobs").json().findValuesAsString("id"))
        .contains(accepted.json().path("id").asString());
  }

  @Test
  void aStepFunctionRunsInAFeedLoop() {
    String job =
        service
            .post("/executions?feedLoop.state=1&feedLoop.steps=2&arguments=[[0,1]]", Modules.AFFINE)
            .expect(202)
            .header("Location");
    service.post(job + "/infeed", "{\"values\":[[[1,1],[2,2]],[[1,2],[3,3]]]}").expect(200);
    assertThat(service.get(job + "?wait=30s").json().at("/results/0/tuple/0/data"))
        .hasToString("[5.0,9.0]");
  }

  private String start(String hlo, String fields) {
    return service.postHlo("/executions", hlo, fields).expect(202).header("Location");
  }

  private static boolean someRequestPolls() {
    return Thread.getAllStackTraces().values().stream()
        .flatMap(Arrays::stream)
        .anyMatch(frame -> frame.getClassName().endsWith(".OutfeedController"));
  }
}
