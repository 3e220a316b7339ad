package dev.millrace.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import java.net.URI;
import java.net.http.HttpClient;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A connection to one service. Threads may share it.
 *
 * <pre>{@code
 * MillraceClient client = MillraceClient.builder("http://localhost:8080").build();
 * float[] scores = client.model("classifier").run(Tensor.of(pixels, 1, 784)).get(0).toFloats();
 * }</pre>
 *
 * <p>What the service refuses is a {@link ServiceException}. When it does not answer, a call throws
 * {@link java.io.UncheckedIOException}.
 */
public final class MillraceClient {
  private final Endpoint endpoint;

  private MillraceClient(Endpoint endpoint) {
    this.endpoint = endpoint;
  }

  public static Builder builder(String url) {
    return new Builder(url);
  }

  /** Compiles HLO or StableHLO text. */
  public RemoteExecutable compile(String program) {
    return compile(program.getBytes(UTF_8), Map.of());
  }

  /** Compiles a file in any form that the service reads. */
  public RemoteExecutable compile(Path program) {
    return compile(program, Map.of());
  }

  /** With options of {@code POST /executables}, such as {@code feedLoop.state}. */
  public RemoteExecutable compile(Path program, Map<String, ?> options) {
    return new RemoteExecutable(endpoint, Body.file(program), options);
  }

  /** With options of {@code POST /executables}, such as {@code feedLoop.state}. */
  public RemoteExecutable compile(byte[] program, Map<String, ?> options) {
    return new RemoteExecutable(endpoint, Body.bytes(program.clone()), options);
  }

  /** A model by its name. Nothing is sent yet. */
  public RemoteModel model(String name) {
    return new RemoteModel(endpoint, name);
  }

  /** The models that this principal may call. */
  public List<ModelInfo> models() {
    return Wire.convertAll(endpoint.request("GET", "/models").json(), ModelInfo.class);
  }

  /** Puts a value on a device, so that calls need not send it. */
  public RemoteBuffer upload(HostValue value) {
    JsonNode buffer =
        endpoint
            .request("POST", "/buffers")
            .option("platform", endpoint.platform())
            .body(Body.of(value))
            .json();
    return buffer(buffer.path("id").asText());
  }

  /** A buffer that exists already. */
  public RemoteBuffer buffer(String id) {
    return new RemoteBuffer(endpoint, id);
  }

  /** A job that exists already, such as one that an earlier process started. */
  public RemoteJob job(String id) {
    JsonNode job = endpoint.request("GET", "/jobs/%s", id).option("output", "summary").json();
    return new RemoteJob(endpoint, job, false);
  }

  /** Describes a client. */
  public static final class Builder {
    private final URI url;
    private @Nullable HttpClient http;
    private @Nullable String token;
    private @Nullable String platform;
    private @Nullable Duration timeout;
    private Duration restartPatience = Duration.ofMinutes(2);

    private Builder(String text) {
      if (!text.matches("(?i)https?://[^/?#]+[^?#]*")) {
        throw new IllegalArgumentException(
            "the URL must look like http://localhost:8080, not " + text);
      }
      url = URI.create(text);
    }

    /** A bearer token. */
    public Builder token(String bearer) {
      token = bearer.strip();
      return this;
    }

    /** For what is compiled and uploaded: {@code cuda}, {@code cpu} or {@code reference}. */
    public Builder platform(String name) {
      platform = name;
      return this;
    }

    /** How long to wait for any one reply to begin. By default there is no limit. */
    public Builder timeout(Duration limit) {
      timeout = limit;
      return this;
    }

    /**
     * How long the calls of a job are tried again while the service is away. Default: 2 minutes.
     */
    public Builder restartPatience(Duration patience) {
      restartPatience = patience;
      return this;
    }

    /** For a proxy or a trust store of your own. */
    public Builder httpClient(HttpClient client) {
      http = client;
      return this;
    }

    public MillraceClient build() {
      HttpClient client =
          http != null
              ? http
              : HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
      return new MillraceClient(
          new Endpoint(url, client, token, platform, timeout, restartPatience));
    }
  }
}
