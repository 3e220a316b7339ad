package dev.millrace.runtime.feed;

import java.util.concurrent.atomic.AtomicLong;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Counts the steps of one feed of one replica, and logs every hundredth. A fast job would drown the
 * log, so after the first thousand steps there is at most one line a second.
 */
final class StepCounter {
  private static final Logger log = LoggerFactory.getLogger(StepCounter.class);
  private static final long STEPS_PER_LINE = 100;
  private static final long STEPS_ALWAYS_LOGGED = 1000;
  private static final long NANOS_PER_LINE = 1_000_000_000;

  private final String job;
  private final int replica;
  private final String feed;
  private final AtomicLong steps = new AtomicLong();
  private long lastLine;

  StepCounter(String job, int replica, String feed) {
    this.job = job;
    this.replica = replica;
    this.feed = feed;
  }

  long steps() {
    return steps.get();
  }

  void startAt(long done) {
    steps.set(done);
  }

  /** For one thread at a time. */
  void step() {
    long step = steps.incrementAndGet();
    if (step % STEPS_PER_LINE == 0
        && (step <= STEPS_ALWAYS_LOGGED || System.nanoTime() - lastLine >= NANOS_PER_LINE)) {
      lastLine = System.nanoTime();
      log.atInfo()
          .addKeyValue("job", job)
          .log("Job {} replica {}: {} step {}", job, replica, feed, step);
    }
  }
}
