package dev.millrace.server.http;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.Refusals;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.InvalidPathException;
import org.apache.tomcat.util.http.InvalidParameterException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.http.HttpStatus;
import org.springframework.web.ErrorResponse;
import org.springframework.web.bind.annotation.ControllerAdvice;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.servlet.NoHandlerFoundException;
import org.springframework.web.servlet.resource.NoResourceFoundException;
import tools.jackson.core.exc.JacksonIOException;
import tools.jackson.databind.DatabindException;

/** Turns whatever a route throws into a problem. */
@ControllerAdvice
public final class ProblemHandler {
  private static final Logger log = LoggerFactory.getLogger(ProblemHandler.class);

  /** The problem for a failure. One that nobody foresaw is logged here. */
  public static Problem problemOf(Throwable failure) {
    return switch (failure) {
      case Problem.Raised raised -> raised.problem();
      case MillraceException refusal -> Problem.of(refusal);
      case NoResourceFoundException _, NoHandlerFoundException _ ->
          Problem.of(Fault.NOT_FOUND, "there is no such route: /swagger-ui.html lists them");
      case ErrorResponse error ->
          Problem.of(
              HttpStatus.valueOf(error.getStatusCode().value()),
              String.valueOf(error.getBody().getDetail()));
      case InvalidParameterException _ ->
          Problem.of(Fault.UNREADABLE, "the query is not validly percent-encoded");
      case IOException _, UncheckedIOException _, JacksonIOException _, InvalidPathException _ ->
          Problem.of(
              Fault.UNREADABLE,
              "the body is damaged or incomplete: "
                  + Refusals.quote(String.valueOf(failure.getMessage())));
      case ServletException wrapper when wrapper.getCause() instanceof OutOfMemoryError cause ->
          problemOf(cause);
      // A client that hangs up inside a nested value.
      case DatabindException wrapper when wrapper.getCause() instanceof IOException cause ->
          problemOf(cause);
      case OutOfMemoryError _ -> {
        log.error("The heap ran out: the limits in millrace.limits are too high for it", failure);
        yield Problem.of(Fault.BUSY, "the service has no memory for this request now");
      }
      default -> {
        log.error("A request failed for a reason that is a bug", failure);
        yield Problem.of(
            HttpStatus.INTERNAL_SERVER_ERROR, "this is a bug in Millrace: its log has the cause");
      }
    };
  }

  @ExceptionHandler
  void handle(Exception failure, HttpServletRequest request, HttpServletResponse response)
      throws IOException {
    Problem problem = problemOf(failure);
    if (failure instanceof ErrorResponse error) {
      error
          .getHeaders()
          .forEach((name, values) -> response.setHeader(name, String.join(", ", values)));
    }
    problem.send(request, response);
  }
}
