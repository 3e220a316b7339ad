package dev.millrace.server.grpc;

import dev.millrace.server.http.Problem;
import dev.millrace.server.http.ProblemHandler;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusException;
import io.grpc.StatusRuntimeException;
import org.springframework.util.StringUtils;

/** Gives a failure the status that stands for its problem over HTTP. */
final class GrpcProblems {
  private static final Metadata.Key<String> CODE =
      Metadata.Key.of("millrace-code", Metadata.ASCII_STRING_MARSHALLER);

  /** A description is a header, and clients take 8 KiB of those. */
  private static final int LONGEST_DESCRIPTION = 2000;

  private GrpcProblems() {}

  static StatusException of(Throwable failure) {
    if (failure instanceof StatusRuntimeException known) {
      return known.getStatus().asException(known.getTrailers());
    }
    Problem problem = ProblemHandler.problemOf(failure);
    Status status =
        switch (problem.status()) {
          case BAD_REQUEST, UNPROCESSABLE_CONTENT -> Status.INVALID_ARGUMENT;
          case UNAUTHORIZED -> Status.UNAUTHENTICATED;
          case FORBIDDEN -> Status.PERMISSION_DENIED;
          case NOT_FOUND, GONE -> Status.NOT_FOUND;
          case CONFLICT -> Status.FAILED_PRECONDITION;
          case CONTENT_TOO_LARGE, TOO_MANY_REQUESTS -> Status.RESOURCE_EXHAUSTED;
          case SERVICE_UNAVAILABLE -> Status.UNAVAILABLE;
          case GATEWAY_TIMEOUT -> Status.DEADLINE_EXCEEDED;
          default -> Status.INTERNAL;
        };
    Metadata trailers = new Metadata();
    trailers.put(CODE, problem.code());
    return status
        .withDescription(StringUtils.truncate(problem.detail(), LONGEST_DESCRIPTION))
        .asException(trailers);
  }
}
