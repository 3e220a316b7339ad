package dev.millrace.engine;

import dev.millrace.status.Progress;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.util.List;
import java.util.Optional;

/**
 * A job at one moment.
 *
 * @param result present once it has succeeded
 * @param problem present once it has failed or been cancelled
 */
public record JobStatus(
    State state,
    List<Progress> replicas,
    Optional<Result> result,
    Optional<MillraceException> problem) {
  static JobStatus failed(List<Progress> replicas, MillraceException problem) {
    State state = problem.fault() == Fault.CANCELLED ? State.CANCELLED : State.FAILED;
    return new JobStatus(state, replicas, Optional.empty(), Optional.of(problem));
  }

  /** A job that has ended has given back all that it held on its devices. */
  public enum State {
    /** Waits for room on its devices. It can be fed already. */
    QUEUED,
    RUNNING,
    SUCCEEDED,
    FAILED,
    CANCELLED;

    public boolean hasEnded() {
      return this != QUEUED && this != RUNNING;
    }
  }
}
