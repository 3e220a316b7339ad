package dev.millrace.client;

import java.time.Duration;

/** The pauses between the tries of one request. Patience counts from the first failure. */
final class Backoff {
  private static final long LONGEST_PAUSE_MILLIS = 2000;

  private final Duration patience;
  private long firstFailure;
  private long nextMillis;

  Backoff(Duration patience) {
    this.patience = patience;
  }

  /** Waits a little longer each time. Returns false once it is time to give up. */
  boolean pause() throws InterruptedException {
    return pause(Duration.ofMillis(nextMillis));
  }

  boolean pause(Duration time) throws InterruptedException {
    if (nextMillis == 0) {
      firstFailure = System.nanoTime();
    }
    if (patience.minusNanos(System.nanoTime() - firstFailure).compareTo(time) <= 0) {
      return false;
    }
    nextMillis = Math.min(2 * nextMillis + 50, LONGEST_PAUSE_MILLIS);
    Thread.sleep(time.toMillis());
    return true;
  }
}
