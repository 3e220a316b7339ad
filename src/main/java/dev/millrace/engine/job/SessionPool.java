package dev.millrace.engine.job;

import dev.millrace.device.Permit;
import dev.millrace.engine.job.SessionGroup.Seat;
import dev.millrace.runtime.waiting.Deadline;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Lets the sessions on one model share their passes over its weights. One that is awake by itself
 * runs its own loop. As soon as there are several, and a loop with enough lanes has been compiled
 * in the background, they move their states there.
 */
public final class SessionPool {
  private static final Logger log = LoggerFactory.getLogger(SessionPool.class);
  private static final Duration PAUSE_AFTER_FAILURE = Duration.ofSeconds(30);

  /** What a pool needs of its model. */
  public interface Model {
    /** Compiles a loop, and gives what starts it. Empty if its steps cannot be shared at all. */
    Optional<Supplier<LaneDriver>> compile(int lanes);

    void noteStep(int sessions, Duration time);
  }

  private final Model model;
  private final int maxWidth;
  private final Executor threads;
  private final NavigableMap<Integer, Supplier<LaneDriver>> compiled = new TreeMap<>();
  private final Set<Session> awake = new HashSet<>();
  private final Map<Session, Seat> seated = new HashMap<>();
  private final List<SessionGroup> groups = new ArrayList<>();
  private Deadline pause = Deadline.after(Duration.ZERO);
  private boolean compiling;
  private boolean unshareable;

  public SessionPool(Model model, int maxWidth, Executor threads) {
    this.model = model;
    this.maxWidth = maxWidth;
    this.threads = threads;
  }

  /** Counts a session as awake until the permit is closed. */
  public Permit enter(Session session) {
    synchronized (this) {
      awake.add(session);
    }
    recruit();
    return () -> {
      synchronized (this) {
        awake.remove(session);
      }
    };
  }

  /** Compiles what the sessions now need, and calls in those that run their own loops. */
  public void recruit() {
    List<Session> called;
    synchronized (this) {
      int width = wantedWidth();
      if (width > 1 && !compiled.containsKey(width) && !compiling && isOpen()) {
        compiling = true;
        threads.execute(() -> compile(width));
      }
      called = awake.stream().filter(it -> !seated.containsKey(it) && wants(it)).toList();
    }
    called.forEach(Session::askToYield);
  }

  /** Whether a session should end its own execution, and come to {@link #ride}. */
  public synchronized boolean wants(Session session) {
    return !compiled.isEmpty() && isOpen() && session.mayShare() && wantedWidth() > 1;
  }

  /**
   * Steps a session with others until it is idle, finished or better off alone. Its checkpoint is
   * then at its last step, unless the shared loop has failed. False if it got no lane.
   */
  public synchronized boolean ride(Session session) {
    if (!wants(session)) {
      return false;
    }
    Seat seat = seat(session);
    seated.put(session, seat);
    notifyAll();
    Deadline.NEVER.awaitUninterruptibly(this, () -> seat.left);
    seated.remove(session);
    return true;
  }

  /** Has a session that rides save its state, and waits for that. False if it does not ride. */
  public synchronized boolean save(Session session, Deadline deadline) {
    Seat seat = seated.get(session);
    if (seat == null || seat.left) {
      return false;
    }
    seat.wantsSave = true;
    deadline.await(this, () -> !seat.wantsSave || seat.left);
    return !seat.wantsSave;
  }

  /** Says that a session has a value, or has been told to stay alone. */
  public synchronized void wake() {
    notifyAll();
  }

  /** Whether a group is as wide as it should be. */
  boolean fits(int width, int sessions) {
    int best = bestWidth();
    return wantedWidth() > 1 && (best == width || (best < width && 4 * sessions > width));
  }

  void noteStep(int sessions, Duration time) {
    model.noteStep(sessions, time);
  }

  void ended(SessionGroup group, boolean failed) {
    groups.remove(group);
    pause = failed ? Deadline.after(PAUSE_AFTER_FAILURE) : pause;
    notifyAll();
  }

  private Seat seat(Session session) {
    int width = bestWidth();
    for (SessionGroup group : groups) {
      Optional<Seat> seat = group.seat(session);
      if (seat.isPresent()) {
        return seat.get();
      }
      if (group.width() < width) {
        group.disband();
      }
    }
    SessionGroup group = new SessionGroup(this, width, compiled.ceilingEntry(width).getValue());
    Seat seat = group.seat(session).orElseThrow();
    threads.execute(group);
    groups.add(group);
    return seat;
  }

  private boolean isOpen() {
    return !unshareable && pause.remaining().isZero();
  }

  /** A power of two. */
  private int wantedWidth() {
    int sharing = (int) awake.stream().filter(Session::mayShare).limit(maxWidth).count();
    return sharing <= 1 ? sharing : Math.min(maxWidth, 2 * Integer.highestOneBit(sharing - 1));
  }

  private int bestWidth() {
    Integer enough = compiled.ceilingKey(wantedWidth());
    return enough == null ? compiled.lastKey() : enough;
  }

  private void compile(int width) {
    try {
      Optional<Supplier<LaneDriver>> opener = model.compile(width);
      synchronized (this) {
        opener.ifPresent(it -> compiled.put(width, it));
        unshareable = opener.isEmpty();
        groups.stream().filter(it -> it.width() < bestWidth()).forEach(SessionGroup::disband);
      }
    } catch (RuntimeException e) {
      log.warn("Sessions go on alone, since no loop of {} lanes compiled: {}", width, e.toString());
      synchronized (this) {
        pause = Deadline.after(PAUSE_AFTER_FAILURE);
      }
    } finally {
      synchronized (this) {
        compiling = false;
      }
    }
    recruit();
  }
}
