package dev.millrace.runtime.step;

import dev.millrace.eval.random.RandomState;
import dev.millrace.tensor.Literal;
import java.util.Optional;

/**
 * One replica between two steps. It holds values alone, so any platform can go on from it.
 *
 * @param step how many lie behind it
 * @param infeedSteps the values that it has taken
 * @param outfeedSteps the values that it has given
 * @param random absent if it has drawn nothing yet
 */
public record ReplicaCheckpoint(
    long step,
    Literal state,
    long infeedSteps,
    long outfeedSteps,
    Optional<RandomState.Saved> random) {
  /** Before the first step. */
  public static ReplicaCheckpoint initial(Literal state) {
    return new ReplicaCheckpoint(0, state, 0, 0, Optional.empty());
  }
}
