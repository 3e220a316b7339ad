package dev.millrace.server;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpHeaders;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.stream.Stream;
import org.springframework.context.ConfigurableApplicationContext;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The real service on a free port, and a client for it. */
public final class TestService implements AutoCloseable {
  private static final JsonMapper JSON = new JsonMapper();
  private static TestService shared;

  private final ConfigurableApplicationContext context;
  private final int port;
  private final HttpClient client =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

  /** A reply, read to its end. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared or changed.
  public record Answer(int status, HttpHeaders headers, byte[] bytes) {
    public String text() {
      return new String(bytes, UTF_8);
    }

    public JsonNode json() {
      return JSON.readTree(bytes);
    }

    public String header(String name) {
      return headers.firstValue(name).orElse(null);
    }

    public Answer expect(int expected) {
      assertThat(status).as(this::text).isEqualTo(expected);
      return this;
    }

    /** Checks that this is a problem whose detail holds each of {@code words}. */
    public JsonNode expectProblem(int expected, String... words) {
      expect(expected);
      assertThat(header("Content-Type")).startsWith("application/problem+json");
      assertThat(json().path("code").asString()).isNotEmpty();
      for (String word : words) {
        assertThat(json().path("detail").asString()).contains(word);
      }
      return json();
    }
  }

  /** A service of its own, for a test that needs other settings than the defaults. */
  public TestService(String... settings) {
    Stream<String> quiet =
        Stream.of(
                "--server.port=0",
                "--XDG_DATA_HOME=" + dataHome(),
                "--logging.level.root=warn",
                "--spring.main.log-startup-info=false",
                "--millrace.warm-up=false")
            .filter(
                it ->
                    Stream.of(settings)
                        .noneMatch(own -> own.startsWith(it.substring(0, it.indexOf('=') + 1))));
    context =
        MillraceServer.start(Stream.concat(quiet, Stream.of(settings)).toArray(String[]::new));
    port = context.getEnvironment().getRequiredProperty("local.server.port", Integer.class);
  }

  private TestService(int port) {
    this.context = null;
    this.port = port;
  }

  /** A new folder to stand for {@code XDG_DATA_HOME}, so that no test touches the real home. */
  public static Path dataHome() {
    try {
      Path homes = Files.createDirectories(Path.of("target/data-homes").toAbsolutePath());
      return Files.createTempDirectory(homes, null);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Only the client, for a service in another process. */
  public static TestService at(int port) {
    return new TestService(port);
  }

  /** The one service with default settings that test classes share. It ends with the JVM. */
  public static synchronized TestService shared() {
    if (shared == null) {
      shared = new TestService();
    }
    return shared;
  }

  /** A file that NumPy or safetensors wrote. */
  public static byte[] file(String name) {
    try (InputStream in = TestService.class.getResourceAsStream("/formats/" + name)) {
      return in.readAllBytes();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public ConfigurableApplicationContext context() {
    return context;
  }

  public int port() {
    return port;
  }

  public URI uri(String path) {
    return URI.create("http://127.0.0.1:" + port() + path);
  }

  public Answer get(String path, String... headers) {
    return send("GET", path, new byte[0], headers);
  }

  public Answer delete(String path, String... headers) {
    return send("DELETE", path, new byte[0], headers);
  }

  public Answer post(String path, String body, String... headers) {
    return send("POST", path, body.getBytes(UTF_8), headers);
  }

  public Answer post(String path, byte[] body, String... headers) {
    return send("POST", path, body, headers);
  }

  /** Posts a module with further fields, written as JSON with single quotes and without braces. */
  public Answer postHlo(String path, String hlo, String fields, String... headers) {
    String module = JSON.writeValueAsString(Map.of("hlo", hlo));
    String rest = fields.isEmpty() ? "" : fields.replace('\'', '"') + ",";
    return post(path, "{" + rest + module.substring(1), headers);
  }

  /** {@code headers} are names and values in turn. */
  public Answer send(String method, String path, byte[] body, String... headers) {
    HttpRequest.Builder request =
        HttpRequest.newBuilder(uri(path))
            .timeout(Duration.ofSeconds(60))
            .method(method, BodyPublishers.ofByteArray(body));
    if (headers.length > 0) {
      request.headers(headers);
    }
    try {
      HttpResponse<byte[]> reply = client.send(request.build(), BodyHandlers.ofByteArray());
      return new Answer(reply.statusCode(), reply.headers(), reply.body());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  /** Sends text that an HTTP client would not, and returns the whole reply. */
  public String sendRaw(String request) throws IOException {
    try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port())) {
      socket.getOutputStream().write((request + "\r\nConnection: close\r\n\r\n").getBytes(UTF_8));
      socket.shutdownOutput();
      return new String(socket.getInputStream().readAllBytes(), UTF_8);
    }
  }

  @Override
  public void close() {
    client.shutdownNow();
    if (context != null) {
      context.close();
    }
  }
}
