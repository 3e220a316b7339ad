package dev.millrace.runtime.step;

import static java.util.Objects.requireNonNull;

import dev.millrace.runtime.feed.Infeed;
import dev.millrace.runtime.feed.Supply;
import dev.millrace.runtime.waiting.Deadline;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Decides what the replicas of one run do between two steps. No replica ever waits for another
 * here: a request for checkpoints names the first boundary that none has passed, and each saves
 * when it gets there.
 */
public final class Boundaries {
  private static final Duration MIN_LINGER = Duration.ofMillis(100);
  private static final Duration MIN_PATIENCE = Duration.ofMillis(250);

  /** What a replica does next. After all but {@code GO} and {@code LEAVE} it asks again. */
  enum Move {
    GO,
    SAVE,
    WAIT,
    LEAVE
  }

  /** One replica's way through the loop. */
  private static final class Lane {
    final long goal;
    long reached;
    volatile long passed;
    long savedAt = System.nanoTime();
    @Nullable ReplicaCheckpoint saved;
    boolean idle;
    boolean ended;

    Lane(@Nullable ReplicaCheckpoint start, long goal) {
      this.goal = goal;
      saved = start;
      reached = start == null ? 0 : start.step();
      passed = reached - 1;
    }

    boolean hasSaved(long step) {
      return saved != null && saved.step() == step;
    }
  }

  /** A wish for a checkpoint of every replica. */
  public static final class Request {
    private final long step;
    private final Deadline catchUp = Deadline.after(MIN_PATIENCE.dividedBy(2));
    private final Map<Integer, ReplicaCheckpoint> answers = new HashMap<>();

    private Request(long step) {
      this.step = step;
    }
  }

  private final LoopTerms terms;
  private final Checkpoints checkpoints;
  private final Infeed infeed;
  private final Map<Integer, ReplicaCheckpoint> start;
  private final List<Lane> lanes = new ArrayList<>();
  private final boolean coupled;
  private final AtomicLong requestCount = new AtomicLong();
  private volatile @Nullable Request request;
  private volatile boolean opening;
  private boolean leaving;
  private boolean left;
  private long steps;
  private long busyNanos;

  /**
   * @param goals for each replica, a step that an earlier run has reached. It is saved on the way
   */
  public Boundaries(LoopTerms terms, Checkpoints checkpoints, Infeed infeed, List<Long> goals) {
    this.terms = terms;
    this.checkpoints = checkpoints;
    this.infeed = infeed;
    start = checkpoints.latest();
    goals.forEach(goal -> lanes.add(new Lane(start.get(lanes.size()), goal)));
    coupled = terms.coupled() && lanes.size() > 1;
  }

  /** Asks for checkpoints, at one step if the replicas can get there. It ends earlier requests. */
  public Request ask() {
    Request asked;
    synchronized (this) {
      Request open = request;
      asked = leaving && open != null ? open : open();
    }
    infeed.wake();
    return asked;
  }

  /** Asks the replicas to save their state and end the run. */
  public void leave() {
    synchronized (this) {
      if (!leaving) {
        leaving = true;
        open();
      }
    }
    infeed.wake();
  }

  /** Before the run starts: each replica is to go as far as its goal, and no further. */
  public synchronized void leaveAtGoals() {
    leaving = true;
    request = new Request(0);
  }

  /** The checkpoints by replica, if all have answered in time. */
  public synchronized Optional<Map<Integer, ReplicaCheckpoint>> await(
      Request asked, Deadline deadline) {
    return deadline.await(this, () -> asked.answers.size() == lanes.size())
        ? Optional.of(Map.copyOf(asked.answers))
        : Optional.empty();
  }

  /** Whether every replica that has yet to answer is like this. */
  public boolean allOwing(Request asked, IntPredicate test) {
    int[] owing;
    synchronized (this) {
      owing = IntStream.range(0, lanes.size()).filter(i -> !asked.answers.containsKey(i)).toArray();
    }
    return IntStream.of(owing).allMatch(test);
  }

  /** Whether the run has ended at a boundary, and so has no result. */
  public synchronized boolean wasLeft() {
    return left;
  }

  /** How long a step that is under way may be expected to take. */
  public synchronized Duration patience() {
    return MIN_PATIENCE.plusNanos(2 * busyNanos / Math.max(1, steps));
  }

  /** For each replica, the last boundary that another run could reach with what was fed. */
  public synchronized List<Long> reached() {
    List<Long> each =
        lanes.stream()
            .map(lane -> Math.max(Math.max(lane.reached, lane.passed), lane.goal))
            .toList();
    long slowest = each.stream().min(Long::compare).orElseThrow();
    return coupled ? each.stream().map(_ -> slowest).toList() : each;
  }

  LoopTerms terms() {
    return terms;
  }

  Optional<ReplicaCheckpoint> start(int replica) {
    return Optional.ofNullable(start.get(replica));
  }

  /**
   * Lets a replica that has its next value through without the lock, unless something is wanted. It
   * writes before it reads and {@link #open} does the same, so one of them sees the other.
   */
  boolean passes(int replica, long step) {
    Lane lane = lanes.get(replica);
    if (step <= lane.goal || step >= terms.lastStep() || request != null) {
      return false;
    }
    lane.passed = step;
    return !opening && request == null;
  }

  /** Notes that a replica is at a boundary, after a step of so many nanoseconds. */
  synchronized Move arrive(int replica, Arrival at, long stepNanos) {
    Lane lane = lanes.get(replica);
    lane.reached = at.step();
    lane.ended = at.isEnd();
    steps++;
    busyNanos += stepNanos;
    return next(replica, at);
  }

  /**
   * Where a replica is, and how it is supplied.
   *
   * @param keptBytes the infeed that it has taken since its checkpoint
   */
  record Arrival(
      long step, boolean isEnd, Supply supply, long keptBytes, long memoryBytes, long nanoTime) {}

  synchronized Move next(int replica, Arrival at) {
    Lane lane = lanes.get(replica);
    lane.idle = false;
    boolean due =
        checkpoints.isDue(at.nanoTime() - lane.savedAt, at.keptBytes(), at.memoryBytes())
            && !lane.hasSaved(at.step());
    if (due && coupled && request == null && at.step() >= lane.goal) {
      open();
    }
    if (at.step() < lane.goal && !at.isEnd()) {
      lane.passed = at.step();
      return Move.GO;
    }
    boolean last = at.step() >= terms.lastStep();
    Request asked = request;
    boolean owes = asked != null && !asked.answers.containsKey(replica) && isFor(asked, at);
    boolean wanted =
        owes
            || last
            || at.isEnd()
            || at.step() == lane.goal
            || at.supply() == Supply.ENDED
            || (due && !coupled);
    if (wanted && !lane.hasSaved(at.step())) {
      return Move.SAVE;
    }
    if (owes || at.isEnd() || last) {
      answer(replica);
    }
    if (last || (leaving && owes)) {
      left = true;
      lane.ended = true;
      return Move.LEAVE;
    }
    if (at.supply() == Supply.AWAITED && !at.isEnd()) {
      lane.idle = true;
      return Move.WAIT;
    }
    lane.passed = at.step();
    return Move.GO;
  }

  synchronized void saved(int replica, ReplicaCheckpoint checkpoint, long nanos) {
    Lane lane = lanes.get(replica);
    lane.saved = checkpoint;
    lane.savedAt = System.nanoTime();
    checkpoints.noteCost(nanos);
    if (lanes.stream()
        .allMatch(
            it -> coupled ? it.hasSaved(checkpoint.step()) || hasEnded(it) : it.saved != null)) {
      Map<Integer, ReplicaCheckpoint> all = new HashMap<>();
      lanes.forEach(it -> all.put(all.size(), requireNonNull(it.saved)));
      checkpoints.commit(all);
    }
  }

  /** How many requests there have been, by which a waiting replica notices a new one. */
  long requestCount() {
    return requestCount.get();
  }

  /** Waits for a replica's next value or a new request. If all wait long, the run may be left. */
  void awaitInfeed(int replica, long requestsSeen) {
    Duration linger = MIN_LINGER.plus(checkpoints.cost().multipliedBy(10));
    Deadline deadline = terms.leavesWhenIdle() ? Deadline.after(linger) : Deadline.NEVER;
    if (!infeed.await(replica, deadline, () -> requestCount.get() != requestsSeen)
        && allAreIdle()) {
      leave();
    }
  }

  private synchronized boolean allAreIdle() {
    return lanes.stream().allMatch(lane -> lane.idle);
  }

  private static boolean hasEnded(Lane lane) {
    return lane.ended && lane.hasSaved(lane.reached);
  }

  private Request open() {
    opening = true;
    Request opened =
        new Request(
            lanes.stream().mapToLong(it -> Math.max(it.passed + 1, it.goal)).max().orElseThrow());
    request = opened;
    opening = false;
    requestCount.incrementAndGet();
    IntStream.range(0, lanes.size()).filter(i -> hasEnded(lanes.get(i))).forEach(this::answer);
    return opened;
  }

  /** A replica on its own catches up with the others only as far as it can at once. */
  private boolean isFor(Request asked, Arrival at) {
    return at.step() >= asked.step
        || at.isEnd()
        || (!coupled && (at.supply() != Supply.READY || asked.catchUp.remaining().isZero()));
  }

  private void answer(int replica) {
    Request asked = request;
    if (asked != null) {
      asked.answers.putIfAbsent(replica, requireNonNull(lanes.get(replica).saved));
      if (asked.answers.size() == lanes.size()) {
        request = null;
        notifyAll();
      }
    }
  }
}
