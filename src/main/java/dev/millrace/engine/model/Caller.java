package dev.millrace.engine.model;

/**
 * The principal on whose behalf something is done, whatever carried the request.
 *
 * @param id {@code REALM:NAME}, such as {@code token:alice} or {@code jwt:1234}, or a bare name. It
 *     is also the owner of the principal's executables, buffers and jobs.
 */
public record Caller(String id) {
  /**
   * Whoever calls where nobody is told apart: in the same JVM, or a service with one token or none.
   */
  public static final Caller DEFAULT = new Caller("");

  /** Without the realm. */
  public String name() {
    return id.isEmpty() ? "default" : id.substring(id.indexOf(':') + 1);
  }

  /** Whether an entry among a model's callers means this principal. One with a colon is an id. */
  boolean answersTo(String entry) {
    return entry.equals(id) || (entry.indexOf(':') < 0 && entry.equals(name()));
  }
}
