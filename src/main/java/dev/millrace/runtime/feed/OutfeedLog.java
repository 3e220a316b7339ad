package dev.millrace.runtime.feed;

import dev.millrace.runtime.waiting.Cancellation;
import dev.millrace.runtime.waiting.Deadline;
import dev.millrace.status.OutfeedPage;
import dev.millrace.status.OutfeedPage.Entry;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenLiteral;
import dev.millrace.tensor.TupleLiteral;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The outfeed of all the replicas of one job. Reading consumes nothing: a value is released when a
 * read by index starts after it, or when it has been sent and the budget needs its room. While
 * values that nobody was sent fill the budget, the program waits.
 *
 * <pre>released | passed: sent, and kept in case that was lost | ahead</pre>
 */
public final class OutfeedLog {
  // What the objects around a value's bytes take on the heap.
  private static final long BYTES_PER_NODE = 128;
  private static final long MAX_PAGE_BYTES = 32 << 20;

  // Far more than a connection that drops can have had in flight.
  private static final long MIN_PASSED_BYTES = 32 << 20;

  // How long a page that is on its way holds up the next claim.
  private static final Duration TIME_TO_DELIVER = Duration.ofSeconds(10);

  // Another job may free part of the total budget, and does not say so.
  private static final Duration BUDGET_POLL = Duration.ofMillis(50);

  private final OutfeedBudget budget;
  private final Deque<Entry> passed = new ArrayDeque<>();
  private final Deque<Entry> ahead = new ArrayDeque<>();
  private long[] stepsByReplica = new long[0];
  private long first;
  private long afterDelivered;
  private @Nullable Claim claim;
  private long bytes;
  private long passedBytes;
  private boolean ended;
  private @Nullable MillraceException refusal;

  private record Claim(long next, Deadline expiry) {}

  /**
   * The log, or its end.
   *
   * @param first the index before which all is released
   * @param delivered where the next claim starts
   * @param next the index after the last of the entries
   * @param steps how many values each replica has given
   */
  public record Part(
      long first, long delivered, long next, Map<Integer, Long> steps, List<Entry> entries) {}

  public OutfeedLog(OutfeedBudget budget) {
    this.budget = budget;
  }

  /** The values from an index on, as far as they are held. */
  public synchronized Part since(long index) {
    List<Entry> entries = new ArrayList<>();
    for (Deque<Entry> held : List.of(ahead, passed)) {
      held.reversed().stream().takeWhile(it -> it.index() >= index).forEach(entries::add);
    }
    Map<Integer, Long> steps = new TreeMap<>();
    Arrays.stream(stepsByReplica).forEach(count -> steps.put(steps.size(), count));
    return new Part(first, undelivered(), nextIndex(), steps, entries.reversed());
  }

  /** Takes in the parts that an earlier process wrote down, in their order. */
  public synchronized void restore(Part part) {
    seek(Math.min(part.first(), nextIndex()));
    releasePassed();
    first = Math.max(first, part.first());
    for (Entry entry : part.entries()) {
      if (entry.index() == nextIndex()) {
        ahead.add(entry);
        account(cost(entry.value()));
      }
    }
    afterDelivered = part.delivered();
    part.steps().forEach(this::setSteps);
  }

  /** Turns all readers away from now on, also those who wait. */
  public synchronized void refuse(MillraceException why) {
    refusal = why;
    notifyAll();
  }

  /** Reads what is still held, from the oldest if no index is given. It changes nothing. */
  public synchronized OutfeedPage peek(OptionalLong from, int limit, Deadline deadline) {
    checkLimit(limit);
    long wanted = checkHeld(from.orElse(first));
    deadline.await(this, () -> isOver() || wanted < nextIndex());
    long line = first + passed.size();
    OutfeedPage page = page(checkHeld(from.orElse(first)), limit);
    seek(line);
    return page;
  }

  /** Acknowledges what lies before the page, and waits for at least one value or for the end. */
  public synchronized OutfeedPage read(long from, int limit, Deadline deadline) {
    checkLimit(limit);
    seek(checkHeld(from));
    releasePassed();
    return follow(from, limit, deadline);
  }

  /** Reads without acknowledging. What lies before the page stays until its room is needed. */
  public synchronized OutfeedPage follow(long from, int limit, Deadline deadline) {
    checkLimit(limit);
    pass(checkHeld(from));
    deadline.await(this, () -> isOver() || from < nextIndex());
    return page(checkHeld(from), limit);
  }

  /**
   * Takes the next values that were not delivered, for one reader alone, who then says whether they
   * were. Claims follow each other, so that a page which is given back keeps its place in the
   * order.
   */
  public synchronized OutfeedPage claim(int limit, Deadline deadline) {
    checkLimit(limit);
    do {
      awaitNoClaim();
      pass(undelivered());
      deadline.await(this, () -> isOver() || claim != null || undelivered() < nextIndex());
    } while (claim != null);
    OutfeedPage page = page(undelivered(), limit);
    if (!page.values().isEmpty()) {
      claim = new Claim(page.next(), Deadline.after(TIME_TO_DELIVER));
    }
    return page;
  }

  /** The index at which the next claim starts. */
  public synchronized long undelivered() {
    return Math.max(first, afterDelivered);
  }

  /**
   * Ends the claim on the page before {@code next}, if there is one, and starts later ones there.
   */
  public synchronized void delivered(long next) {
    afterDelivered = Math.max(afterDelivered, Math.min(next, nextIndex()));
    if (endClaim(next)) {
      pass(undelivered());
    }
  }

  /** Ends the claim on the page before {@code next}. Unless it was delivered, the next gets it. */
  public synchronized void giveBack(long next) {
    endClaim(next);
  }

  /** Releases what has been sent to readers who do not acknowledge. */
  public synchronized void releasePassed() {
    while (!passed.isEmpty()) {
      releaseOldest();
    }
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
    releasePassed();
  }

  public synchronized boolean hasRoomFor(Shape shape) {
    return makeRoom(BYTES_PER_NODE + shape.leaves().stream().mapToLong(ArrayShape::byteSize).sum());
  }

  /** For one who has seen that there {@linkplain #hasRoomFor is room}. */
  public synchronized void appendNow(int replica, long step, Literal value) {
    if (!hasHad(replica, step)) {
      add(replica, step, value);
    }
  }

  synchronized boolean tryAppend(int replica, long step, Literal value) {
    if (hasHad(replica, step)) {
      return true;
    }
    boolean fits = makeRoom(cost(value));
    if (fits) {
      add(replica, step, value);
    }
    return fits;
  }

  /**
   * Waits for room, unless the job stops: then the value goes in over the budget, or is left to a
   * run that gives it again.
   */
  synchronized void append(int replica, long step, Literal value, Cancellation cancellation) {
    while (!tryAppend(replica, step, value)) {
      if (cancellation.isStopped()) {
        if (!cancellation.isRewound()) {
          add(replica, step, value);
        }
        return;
      }
      Deadline.after(BUDGET_POLL).await(this, () -> makeRoom(cost(value)));
    }
  }

  /** A run that starts from a checkpoint gives some values a second time. */
  private boolean hasHad(int replica, long step) {
    return replica < stepsByReplica.length && step < stepsByReplica[replica];
  }

  private void setSteps(int replica, long count) {
    if (replica >= stepsByReplica.length) {
      stepsByReplica = Arrays.copyOf(stepsByReplica, replica + 1);
    }
    stepsByReplica[replica] = count;
  }

  private boolean isOver() {
    return ended || refusal != null;
  }

  private boolean endClaim(long next) {
    if (claim == null || claim.next() != next) {
      return false;
    }
    claim = null;
    notifyAll();
    return true;
  }

  /** A reader who does not answer is taken to have the page, which stays readable by index. */
  private void awaitNoClaim() {
    for (Claim open = claim; open != null; open = claim) {
      Claim awaited = open;
      if (!open.expiry().await(this, () -> !awaited.equals(claim))) {
        delivered(open.next());
      }
    }
  }

  private OutfeedPage page(long start, int limit) {
    if (refusal != null) {
      throw refusal;
    }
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

  private long checkHeld(long start) {
    if (start < 0 || start > nextIndex()) {
      throw new MillraceException(
          Fault.INVALID_ARGUMENT,
          "from must lie between %d and %d, the next index; it is %d"
              .formatted(first, nextIndex(), start));
    }
    if (start < first) {
      throw new MillraceException(
          Fault.GONE,
          "index %d has been read and released; the log starts at %d".formatted(start, first));
    }
    return start;
  }

  private long nextIndex() {
    return first + passed.size() + ahead.size();
  }

  private void pass(long index) {
    seek(index);
    trimPassed();
    notifyAll();
  }

  private void trimPassed() {
    while (!passed.isEmpty()
        && budget.isOverJobShare(bytes)
        && passedBytes - cost(passed.element().value()) >= MIN_PASSED_BYTES) {
      releaseOldest();
    }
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
    setSteps(replica, step + 1);
    account(cost(value));
    trimPassed();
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
