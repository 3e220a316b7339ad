package dev.millrace.runtime.feed;

import dev.millrace.runtime.waiting.Cancellation;
import dev.millrace.runtime.waiting.Deadline;
import dev.millrace.status.OutfeedPage;
import dev.millrace.status.OutfeedPage.Entry;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.TokenLiteral;
import dev.millrace.tensor.TupleLiteral;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.OptionalLong;

/**
 * The outfeed of all the replicas of one job. Reading consumes nothing: a value is released only
 * when a later read starts after it, so a reader that vanishes loses none. While unacknowledged
 * values fill the budget, the program waits.
 *
 * <pre>released | passed: behind a follower, kept in case it resumes | ahead</pre>
 */
public final class OutfeedLog {
  // What the objects around a value's bytes take on the heap.
  private static final long BYTES_PER_NODE = 128;
  private static final long MAX_PAGE_BYTES = 32 << 20;

  // Far more than a connection that drops can have had in flight.
  private static final long MAX_PASSED_BYTES = 32 << 20;

  // Another job may free part of the total budget, and does not say so.
  private static final Duration BUDGET_POLL = Duration.ofMillis(50);

  private final OutfeedBudget budget;
  private final Deque<Entry> passed = new ArrayDeque<>();
  private final Deque<Entry> ahead = new ArrayDeque<>();
  private long first;
  private long afterDelivered;
  private long bytes;
  private long passedBytes;
  private boolean ended;

  public OutfeedLog(OutfeedBudget budget) {
    this.budget = budget;
  }

  /**
   * Acknowledges what lies before the page, and waits for at least one value or for the end.
   *
   * @param from absent, after the last page that was {@link #delivered}
   */
  public synchronized OutfeedPage read(OptionalLong from, int limit, Deadline deadline) {
    checkLimit(limit);
    seek(start(from));
    while (!passed.isEmpty()) {
      releaseOldest();
    }
    return page(from, limit, deadline);
  }

  /**
   * Reads for a client that does not acknowledge, such as a stream of events. The last 32 MiB
   * before the page stay readable, so the client can resume after a break.
   */
  public synchronized OutfeedPage follow(long from, int limit, Deadline deadline) {
    checkLimit(limit);
    seek(start(OptionalLong.of(from)));
    while (!passed.isEmpty() && passedBytes - cost(passed.element().value()) >= MAX_PASSED_BYTES) {
      releaseOldest();
    }
    notifyAll();
    return page(OptionalLong.of(from), limit, deadline);
  }

  public synchronized void delivered(OutfeedPage page) {
    afterDelivered = Math.max(afterDelivered, page.next());
  }

  /** Says that nothing more will be appended. What is there stays readable. */
  public synchronized void end() {
    ended = true;
    notifyAll();
  }

  /** The part of what it holds that it may hold even when the total budget is full. */
  public synchronized long guaranteedBytes() {
    return Math.min(bytes, OutfeedBudget.MIN_PER_JOB);
  }

  /** Releases everything, read or not. */
  public synchronized void discard() {
    seek(nextIndex());
    while (!passed.isEmpty()) {
      releaseOldest();
    }
  }

  synchronized boolean tryAppend(int replica, long step, Literal value) {
    boolean fits = makeRoom(cost(value));
    if (fits) {
      add(replica, step, value);
    }
    return fits;
  }

  /** Waits for room, unless the job stops: then the value goes in over the budget. */
  synchronized void append(int replica, long step, Literal value, Cancellation cancellation) {
    long cost = cost(value);
    while (!cancellation.isStopped() && !makeRoom(cost)) {
      Deadline.after(BUDGET_POLL).await(this, () -> makeRoom(cost));
    }
    add(replica, step, value);
  }

  private OutfeedPage page(OptionalLong from, int limit, Deadline deadline) {
    deadline.await(this, () -> ended || start(from) < nextIndex());
    long start = start(from);
    seek(start);
    List<Entry> page = new ArrayList<>();
    long pageBytes = 0;
    for (Entry entry : ahead) {
      pageBytes += cost(entry.value());
      if (page.size() == limit || (pageBytes > MAX_PAGE_BYTES && !page.isEmpty())) {
        break;
      }
      page.add(entry);
    }
    long next = start + page.size();
    return new OutfeedPage(page, next, ended && next == nextIndex());
  }

  private long start(OptionalLong from) {
    long start = from.orElse(Math.max(first, afterDelivered));
    if (start < 0 || start > nextIndex()) {
      throw new MillraceException(
          Fault.INVALID_ARGUMENT,
          "from must lie between %d and %d, the next index; it is %d"
              .formatted(first, nextIndex(), start));
    }
    if (start < first) {
      throw new MillraceException(
          Fault.GONE,
          "index %d has been acknowledged and released; the log starts at %d"
              .formatted(start, first));
    }
    return start;
  }

  private long nextIndex() {
    return first + passed.size() + ahead.size();
  }

  /** Moves the line between the values that are passed and those ahead. */
  private void seek(long index) {
    while (first + passed.size() < index) {
      passed.addLast(ahead.removeFirst());
      passedBytes += cost(passed.getLast().value());
    }
    while (first + passed.size() > index) {
      ahead.addFirst(passed.removeLast());
      passedBytes -= cost(ahead.getFirst().value());
    }
  }

  private boolean makeRoom(long cost) {
    if (!budget.jobAllows(bytes - passedBytes, cost)) {
      return false;
    }
    while (!budget.totalAllows(bytes, cost)) {
      // Passed values may still be on their way. They go only when waiting would free nothing.
      if (!ahead.isEmpty()) {
        return false;
      }
      releaseOldest();
    }
    return true;
  }

  private void add(int replica, long step, Literal value) {
    ahead.add(new Entry(nextIndex(), replica, step, value));
    account(cost(value));
  }

  private void releaseOldest() {
    long cost = cost(passed.remove().value());
    first++;
    passedBytes -= cost;
    account(-cost);
  }

  private void account(long change) {
    bytes += change;
    budget.add(change);
    notifyAll();
  }

  private static void checkLimit(int limit) {
    if (limit < 1) {
      throw new MillraceException(Fault.INVALID_ARGUMENT, "limit must be at least 1");
    }
  }

  private static long cost(Literal value) {
    return BYTES_PER_NODE
        + switch (value) {
          case ArrayLiteral array -> array.data().byteSize();
          case TupleLiteral tuple -> tuple.elements().stream().mapToLong(OutfeedLog::cost).sum();
          case TokenLiteral _ -> 0;
        };
  }
}
