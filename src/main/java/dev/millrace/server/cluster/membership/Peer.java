package dev.millrace.server.cluster.membership;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import dev.millrace.server.http.Exchange;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import io.github.resilience4j.bulkhead.Bulkhead;
import io.github.resilience4j.bulkhead.BulkheadRegistry;
import io.github.resilience4j.circuitbreaker.CallNotPermittedException;
import io.github.resilience4j.circuitbreaker.CircuitBreaker;
import io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URLEncoder;
import java.util.Map;
import org.apache.hc.client5.http.classic.methods.HttpUriRequestBase;
import org.apache.hc.client5.http.impl.classic.CloseableHttpClient;
import org.apache.hc.core5.http.ClassicHttpResponse;
import org.apache.hc.core5.http.ContentType;
import org.apache.hc.core5.http.HttpHeaders;
import org.apache.hc.core5.http.io.entity.ByteArrayEntity;
import org.apache.hc.core5.io.CloseMode;
import tools.jackson.databind.json.JsonMapper;

/**
 * Calls to one pod. None is repeated, because a feed or a bare poll is not safe to repeat. Those
 * for a caller pass a bulkhead and a circuit breaker.
 */
public final class Peer implements AutoCloseable {
  /** The name of the Resilience4j configurations. */
  private static final String GUARDS = "peer";

  /** Reads a reply, and lets no failure to reach the client out as an {@code IOException}. */
  public interface ReplyReader<T> {
    T read(ClassicHttpResponse reply) throws IOException;
  }

  private final PodAddress address;
  private final Dialer dialer;
  private final CircuitBreakerRegistry breakers;
  private final BulkheadRegistry bulkheads;
  private final CircuitBreaker breaker;
  private final Bulkhead bulkhead;
  private final CloseableHttpClient client;
  private volatile boolean closed;

  Peer(
      PodAddress address,
      Dialer dialer,
      CircuitBreakerRegistry breakers,
      BulkheadRegistry bulkheads) {
    this.address = address;
    this.dialer = dialer;
    this.breakers = breakers;
    this.bulkheads = bulkheads;
    breaker = breakers.circuitBreaker("pod:" + id(), GUARDS);
    bulkhead = bulkheads.bulkhead("pod:" + id(), GUARDS);
    client = dialer.newClient();
  }

  public String id() {
    return address.id();
  }

  /** A request on behalf of the caller. The pod checks the token itself, and passes nothing on. */
  public HttpUriRequestBase request(String method, String pathAndQuery, Exchange caller) {
    HttpUriRequestBase request = dialer.request(method, address.httpHost(), pathAndQuery);
    request.setHeader(Exchange.FORWARDED, id());
    String token = caller.header(HttpHeaders.AUTHORIZATION);
    if (token != null) {
      request.setHeader(HttpHeaders.AUTHORIZATION, token);
    }
    return request;
  }

  /** A request of this pod's own, to one of the {@link PodRoutes}. */
  public HttpUriRequestBase request(String method, String route, Map<String, String> parameters) {
    String query =
        parameters.entrySet().stream()
            .map(it -> it.getKey() + "=" + URLEncoder.encode(it.getValue(), UTF_8))
            .collect(joining("&", "?", ""));
    HttpUriRequestBase request =
        dialer.request(method, address.httpHost(), PodRoutes.PREFIX + route + query);
    request.setHeader(Exchange.FORWARDED, id());
    return request;
  }

  public <T> T call(HttpUriRequestBase request, ReplyReader<T> reader) {
    // What frees resources must get through when the pod is busy.
    boolean counted = !request.getMethod().equals("DELETE");
    if (counted && !bulkhead.tryAcquirePermission()) {
      throw new MillraceException(
          Fault.BUSY,
          "too many requests are being passed to one pod: see resilience4j.bulkhead.configs.peer");
    }
    try {
      return send(request, reader);
    } finally {
      if (counted) {
        bulkhead.onComplete();
      }
    }
  }

  /** Calls without a permit, for one who must not be turned away. */
  public <T> T send(HttpUriRequestBase request, ReplyReader<T> reader) {
    try {
      ClassicHttpResponse reply =
          breaker.executeCallable(() -> client.executeOpen(address.httpHost(), request, null));
      T result = reader.read(reply);
      reply.close();
      return result;
    } catch (CallNotPermittedException e) {
      throw unreachable(e);
    } catch (RuntimeException e) {
      throw closed ? unreachable(e) : e;
    } catch (Exception e) {
      throw unreachable(e);
    } finally {
      // Drops a connection that is still in use. Closing would read an endless stream to its end.
      request.cancel();
    }
  }

  /** The body of a success, as it arrives. */
  public InputStream download(HttpUriRequestBase request) throws IOException {
    try {
      InputStream body = Replies.body(client.executeOpen(address.httpHost(), request, null));
      return new FilterInputStream(body) {
        @Override
        public void close() {
          request.cancel();
        }
      };
    } catch (IOException | RuntimeException e) {
      request.cancel();
      throw e;
    }
  }

  @Override
  public void close() {
    closed = true;
    client.close(CloseMode.IMMEDIATE);
    breakers.remove(breaker.getName());
    bulkheads.remove(bulkhead.getName());
  }

  @Override
  public String toString() {
    return "the pod at " + address.httpHost().toHostString();
  }

  PodAddress address() {
    return address;
  }

  /** Sends what tells whether the pod lives: past the guards, and for a limited time. */
  int post(String route, Object message) throws IOException {
    HttpUriRequestBase request = request("POST", route, Map.of());
    request.setEntity(
        new ByteArrayEntity(
            JsonMapper.shared().writeValueAsBytes(message), ContentType.APPLICATION_JSON));
    return dialer.callInTime(client, address.httpHost(), request, ClassicHttpResponse::getCode);
  }

  private MillraceException unreachable(Exception cause) {
    return new MillraceException(
        Fault.UNAVAILABLE,
        this + " does not answer; try again: if it has died, the cluster will soon know",
        cause);
  }
}
