package dev.millrace.server.http;

import com.fasterxml.jackson.annotation.JsonAnyGetter;
import com.fasterxml.jackson.annotation.JsonValue;
import dev.millrace.frontend.Program;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.text.SourceText;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import jakarta.servlet.RequestDispatcher;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.function.Supplier;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.http.MediaType;

/**
 * An error as RFC 9457 describes it.
 *
 * @param extensions further members, each a string or a whole number
 */
public record Problem(
    HttpStatus status, String code, String detail, Map<String, Object> extensions) {
  private static final int LONGEST_DETAIL = 8000;

  record Members(
      String type,
      String title,
      int status,
      String code,
      String detail,
      @JsonAnyGetter Map<String, Object> extensions) {}

  /** Carries a finished problem to the handler that sends it. */
  public static final class Raised extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final transient Problem problem;

    private Raised(Problem problem) {
      super(problem.detail(), null, false, false);
      this.problem = problem;
    }

    public Problem problem() {
      return problem;
    }
  }

  public Problem {
    detail =
        detail.length() > LONGEST_DETAIL ? detail.substring(0, LONGEST_DETAIL) + "..." : detail;
  }

  public static Problem of(Fault fault, String detail) {
    return new Problem(statusOf(fault), fault.code(), detail, Map.of());
  }

  /** A problem of HTTP itself, whose code follows from its status. */
  public static Problem of(HttpStatus status, String detail) {
    String code =
        switch (status) {
          case BAD_REQUEST -> Fault.UNREADABLE.code();
          case INTERNAL_SERVER_ERROR -> "internal";
          default -> status.name().toLowerCase(Locale.ROOT).replace('_', '-');
        };
    return new Problem(status, code, detail, Map.of());
  }

  public static Problem of(MillraceException refusal) {
    return of(refusal.fault(), String.valueOf(refusal.getMessage()));
  }

  /** {@code program} is what an error in HLO is quoted from. */
  public static Problem of(MillraceException refusal, Program program) {
    Problem problem = of(refusal);
    if (refusal instanceof HloException hlo && hlo.line() > 0) {
      return problem
          .with("line", hlo.line())
          .with("column", hlo.column())
          .with("excerpt", SourceText.excerpt(program.text(), hlo.line(), hlo.column()));
    }
    return problem;
  }

  /** Runs {@code action}, and gives an error in HLO its excerpt from {@code program}. */
  public static <T> T quoting(Program program, Supplier<T> action) {
    try {
      return action.get();
    } catch (HloException e) {
      throw of(e, program).raise();
    }
  }

  public Problem with(String name, Object value) {
    Map<String, Object> more = new LinkedHashMap<>(extensions);
    more.put(name, value);
    return new Problem(status, code, detail, more);
  }

  public Raised raise() {
    return new Raised(this);
  }

  @JsonValue
  Members members() {
    return new Members(
        "about:blank", status.getReasonPhrase(), status.value(), code, detail, extensions);
  }

  /** Sends this in place of a reply that may already have begun. */
  public void send(HttpServletRequest request, HttpServletResponse response) throws IOException {
    if (response.isCommitted()) {
      // Makes Tomcat break the connection, so that half a reply cannot pass for a whole one.
      request.setAttribute(RequestDispatcher.ERROR_EXCEPTION, raise());
    } else if ((request.getRequestURI() + "/").startsWith(request.getContextPath() + "/v2/")) {
      inProtocolTerms().write(response);
    } else {
      write(response);
    }
  }

  /**
   * The inference protocol's clients look for {@code error}, and know a bad request only as 400.
   */
  private Problem inProtocolTerms() {
    HttpStatus known = status == HttpStatus.UNPROCESSABLE_CONTENT ? HttpStatus.BAD_REQUEST : status;
    return new Problem(known, code, detail, extensions).with("error", detail);
  }

  private void write(HttpServletResponse response) throws IOException {
    response.resetBuffer();
    response.setStatus(status.value());
    response.setContentType(MediaType.APPLICATION_PROBLEM_JSON_VALUE);
    if (status == HttpStatus.TOO_MANY_REQUESTS) {
      response.setHeader(HttpHeaders.RETRY_AFTER, "1");
    }
    Reply.JSON.writeValue(response.getOutputStream(), this);
  }

  private static HttpStatus statusOf(Fault fault) {
    return switch (fault) {
      case UNREADABLE, HLO_SYNTAX -> HttpStatus.BAD_REQUEST;
      case NOT_FOUND -> HttpStatus.NOT_FOUND;
      case FORBIDDEN -> HttpStatus.FORBIDDEN;
      case WRONG_STATE, CANCELLED -> HttpStatus.CONFLICT;
      case GONE -> HttpStatus.GONE;
      case TOO_LARGE -> HttpStatus.CONTENT_TOO_LARGE;
      case HLO_INVALID, UNSUPPORTED, INVALID_ARGUMENT, INFEED_EXHAUSTED, DEADLOCK ->
          HttpStatus.UNPROCESSABLE_CONTENT;
      case BUSY -> HttpStatus.TOO_MANY_REQUESTS;
      case UNAVAILABLE, DEVICE_FAILED -> HttpStatus.SERVICE_UNAVAILABLE;
      case TIMEOUT -> HttpStatus.GATEWAY_TIMEOUT;
    };
  }
}
