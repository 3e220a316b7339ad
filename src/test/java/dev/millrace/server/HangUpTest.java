package dev.millrace.server;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.millrace.engine.Programs;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.time.Duration;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import tools.jackson.databind.JsonNode;

@Timeout(60)
class HangUpTest {
  private static TestService service;

  @BeforeAll
  static void start() {
    service = new TestService();
  }

  @AfterAll
  static void stop() {
    service.close();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anEndlessProgramStopsWhenItsClientHasGone(boolean chunked) throws IOException {
    try (Socket client = post("", chunked)) {
      await().until(() -> borrowedStreams() > 0);
      assertThat(client.getInputStream().available()).isZero();
    }
    await().atMost(Duration.ofSeconds(30)).until(() -> borrowedStreams() == 0);
  }

  /** Its next request looks much like the end of the connection, and must be answered too. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aClientThatSendsAheadIsStillThere(boolean chunked) throws IOException {
    try (Socket client = post("&timeout=3500ms", chunked)) {
      await().until(() -> borrowedStreams() > 0);
      client
          .getOutputStream()
          .write(
              "GET /jobs HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n".getBytes(UTF_8));
      assertThat(new String(client.getInputStream().readAllBytes(), UTF_8))
          .startsWith("HTTP/1.1 504")
          .contains("HTTP/1.1 200");
    }
  }

  @Test
  @ExtendWith(OutputCaptureExtension.class)
  void aClientThatGoesInTheMiddleOfAReplyIsNoBug(CapturedOutput log) throws IOException {
    String hlo = "ENTRY e { ROOT n = s32[4000000] iota(), iota_dimension=0 }";
    try (Socket client = new Socket(InetAddress.getLoopbackAddress(), service.port())) {
      String head =
          "POST /executions?output=base64 HTTP/1.1\r\nHost: localhost\r\nContent-Length: ";
      client.getOutputStream().write((head + hlo.length() + "\r\n\r\n" + hlo).getBytes(UTF_8));
      assertThat(client.getInputStream().readNBytes(1000))
          .startsWith("HTTP/1.1 200".getBytes(UTF_8));
      client.setSoLinger(true, 0);
    }
    await()
        .atMost(Duration.ofSeconds(30))
        .until(
            () ->
                service
                        .get("/actuator/metrics/millrace.request.memory.bytes")
                        .expect(200)
                        .json()
                        .at("/measurements/0/value")
                        .asLong()
                    == 0);
    assertThat(log).doesNotContain("is a bug");
  }

  private static Socket post(String options, boolean chunked) throws IOException {
    String hlo = Programs.ENDLESS.replace("parameter(0)\n  ROOT last", "constant(0)\n  ROOT last");
    String body =
        chunked
            ? "Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n".formatted(hlo.length(), hlo)
            : "Content-Length: %d\r\n\r\n%s".formatted(hlo.length(), hlo);
    Socket socket = new Socket(InetAddress.getLoopbackAddress(), service.port());
    socket
        .getOutputStream()
        .write(
            ("POST /executions?platform=cpu" + options + " HTTP/1.1\r\nHost: localhost\r\n" + body)
                .getBytes(UTF_8));
    return socket;
  }

  private static int borrowedStreams() {
    return service.get("/devices").json().findValues("borrowed").stream()
        .mapToInt(JsonNode::asInt)
        .sum();
  }
}
