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
 * @param bound the positions of parameters that are neither state nor fed, such as a model's
 *     weights, in rising order. The executable takes them after the state
 */
public record FeedLoop(int state, long steps, List<Integer> bound) {
  public FeedLoop(int state, long steps) {
    this(state, steps, List.of());
  }

  public FeedLoop {
    bound = bound.stream().sorted().distinct().toList();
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
    int count = step.entry().parameters().size();
    if (!bound.stream().allMatch(position -> position >= 0 && position < count)) {
      throw new MillraceException(
          Fault.INVALID_ARGUMENT,
          "the step has %d parameters, so %s cannot be bound".formatted(count, bound));
    }
    return FeedLoopWrapping.wrap(
        step,
        state,
        steps == Invocation.ENDLESS ? OptionalLong.empty() : OptionalLong.of(steps),
        bound);
  }
}
