package dev.millrace.engine.model;

import dev.millrace.status.VersionStatistics;
import dev.millrace.status.VersionStatistics.Tally;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Supplier;

/** Counts what one version of a model does, for as long as the version exists. */
public final class Usage {
  /** Hears of each event on the thread where it happens, so it must be quick. */
  public interface Observer {
    void ended(boolean succeeded, Duration time);

    void dequeued(Duration waited);

    void executed(int batchSize, Duration time);
  }

  private final List<Observer> observers = new CopyOnWriteArrayList<>();
  private final SortedMap<Integer, Tally> batches = new TreeMap<>();
  private Tally succeeded = Tally.NONE;
  private Tally failed = Tally.NONE;
  private Tally queue = Tally.NONE;
  private int active;
  private int queued;
  private Optional<Instant> lastRequest = Optional.empty();

  public void observe(Observer observer) {
    observers.add(observer);
  }

  /** Counts one request, which has failed if {@code work} throws. */
  public <T> T request(Supplier<T> work) {
    long start = System.nanoTime();
    boolean success = false;
    synchronized (this) {
      active++;
    }
    try {
      T result = work.get();
      success = true;
      return result;
    } finally {
      ended(success, Duration.ofNanos(System.nanoTime() - start), 1);
    }
  }

  /** Counts a request that failed before it came to {@link #request}, as for a wrong input. */
  public void refused() {
    ended(false, Duration.ZERO, 0);
  }

  public synchronized void enqueued() {
    queued++;
  }

  /** Follows each {@link #enqueued}, however the request leaves the queue. */
  public void dequeued(Duration waited) {
    synchronized (this) {
      queued--;
      queue = queue.plus(new Tally(1, waited));
    }
    observers.forEach(observer -> observer.dequeued(waited));
  }

  /** Counts an execution that answered so many requests. */
  public void executed(int batchSize, Duration time) {
    synchronized (this) {
      batches.merge(batchSize, new Tally(1, time), Tally::plus);
    }
    observers.forEach(observer -> observer.executed(batchSize, time));
  }

  public synchronized VersionStatistics statistics() {
    return new VersionStatistics(
        succeeded,
        failed,
        queue,
        Collections.unmodifiableSortedMap(new TreeMap<>(batches)),
        active,
        queued,
        lastRequest);
  }

  private void ended(boolean success, Duration time, int begun) {
    synchronized (this) {
      active -= begun;
      lastRequest = Optional.of(Instant.now());
      if (success) {
        succeeded = succeeded.plus(new Tally(1, time));
      } else {
        failed = failed.plus(new Tally(1, time));
      }
    }
    observers.forEach(observer -> observer.ended(success, time));
  }
}
