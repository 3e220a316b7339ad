package dev.millrace.server.cluster;

import dev.millrace.engine.Engine;
import dev.millrace.engine.model.Models;
import dev.millrace.server.cluster.Holding.OfJob;
import dev.millrace.server.cluster.membership.Peer;
import dev.millrace.server.cluster.membership.Pods;
import dev.millrace.server.http.Exchange;
import dev.millrace.server.http.Routed;
import dev.millrace.server.http.Routed.To;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.LiteralFormat;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatus;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.servlet.HandlerInterceptor;
import org.springframework.web.servlet.HandlerMapping;

/**
 * Decides which pod answers a request, once it has been authenticated and admitted. One that came
 * from another pod is always answered here, so none can go round in circles.
 */
final class Routing implements HandlerInterceptor {
  private final SharedCatalog catalog;
  private final Pods pods;
  private final Engine engine;
  private final Survey survey;

  Routing(SharedCatalog catalog, Pods pods, Engine engine) {
    this.catalog = catalog;
    this.pods = pods;
    this.engine = engine;
    this.survey = new Survey(catalog, pods);
  }

  /** Returns whether this pod's own route is to answer. */
  @Override
  public boolean preHandle(HttpServletRequest request, HttpServletResponse response, Object handler)
      throws IOException {
    Exchange exchange = Exchange.of(request).orElse(null);
    if (exchange == null || request.getMethod().equals("OPTIONS")) {
      return true;
    }
    To target = target(handler);
    if (exchange.isForwarded()) {
      return receive(target, exchange);
    }
    Relay relay = new Relay(request, response, exchange);
    switch (target) {
      case ANY_POD -> {
        return true;
      }
      case JOB, JOB_PART -> {
        return isHereElseAnswer(catalog.jobs(), target == To.JOB, relay);
      }
      case BUFFER -> {
        return isHereElseAnswer(catalog.buffers(), true, relay);
      }
      case ALL_JOBS -> survey.listJobs(exchange);
      case ALL_BUFFERS, ALL_EXECUTABLES -> survey.list(relay.path(), exchange);
      case EXECUTABLE_COPIES -> {
        if (!Models.isExecutableId(id(request))) {
          return true;
        }
        survey.deleteExecutable(id(request), exchange);
      }
    }
    return false;
  }

  /** What is no route of ours, such as a page of the console, is answered here. */
  private static To target(Object handler) {
    Routed routed = handler instanceof HandlerMethod it ? declared(it.getMethod()) : null;
    return routed == null ? To.ANY_POD : routed.value();
  }

  static @Nullable Routed declared(Method handler) {
    Routed own = handler.getAnnotation(Routed.class);
    return own != null ? own : handler.getDeclaringClass().getAnnotation(Routed.class);
  }

  /** A deleted buffer must stop serving through its copies before its client hears of it. */
  @Override
  public void afterCompletion(
      HttpServletRequest request,
      HttpServletResponse response,
      Object handler,
      @Nullable Exception failure) {
    if (isDelete(request) && response.getStatus() == HttpStatus.NO_CONTENT.value()) {
      switch (target(handler)) {
        case BUFFER -> catalog.buffers().withdraw(id(request));
        case JOB -> catalog.jobs().withdraw(id(request));
        default -> {}
      }
    }
  }

  private boolean receive(To target, Exchange exchange) {
    if (target == To.ALL_BUFFERS) {
      // The results of a job that nobody has read yet.
      catalog.publish(engine.buffers().list(exchange.owner()));
    }
    return true;
  }

  private <H extends Holding> boolean isHereElseAnswer(
      Holders<H> holdings, boolean whole, Relay relay) throws IOException {
    HttpServletRequest request = relay.request();
    Exchange exchange = relay.exchange();
    String id = id(request);
    H holding = holdings.find(id, exchange.owner()).orElse(null);
    if (holding == null || holding.pod().equals(pods.self())) {
      return true;
    }
    Optional<Peer> owner = pods.find(holding.pod());
    if (owner.isPresent()) {
      relay.to(owner.get());
    } else if (holding instanceof OfJob job && catalog.isAway(job)) {
      throw new MillraceException(
          Fault.UNAVAILABLE,
          "the job's pod is away, and has it again once it has restarted; try again");
    } else if (whole && isDelete(request)) {
      holdings.dismiss(id);
      exchange.reply().status(HttpStatus.NO_CONTENT);
    } else if (whole
        && holding instanceof OfJob job
        && exchange.reply().acceptedFormat() == LiteralFormat.JSON) {
      exchange.reply().json(job.asLost(id));
    } else {
      throw holding.loss(id).raise();
    }
    return false;
  }

  private static boolean isDelete(HttpServletRequest request) {
    return request.getMethod().equals("DELETE");
  }

  private static String id(HttpServletRequest request) {
    Object variables = request.getAttribute(HandlerMapping.URI_TEMPLATE_VARIABLES_ATTRIBUTE);
    return String.valueOf(((Map<?, ?>) Objects.requireNonNull(variables)).get("id"));
  }
}
