package dev.millrace.runtime.feed;

import dev.millrace.runtime.waiting.Cancellation;
import dev.millrace.tensor.Signature;
import java.util.concurrent.Executor;

/** What the feeders and collectors of one execution have in common. */
public record Feeds(
    Signature signature, FeedOptions options, Cancellation cancellation, Executor threads) {
  public Infeed infeed() {
    return options.infeed();
  }
}
