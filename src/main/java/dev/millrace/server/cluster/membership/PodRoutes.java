package dev.millrace.server.cluster.membership;

import dev.millrace.server.http.Exchange;
import dev.millrace.server.http.Problem;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.core.Ordered;
import org.springframework.http.HttpStatus;
import tools.jackson.databind.json.JsonMapper;

/**
 * What pods ask of each other on their own behalf. These routes exist only for a connection that
 * has shown the cluster's key, and come before tokens and admission: a busy pod is not a dead one.
 */
public final class PodRoutes implements Filter, Ordered {
  static final String PREFIX = "/cluster";

  /** Answers one route. Unless it says otherwise, that is an empty 200. */
  public interface Handler {
    void handle(HttpServletRequest request, HttpServletResponse response) throws IOException;
  }

  private final ClusterKey key;
  private final String self;
  private final Map<String, Handler> handlers = new ConcurrentHashMap<>();

  PodRoutes(ClusterKey key, String self) {
    this.key = key;
    this.self = self;
  }

  public void add(String method, String route, Handler handler) {
    handlers.put(method + " " + PREFIX + route, handler);
  }

  public static void reply(HttpServletResponse response, Object json) throws IOException {
    response.getOutputStream().write(JsonMapper.shared().writeValueAsBytes(json));
  }

  @Override
  public int getOrder() {
    // Before Spring Security, which is at -100.
    return -1000;
  }

  @Override
  public void doFilter(ServletRequest given, ServletResponse reply, FilterChain chain)
      throws IOException, ServletException {
    HttpServletRequest request = (HttpServletRequest) given;
    HttpServletResponse response = (HttpServletResponse) reply;
    String meant = request.getHeader(Exchange.FORWARDED);
    boolean fromPod = key.isFromPod(request);
    Handler handler =
        fromPod
            ? handlers.get(
                request.getMethod()
                    + " "
                    + request.getRequestURI().substring(request.getContextPath().length()))
            : null;
    if (meant != null && !fromPod) {
      Problem.of(HttpStatus.FORBIDDEN, "only a pod may send " + Exchange.FORWARDED)
          .send(request, response);
    } else if (meant != null && !meant.equals(self)) {
      // To a pod, that it is gone; to a caller, only that it should try again.
      Problem.of(
              handler == null ? Fault.UNAVAILABLE : Fault.GONE,
              "another pod has taken the address of the one that was meant; try again")
          .send(request, response);
    } else if (handler == null) {
      chain.doFilter(request, response);
    } else {
      handle(handler, request, response);
    }
  }

  private static void handle(
      Handler handler, HttpServletRequest request, HttpServletResponse response)
      throws IOException {
    try {
      handler.handle(request, response);
    } catch (MillraceException e) {
      Problem.of(e).send(request, response);
    }
  }
}
