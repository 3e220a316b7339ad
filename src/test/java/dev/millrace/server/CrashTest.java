package dev.millrace.server;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.millrace.Millrace;
import dev.millrace.engine.Affine;
import dev.millrace.engine.Engine;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A real process, with no store configured, is killed while it publishes. */
class CrashTest {
  private static final int KILLS = Integer.getInteger("millrace.test.kills", 3);
  private static final int SIZE = 1 << 18;

  @TempDir Path folder;
  private Process process;
  private TestService service;

  @AfterEach
  void kill() throws InterruptedException {
    process.destroyForcibly().waitFor();
    service.close();
  }

  @Test
  void eachRestartServesAWholeVersionAndAllThatWasAcknowledged() throws Exception {
    Random random = new Random(Long.getLong("millrace.test.seed", 1));
    Files.writeString(folder.resolve("given.hlo"), Affine.program(2, 0));
    Files.write(folder.resolve("given.safetensors"), Affine.weights(2, 7, "w", "b"));
    start();
    assertThat(service.post("/executions?executable=given", "{\"arguments\":[2]}").text())
        .contains("[21.0,21.0]");
    assertThatThrownBy(Engine.builder().storeDirectory(folder.resolve("millrace/store-1"))::build)
        .hasMessageContainingAll("store-1 is in use", "pid " + process.pid());

    int acknowledged = 0;
    for (int round = 0; round < KILLS; round++) {
      publish(++acknowledged);
      CompletableFuture.delayedExecutor(random.nextInt(400), TimeUnit.MILLISECONDS)
          .execute(process::destroyForcibly);
      try {
        while (true) {
          publish(acknowledged + 1);
          acknowledged++;
        }
      } catch (UncheckedIOException killed) {
        kill();
      }
      start();
      int serving = service.get("/models/m").expect(200).json().path("serving").asInt();
      assertThat(serving).isBetween(acknowledged, acknowledged + 1);
      checkWhole(serving, "");
      if (serving > 1) {
        checkWhole(serving - 1, "&version=" + (serving - 1));
      }
      acknowledged = serving;
    }
  }

  private void publish(int version) {
    new Form()
        .file("hlo", "model.hlo", Affine.program(SIZE, version % 2 * 10_000).getBytes(UTF_8))
        .text("name", "m")
        .file("arguments", "w.safetensors", Affine.weights(SIZE, version, "w"))
        .file("arguments", "b.safetensors", Affine.weights(SIZE, version + 1, "b"))
        .post(service, "/executables")
        .expect(200);
  }

  private void checkWhole(int version, String query) {
    byte[] reply =
        service
            .post(
                "/executions?executable=m" + query,
                "{\"arguments\":[2]}",
                "Accept",
                "application/octet-stream")
            .expect(200)
            .bytes();
    float[] values = new float[SIZE];
    ByteBuffer.wrap(reply).order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer().get(values);
    float[] expected = new float[SIZE];
    Arrays.fill(expected, 3 * version + 1 + version % 2 * 10_000);
    assertThat(Arrays.mismatch(values, expected)).as("first wrong element").isEqualTo(-1);
  }

  /** On another port each time, which must not make it another service. */
  private void start() throws IOException {
    int port;
    try (ServerSocket probe = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      port = probe.getLocalPort();
    }
    Path log = folder.resolve("log");
    ProcessBuilder builder =
        new ProcessBuilder(
            Path.of(System.getProperty("java.home"), "bin", "java").toString(),
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "--enable-native-access=ALL-UNNAMED",
            "-cp",
            System.getProperty("java.class.path"),
            Millrace.class.getName(),
            "serve",
            folder.resolve("given.hlo").toString(),
            folder.resolve("given.safetensors").toString(),
            "--server.port=" + port,
            "--spring.grpc.server.port=0",
            "--millrace.warm-up=false");
    builder.environment().put("XDG_DATA_HOME", folder.toString());
    process = builder.redirectErrorStream(true).redirectOutput(log.toFile()).start();
    service = TestService.at(port);
    await()
        .atMost(Duration.ofMinutes(3))
        .ignoreExceptionsInstanceOf(UncheckedIOException.class)
        .until(() -> !process.isAlive() || service.get("/v2/health/ready").status() == 200);
    assertThat(process.isAlive()).as(Files.readString(log)).isTrue();
  }
}
