package dev.millrace.engine;

import dev.millrace.compiler.step.FeedLoopWrapping;
import dev.millrace.hlo.HloModule;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.util.List;
import java.util.OptionalLong;

/**
 * Asks for a step function {@code (state, batch) -> (state, output)} to be run in a loop on the
 * device. The executable then takes the initial state, and gives a tuple of the final state. Each
 * step takes its other parameters from the infeed and gives its other results to the outfeed: one
 * value as it is, several as a tuple.
 *
 * @param state how many leading parameters, and as many leading results, are the state
 * @param steps a count, or {@link Invocation#ENDLESS}
 */
public record FeedLoop(int state, long steps) {
  public FeedLoop {
    if (state < 0) {
      throw new MillraceException(
          Fault.INVALID_ARGUMENT,
          "a feed loop's state must be a count of parameters, not " + state);
    }
    if (steps < Invocation.ENDLESS) {
      throw new MillraceException(
          Fault.INVALID_ARGUMENT,
          "a feed loop's steps must be a count, or -1 for endless, not " + steps);
    }
  }

  HloModule around(HloModule step) {
    return FeedLoopWrapping.wrap(
        step,
        state,
        steps == Invocation.ENDLESS ? OptionalLong.empty() : OptionalLong.of(steps),
        List.of());
  }
}
