package dev.millrace.engine.model;

import dev.millrace.status.VersionStatistics;
import java.util.Optional;

/**
 * One version of a {@link ModelStatus}.
 *
 * @param executable its id
 * @param batching whether requests may run together
 * @param runsAlone why they do not all the same, which is known while it is loaded
 * @param problem why it has {@link State#FAILED}
 */
public record VersionStatus(
    int number,
    String executable,
    long weightBytes,
    boolean batching,
    Optional<String> runsAlone,
    State state,
    Optional<String> problem,
    VersionStatistics statistics) {

  /** Where a version is. */
  public enum State {
    /** Compiled, with its weights on a device. */
    LOADED,
    /** On its way there. A call waits. */
    LOADING,
    /** Takes no device memory. A call that names it loads it. */
    STORED,
    /** The last attempt to load it failed. */
    FAILED
  }

  /** Whether a call would be answered. */
  public boolean isReady() {
    return state == State.LOADED || state == State.STORED;
  }
}
