package dev.millrace.client;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A model at one moment.
 *
 * @param callers who may call it besides its owner; {@code *} is everyone
 * @param serving the version that calls get unless they name one
 */
public record ModelInfo(
    String name,
    @Nullable String owner,
    List<String> callers,
    int serving,
    List<VersionInfo> versions) {

  /** A program and its weights, which never change. */
  public record VersionInfo(int version, String executable, long weightBytes) {}
}
