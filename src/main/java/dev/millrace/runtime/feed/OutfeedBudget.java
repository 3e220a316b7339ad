package dev.millrace.runtime.feed;

import java.util.concurrent.atomic.AtomicLong;

/** How much unacknowledged outfeed each job may hold on the host, and all jobs together. */
public final class OutfeedBudget {
  // Jobs that nobody reads can fill the total, but must not bring the others to a halt.
  static final long MIN_PER_JOB = 256 << 10;

  private final long perJob;
  private final long total;
  private final AtomicLong used = new AtomicLong();

  public OutfeedBudget(long perJob, long total) {
    this.perJob = perJob;
    this.total = total;
  }

  public long usedBytes() {
    return used.get();
  }

  /** Whether so little is left that what readers have been sent should make room. */
  public boolean isShort() {
    return used.get() > total / 2;
  }

  boolean isOverJobShare(long held) {
    return held > perJob;
  }

  /** Whether a job may add to what its reader has yet to get. The first value may have any size. */
  boolean jobAllows(long unread, long more) {
    return unread == 0 || unread + more <= perJob;
  }

  /** Whether a log that holds some bytes may take more. An empty one takes a value of any size. */
  boolean totalAllows(long held, long more) {
    return held == 0 || held + more <= MIN_PER_JOB || used.get() + more <= total;
  }

  void add(long bytes) {
    used.addAndGet(bytes);
  }
}
