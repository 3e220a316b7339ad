package dev.millrace.runtime.step;

import dev.millrace.device.DeviceValue;
import dev.millrace.runtime.feed.Infeed;
import dev.millrace.status.Progress;
import dev.millrace.tensor.ArrayShape;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;

/** The latest checkpoint of each replica of a job. Its infeed keeps what has come after them. */
public final class Checkpoints {
  private static final Duration MIN_INTERVAL = Duration.ofMillis(500);
  private static final long MIN_KEPT_BYTES = 16 << 20;

  // The time between checkpoints over the time that one takes.
  private static final int COST_RATIO = 50;

  private final Infeed infeed;
  private final SortedMap<Integer, ReplicaCheckpoint> latest = new TreeMap<>();
  private volatile long costNanos;
  private volatile long stateBytes;
  private long version;

  /**
   * All that a job needs to go on. Whoever takes one closes the values.
   *
   * @param infeed for each replica, what it has not taken at its checkpoint
   */
  public record Snapshot(
      SortedMap<Integer, ReplicaCheckpoint> checkpoints, List<Infeed.Rest> infeed)
      implements AutoCloseable {
    @Override
    public void close() {
      infeed.forEach(rest -> rest.values().forEach(DeviceValue::close));
    }
  }

  public Checkpoints(Infeed infeed) {
    this.infeed = infeed;
  }

  /** By replica. There are none until all have reached the loop. */
  public synchronized SortedMap<Integer, ReplicaCheckpoint> latest() {
    return new TreeMap<>(latest);
  }

  /** How far the replicas on some devices had come at their checkpoints. */
  public synchronized List<Progress> progress(List<String> devices, Optional<String> waitingOn) {
    List<Progress> all = new ArrayList<>();
    for (String device : devices) {
      ReplicaCheckpoint at = latest.get(all.size());
      all.add(
          at == null
              ? new Progress(device, 0, 0, waitingOn)
              : new Progress(device, at.infeedSteps(), at.outfeedSteps(), waitingOn));
    }
    return all;
  }

  public synchronized Snapshot snapshot() {
    return new Snapshot(latest(), infeed.rests());
  }

  /** Takes checkpoints that belong together, and lets go of the infeed before them. */
  public synchronized void commit(Map<Integer, ReplicaCheckpoint> byReplica) {
    latest.putAll(byReplica);
    byReplica.forEach(
        (replica, it) -> {
          infeed.forgetBefore(replica, it.infeedSteps());
          stateBytes = it.state().shape().leaves().stream().mapToLong(ArrayShape::byteSize).sum();
        });
    version++;
  }

  /** The same, unless there are some already. */
  public synchronized void commitFirst(Map<Integer, ReplicaCheckpoint> byReplica) {
    if (latest.isEmpty()) {
      commit(byReplica);
    }
  }

  /** Changes with each commit. */
  public synchronized long version() {
    return version;
  }

  /** Of one replica. */
  public long stateBytes() {
    return stateBytes;
  }

  /** How long the last one took to make. */
  public Duration cost() {
    return Duration.ofNanos(costNanos);
  }

  public boolean keepsTooMuch(long keptBytes) {
    return keptBytes > Math.max(MIN_KEPT_BYTES, stateBytes);
  }

  void noteCost(long nanos) {
    costNanos = nanos;
  }

  /** Whether going back to the last checkpoint would take too long, or keeps too much infeed. */
  boolean isDue(long ageNanos, long keptBytes, long memoryBytes) {
    return ageNanos > Math.max(MIN_INTERVAL.toNanos(), COST_RATIO * costNanos)
        || keepsTooMuch(keptBytes)
        || keptBytes > memoryBytes / 256;
  }
}
