package dev.millrace.server.http;

import dev.millrace.tensor.MillraceException;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.springframework.stereotype.Component;
import org.springframework.web.filter.OncePerRequestFilter;

/**
 * Refuses requests before Tomcat runs out of threads, so that overload is a quick 429 and probes
 * still get an answer. It also opens and closes each request's {@link Exchange}.
 */
@Component
final class AdmissionFilter extends OncePerRequestFilter {
  static final String EXCHANGE = Exchange.class.getName();

  private final RequestLimits limits;
  private final RequestMemory memory;
  private final Admission admission;

  AdmissionFilter(RequestLimits limits, RequestMemory memory, Admission admission) {
    this.limits = limits;
    this.memory = memory;
    this.admission = admission;
  }

  @Override
  protected void doFilterInternal(
      HttpServletRequest request, HttpServletResponse response, FilterChain chain)
      throws ServletException, IOException {
    // What watches the service or frees its resources must get through when it is full.
    String path = request.getServletPath();
    boolean counted =
        !path.startsWith("/actuator")
            && !path.startsWith("/v2/health/")
            && !request.getMethod().equals("DELETE");
    try {
      if (counted) {
        admission.enter();
      }
    } catch (MillraceException full) {
      Problem.of(full).send(request, response);
      return;
    }
    try (Exchange exchange = new Exchange(request, response, limits, memory.lease())) {
      request.setAttribute(EXCHANGE, exchange);
      chain.doFilter(request, response);
    } finally {
      if (counted) {
        admission.leave();
      }
    }
  }
}
