package dev.millrace.cli;

import dev.millrace.server.inference.Datatypes;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.SymbolicSize;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.tensor.format.RawFormat;
import dev.millrace.tensor.format.Refusals;
import java.io.IOException;
import java.net.URISyntaxException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedMap;
import org.apache.hc.client5.http.impl.classic.CloseableHttpClient;
import org.apache.hc.client5.http.impl.classic.HttpClients;
import org.apache.hc.client5.http.impl.io.PoolingHttpClientConnectionManagerBuilder;
import org.apache.hc.core5.http.ClassicHttpResponse;
import org.apache.hc.core5.http.ContentType;
import org.apache.hc.core5.http.HttpHeaders;
import org.apache.hc.core5.http.HttpStatus;
import org.apache.hc.core5.http.io.HttpClientResponseHandler;
import org.apache.hc.core5.http.io.entity.EntityTemplate;
import org.apache.hc.core5.http.io.support.ClassicRequestBuilder;
import org.apache.hc.core5.io.CloseMode;
import org.apache.hc.core5.net.URIBuilder;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** A model on a service, called over {@code /v2} with binary tensors. */
final class RemoteModel implements BenchTarget {
  private static final JsonMapper JSON = new JsonMapper();

  private record RequestJson(List<InputJson> inputs, Map<String, Boolean> parameters) {}

  private record InputJson(
      String name, String datatype, List<Long> shape, Map<String, Long> parameters) {
    InputJson(String name, ArrayShape it) {
      this(
          name,
          Datatypes.of(it.type()),
          it.dimensions(),
          Map.of("binary_data_size", it.byteSize()));
    }
  }

  private final String url;
  private final Optional<String> token;
  private final CloseableHttpClient client =
      HttpClients.createMinimal(
          PoolingHttpClientConnectionManagerBuilder.create()
              .setMaxConnTotal(Integer.MAX_VALUE)
              .setMaxConnPerRoute(Integer.MAX_VALUE)
              .build());

  private RemoteModel(String url, Optional<String> token) {
    this.url = url;
    this.token = token;
  }

  static RemoteModel connect(
      String service, Optional<String> token, String name, Optional<Integer> version) {
    if (!service.matches("(?i)https?://[^/].*")) {
      throw Refusals.invalid(Refusals.quote(service) + " is no URL such as http://localhost:8080");
    }
    try {
      URIBuilder url = new URIBuilder(service.replaceFirst("/+$", ""));
      url.appendPathSegments("v2", "models", name);
      version.ifPresent(number -> url.appendPathSegments("versions", number.toString()));
      return new RemoteModel(url.build().toString(), token);
    } catch (URISyntaxException e) {
      throw Refusals.invalid(Refusals.quote(service) + " is no URL: " + e.getReason());
    }
  }

  @Override
  public SequencedMap<String, Shape> inputs() {
    SequencedMap<String, Shape> shapes = new LinkedHashMap<>();
    get("").path("inputs").forEach(it -> shapes.put(it.path("name").asString(), shapeOf(it)));
    return shapes;
  }

  @Override
  public Runnable call(SequencedMap<String, Literal> inputs) {
    List<InputJson> tensors = new ArrayList<>();
    inputs.forEach((name, value) -> tensors.add(new InputJson(name, value.shape().asArray())));
    byte[] json =
        JSON.writeValueAsBytes(new RequestJson(tensors, Map.of("binary_data_output", true)));
    Literal data = new TupleLiteral(List.copyOf(inputs.values()));
    EntityTemplate body =
        new EntityTemplate(
            json.length + RawFormat.byteSize(data.shape()),
            ContentType.APPLICATION_OCTET_STREAM,
            null,
            out -> {
              out.write(json);
              RawFormat.write(data, out);
            });
    return () ->
        send(
            ClassicRequestBuilder.post(url + "/infer")
                .addHeader("Inference-Header-Content-Length", String.valueOf(json.length))
                .setEntity(body),
            ClassicHttpResponse::getCode);
  }

  @Override
  public Totals totals() {
    long requests = 0;
    long executions = 0;
    for (JsonNode version : get("/stats").path("model_stats")) {
      requests += version.path("inference_count").asLong();
      executions += version.path("execution_count").asLong();
    }
    return new Totals(requests, executions);
  }

  @Override
  public void close() {
    client.close(CloseMode.IMMEDIATE);
  }

  @Override
  public String toString() {
    return url;
  }

  private JsonNode get(String route) {
    return send(ClassicRequestBuilder.get(url + route), RemoteModel::json);
  }

  /** The client reads whatever {@code reader} leaves of a reply. */
  private <T> T send(ClassicRequestBuilder request, HttpClientResponseHandler<T> reader) {
    token.ifPresent(it -> request.addHeader(HttpHeaders.AUTHORIZATION, "Bearer " + it));
    try {
      return client.execute(
          request.build(),
          reply -> {
            if (reply.getCode() != HttpStatus.SC_OK) {
              throw refusal(reply);
            }
            return reader.handleResponse(reply);
          });
    } catch (IOException e) {
      throw new MillraceException(
          Fault.UNAVAILABLE, "cannot call %s: %s".formatted(url, e.getMessage()), e);
    }
  }

  private static MillraceException refusal(ClassicHttpResponse reply) throws IOException {
    if (reply.getCode() == HttpStatus.SC_UNAUTHORIZED) {
      return Refusals.invalid("the service needs a valid token: set MILLRACE_TOKEN");
    }
    JsonNode problem = json(reply);
    Fault fault =
        Arrays.stream(Fault.values())
            .filter(it -> it.code().equals(problem.path("code").asString("")))
            .findAny()
            .orElse(Fault.UNAVAILABLE);
    return new MillraceException(fault, problem.path("error").asString("HTTP " + reply.getCode()));
  }

  private static JsonNode json(ClassicHttpResponse reply) throws IOException {
    try {
      return JSON.readTree(reply.getEntity().getContent());
    } catch (JacksonException e) {
      throw new IOException("its reply, HTTP " + reply.getCode() + ", is not JSON", e);
    }
  }

  private static ArrayShape shapeOf(JsonNode tensor) {
    List<Long> sizes = new ArrayList<>();
    Map<Integer, SymbolicSize> open = new HashMap<>();
    for (JsonNode size : tensor.path("shape")) {
      if (size.asLong() == ArrayShape.SYMBOLIC) {
        open.put(sizes.size(), SymbolicSize.UNNAMED);
      }
      sizes.add(Math.max(0, size.asLong()));
    }
    return ArrayShape.of(Datatypes.parse(tensor.path("datatype").asString()), sizes)
        .withSymbolicSizes(open);
  }
}
