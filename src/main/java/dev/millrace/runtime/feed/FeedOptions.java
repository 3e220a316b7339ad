package dev.millrace.runtime.feed;

import java.util.Optional;

/**
 * Where the infeed of an execution comes from, and where its outfeed goes.
 *
 * @param job what the log calls the execution
 * @param source absent, a client feeds
 * @param infeedDepth the most values that wait on a device for one replica
 */
public record FeedOptions(
    String job, Optional<InfeedSource> source, int infeedDepth, OutfeedLog outfeed) {
  /** For a module that has no feeds. */
  public static final FeedOptions NONE =
      new FeedOptions("", Optional.empty(), 1, new OutfeedLog(new OutfeedBudget(0, 0)));
}
