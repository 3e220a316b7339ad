package dev.millrace.engine.job;

import dev.millrace.runtime.waiting.Deadline;
import dev.millrace.tensor.ArrayLiteral;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The sessions of one {@link LaneDriver}, and the thread that steps those which are ready. The
 * pool's monitor guards it. Whatever fails, each session goes on alone from its checkpoint.
 */
final class SessionGroup implements Runnable {
  private static final Logger log = LoggerFactory.getLogger(SessionGroup.class);

  private static final Duration LINGER = Duration.ofMillis(200);
  private static final Duration POLL = Duration.ofMillis(20);
  private static final Duration MIN_SAVE_INTERVAL = Duration.ofSeconds(10);

  // The time between checkpoints, and that of idling, over the time that a save takes.
  private static final int SAVE_COST_RATIO = 400;
  private static final int IDLE_COST_RATIO = 10;

  // Those of the last step are awaited for this share of its time, or they would fall into two
  // halves that take turns.
  private static final int WAIT_SHARE = 4;

  /** A session's place. */
  static final class Seat {
    final Session session;
    final int lane;
    boolean loaded;
    boolean inLastStep;
    boolean wantsSave;
    boolean left;
    long steppedAt = System.nanoTime();
    long savedAt = System.nanoTime();

    Seat(Session session, int lane) {
      this.session = session;
      this.lane = lane;
    }
  }

  private final SessionPool pool;
  private final int width;
  private final Supplier<LaneDriver> opener;
  private final SortedMap<Integer, Seat> seats = new TreeMap<>();
  private boolean disbanding;
  private long stepNanos;
  private long saveNanos;
  private long steppedAt = System.nanoTime();
  private long fittedAt = System.nanoTime();

  SessionGroup(SessionPool pool, int width, Supplier<LaneDriver> opener) {
    this.pool = pool;
    this.width = width;
    this.opener = opener;
  }

  int width() {
    return width;
  }

  /** Empty if there is no free lane. */
  Optional<Seat> seat(Session session) {
    for (int lane = 0; lane < width && !disbanding; lane++) {
      if (!seats.containsKey(lane)) {
        Seat seat = new Seat(session, lane);
        seats.put(lane, seat);
        return Optional.of(seat);
      }
    }
    return Optional.empty();
  }

  /** Sends all back to their jobs, which come again for a group that fits better. */
  void disband() {
    disbanding = true;
  }

  @Override
  public void run() {
    boolean failed = true;
    try (LaneDriver lanes = opener.get()) {
      while (tend(lanes)) {
        step(lanes, awaitReady());
      }
      failed = false;
    } catch (RuntimeException e) {
      log.warn("Sessions go on alone, since their shared step failed: {}", e.toString());
    } finally {
      synchronized (pool) {
        disbanding = true;
        for (Seat seat : seats.values()) {
          seat.left = true;
        }
        pool.ended(this, failed);
      }
    }
  }

  /** Loads who has come, and saves who goes or is due. False once all have gone. */
  private boolean tend(LaneDriver lanes) {
    for (Seat seat : seats()) {
      if (!seat.loaded) {
        lanes.load(seat.lane, seat.session.board());
        seat.loaded = true;
        seat.steppedAt = System.nanoTime();
      }
      boolean asked;
      boolean goes;
      synchronized (pool) {
        asked = seat.wantsSave;
        goes = disbanding || seat.session.isFinished() || isIdle(seat);
      }
      if (asked || goes || isDue(seat)) {
        save(lanes, seat);
        synchronized (pool) {
          seat.wantsSave &= !asked;
          seat.left = goes;
          seats.values().removeIf(it -> it.left);
          pool.notifyAll();
        }
      }
    }
    synchronized (pool) {
      fittedAt = pool.fits(width, seats.size()) ? System.nanoTime() : fittedAt;
      disbanding |= seats.isEmpty() || System.nanoTime() - fittedAt > 5 * LINGER.toNanos();
      return !seats.isEmpty();
    }
  }

  private void save(LaneDriver lanes, Seat seat) {
    long start = System.nanoTime();
    if (!seat.session.isSaved()) {
      seat.session.save(lanes.save(seat.lane));
      saveNanos = System.nanoTime() - start;
    }
    seat.savedAt = System.nanoTime();
  }

  private boolean isIdle(Seat seat) {
    long patience = LINGER.toNanos() + 2 * stepNanos + IDLE_COST_RATIO * saveNanos;
    return System.nanoTime() - seat.steppedAt > patience && !seat.session.isReady();
  }

  private boolean isDue(Seat seat) {
    long interval = Math.max(MIN_SAVE_INTERVAL.toNanos(), SAVE_COST_RATIO * saveNanos);
    return System.nanoTime() - seat.savedAt > interval || seat.session.keepsTooMuch();
  }

  private List<Seat> awaitReady() {
    synchronized (pool) {
      Deadline.after(POLL).await(pool, () -> needsTending() || !ready().isEmpty());
      if (needsTending()) {
        return List.of();
      }
      Deadline.after(Duration.ofNanos(steppedAt + stepNanos / WAIT_SHARE - System.nanoTime()))
          .await(
              pool,
              () ->
                  seats.values().stream()
                      .allMatch(
                          it -> !it.inLastStep || it.session.isReady() || it.session.isFinished()));
      return ready();
    }
  }

  private boolean needsTending() {
    return disbanding
        || seats.values().stream().anyMatch(it -> !it.loaded || it.session.isFinished());
  }

  private List<Seat> ready() {
    return seats.values().stream().filter(it -> it.loaded && it.session.isReady()).toList();
  }

  private void step(LaneDriver lanes, List<Seat> ready) {
    if (ready.isEmpty()) {
      return;
    }
    long start = System.nanoTime();
    SortedMap<Integer, List<ArrayLiteral>> batches = new TreeMap<>();
    ready.forEach(seat -> batches.put(seat.lane, seat.session.takeBatch()));
    var outputs = lanes.step(batches);
    steppedAt = System.nanoTime();
    stepNanos = steppedAt - start;
    seats().forEach(seat -> seat.inLastStep = ready.contains(seat));
    for (Seat seat : ready) {
      seat.session.finishStep(outputs.getOrDefault(seat.lane, List.of()));
      seat.steppedAt = steppedAt;
    }
    pool.noteStep(ready.size(), Duration.ofNanos(stepNanos));
  }

  private List<Seat> seats() {
    synchronized (pool) {
      return new ArrayList<>(seats.values());
    }
  }
}
