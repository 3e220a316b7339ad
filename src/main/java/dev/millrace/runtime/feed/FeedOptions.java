package dev.millrace.runtime.feed;

import java.util.Optional;

/**
 * The feeds of an execution. Those of a job outlast its runs.
 *
 * @param job what the log calls the execution
 */
public record FeedOptions(String job, Infeed infeed, OutfeedLog outfeed) {
  /** For a module that has no feeds. */
  public static FeedOptions none() {
    return new FeedOptions(
        "", new Infeed(Optional.empty(), 1), new OutfeedLog(new OutfeedBudget(0, 0)));
  }
}
