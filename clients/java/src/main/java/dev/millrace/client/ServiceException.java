package dev.millrace.client;

import com.fasterxml.jackson.databind.JsonNode;

/** What the service refused, or why a job failed. The message says what to change. */
public final class ServiceException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final int status;
  private final String code;

  ServiceException(int status, String code, String detail) {
    super(detail + " (" + code + ")");
    this.status = status;
    this.code = code;
  }

  static ServiceException of(JsonNode problem) {
    String line = problem.has("line") ? "line " + problem.path("line").asInt() + ": " : "";
    return new ServiceException(
        problem.path("status").asInt(),
        problem.path("code").asText(),
        line + problem.path("detail").asText());
  }

  /** The HTTP status. */
  public int status() {
    return status;
  }

  /** A stable name of the cause, such as {@code invalid-argument}. */
  public String code() {
    return code;
  }
}
