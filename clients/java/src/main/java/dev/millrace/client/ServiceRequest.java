package dev.millrace.client;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpHeaders;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One request, with its retries. A 429 has done nothing, so it is waited out. After a lost
 * connection or a 503, only what is safe to repeat is sent again.
 */
final class ServiceRequest {
  private static final Duration BRIEFLY = Duration.ofSeconds(4);
  private static final Duration FOREVER = Duration.ofNanos(Long.MAX_VALUE);
  private static final int QUOTED_BYTES = 200;

  interface Reader<T> {
    T read(HttpResponse<InputStream> reply) throws IOException;
  }

  private final Endpoint endpoint;
  private final String method;
  private final String path;
  private final Map<String, String> query = new LinkedHashMap<>();
  private @Nullable Body body;
  private Duration patience;
  private Duration patienceWhileBusy = Duration.ofMinutes(1);

  ServiceRequest(Endpoint endpoint, String method, String path, Object... names) {
    this.endpoint = endpoint;
    this.method = method;
    this.path = path.formatted(Arrays.stream(names).map(ServiceRequest::encode).toArray());
    patience = method.equals("GET") ? BRIEFLY : Duration.ZERO;
  }

  ServiceRequest option(String name, @Nullable Object value) {
    if (value != null) {
      query.put(name, value instanceof Duration time ? time.toMillis() + "ms" : value.toString());
    }
    return this;
  }

  ServiceRequest options(Map<String, ?> options) {
    options.forEach(this::option);
    return this;
  }

  ServiceRequest body(@Nullable Body content) {
    body = content;
    return this;
  }

  ServiceRequest repeatable() {
    patience = BRIEFLY;
    return this;
  }

  /** For what a job needs, which may outlast its service's process. */
  ServiceRequest repeatableAcrossRestart() {
    patience = endpoint.restartPatience();
    return this;
  }

  ServiceRequest waitingWhileBusy() {
    patienceWhileBusy = FOREVER;
    return this;
  }

  /** A reply without a body is a missing node. */
  JsonNode json() {
    return send(Wire.JSON, reply -> Wire.readJson(reply.body()));
  }

  List<Tensor> tensors() {
    return send(Wire.LITERAL, reply -> Wire.readTensors(reply.body()));
  }

  <T> T send(String accept, Reader<T> reader) {
    HttpRequest request = build(accept);
    try {
      return sendWithRetries(request, reader);
    } catch (IOException e) {
      throw new UncheckedIOException("no answer from " + endpoint + ": " + e, e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new UncheckedIOException(new InterruptedIOException());
    }
  }

  private <T> T sendWithRetries(HttpRequest request, Reader<T> reader)
      throws IOException, InterruptedException {
    Backoff away = new Backoff(patience);
    Backoff busy = new Backoff(patienceWhileBusy);
    while (true) {
      try {
        HttpResponse<InputStream> reply =
            endpoint.http().send(request, BodyHandlers.ofInputStream());
        ServiceException refusal;
        try (InputStream in = reply.body()) {
          if (reply.statusCode() < 300) {
            return reader.read(reply);
          }
          refusal = refusal(reply, in);
        }
        boolean again =
            switch (refusal.status()) {
              case 429 -> busy.pause(retryAfter(reply.headers()));
              case 502, 503 -> away.pause();
              default -> false;
            };
        if (!again) {
          throw refusal;
        }
      } catch (IOException e) {
        if (!away.pause()) {
          throw e;
        }
      }
    }
  }

  private HttpRequest build(String accept) {
    String options =
        query.entrySet().stream()
            .map(option -> encode(option.getKey()) + "=" + encode(option.getValue()))
            .collect(joining("&", query.isEmpty() ? "" : "?", ""));
    String root = endpoint.url().toString().replaceFirst("/+$", "");
    HttpRequest.Builder request =
        HttpRequest.newBuilder(URI.create(root + path + options))
            .method(method, body == null ? BodyPublishers.noBody() : body.publisher())
            .header("Accept", accept);
    if (body != null) {
      request.header("Content-Type", body.type());
    }
    if (endpoint.token() != null) {
      request.header("Authorization", "Bearer " + endpoint.token());
    }
    if (endpoint.timeout() != null) {
      request.timeout(endpoint.timeout());
    }
    return request.build();
  }

  /** What is no problem comes from something in between, such as a load balancer. */
  private static ServiceException refusal(HttpResponse<?> reply, InputStream in)
      throws IOException {
    if (reply.headers().firstValue("Content-Type").orElse("").contains("problem+json")) {
      return ServiceException.of(Wire.readJson(in));
    }
    String text = new String(in.readNBytes(QUOTED_BYTES), UTF_8);
    return new ServiceException(
        reply.statusCode(), "unknown", "HTTP " + reply.statusCode() + ": " + text);
  }

  private static Duration retryAfter(HttpHeaders headers) {
    return Duration.ofSeconds(
        headers
            .firstValue("Retry-After")
            .filter(text -> text.matches("[1-9]\\d?"))
            .map(Integer::parseInt)
            .orElse(1));
  }

  private static String encode(Object text) {
    return URLEncoder.encode(text.toString(), UTF_8).replace("+", "%20");
  }
}
