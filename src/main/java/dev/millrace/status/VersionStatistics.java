package dev.millrace.status;

import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.SortedMap;

/**
 * What one version of a model has done in this process.
 *
 * @param succeeded the requests that got a result, and their time from start to end
 * @param failed the other requests, refused ones included
 * @param queue the requests that have left the batcher's queue, and how long they were in it
 * @param batches the executions that succeeded and their time, by how many requests each served
 * @param active the requests in progress now, those in the queue included
 * @param queued the requests in the queue now
 */
public record VersionStatistics(
    Tally succeeded,
    Tally failed,
    Tally queue,
    SortedMap<Integer, Tally> batches,
    int active,
    int queued,
    Optional<Instant> lastRequest) {

  /** How often something happened, and how long it took in all. */
  public record Tally(long count, Duration time) {
    public static final Tally NONE = new Tally(0, Duration.ZERO);

    public Tally plus(Tally other) {
      return new Tally(count + other.count, time.plus(other.time));
    }
  }

  public long requests() {
    return succeeded.count() + failed.count();
  }

  public long executions() {
    return batches.values().stream().mapToLong(Tally::count).sum();
  }
}
