package dev.millrace.server.http;

import java.io.IOException;
import org.apache.catalina.connector.Request;
import org.apache.catalina.connector.Response;
import org.apache.catalina.valves.ErrorReportValve;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatus;

/** Answers with a problem where Tomcat would show a page, as for a malformed request line. */
final class ProblemValve extends ErrorReportValve {
  @Override
  protected void report(Request request, Response response, @Nullable Throwable failure) {
    HttpStatus status = HttpStatus.resolve(response.getStatus());
    if (status == null
        || !status.isError()
        || response.getContentWritten() > 0
        || !response.setErrorReported()) {
      return;
    }
    try {
      Problem.of(
              status,
              "the request was refused before it reached a route: check its URL and headers")
          .send(request, response);
    } catch (IOException | IllegalStateException e) {
      containerLog.debug("The client did not stay for its error", e);
    }
  }
}
