package dev.millrace.engine;

import dev.millrace.runtime.step.ReplicaCheckpoint;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.HostMemory;
import dev.millrace.tensor.Literal;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.Set;

/** What the jobs that have ended still hold, and so which of them to forget. Not safe to share. */
final class EndedJobs {
  private static final long HEAP_BYTES_PER_REPLICA = 2048;
  private static final long HEAP_BYTES_PER_ARRAY = 128;
  private static final long HEAP_BYTES_PER_TIMING = 24;

  private final Limits limits;
  private final SequencedMap<Job, Size> oldestFirst = new LinkedHashMap<>();
  private long resultBytes;

  /** What a job keeps: its results and state wherever they lie, and what of it is on the heap. */
  record Size(long resultBytes, long heapBytes) {
    static Size of(JobStatus status, Collection<ReplicaCheckpoint> state) {
      Set<ArrayLiteral> arrays = Collections.newSetFromMap(new IdentityHashMap<>());
      state.forEach(it -> arrays.addAll(it.state().leaves()));
      for (Value value : status.result().map(Result::values).orElse(List.of())) {
        if (value instanceof Value.Host(Literal literal)) {
          arrays.addAll(literal.leaves());
        }
      }
      long timings = status.result().map(it -> it.executeMillis().size()).orElse(0);
      long results = 0;
      long heap =
          status.replicas().size() * (HEAP_BYTES_PER_REPLICA + HEAP_BYTES_PER_TIMING * timings);
      for (ArrayLiteral array : arrays) {
        long bytes = array.data().byteSize();
        results += bytes;
        heap += HEAP_BYTES_PER_ARRAY + (bytes <= HostMemory.LARGEST_ON_HEAP ? bytes : 0);
      }
      return new Size(results, heap);
    }
  }

  EndedJobs(Limits limits) {
    this.limits = limits;
  }

  /** Large results are never dropped to make room: new jobs wait until they have been deleted. */
  void checkRoomForResults() {
    if (resultBytes > limits.get(Limit.JOB_RESULTS_SIZE)) {
      throw Limit.JOB_RESULTS_SIZE.refusal(
          Fault.BUSY, "the results of ended jobs hold " + resultBytes + " bytes; delete some");
    }
  }

  /** Returns the oldest if there are now too many. */
  Optional<Job> add(Job job, Size size) {
    oldestFirst.put(job, size);
    resultBytes += size.resultBytes();
    return oldestFirst.size() > limits.get(Limit.ENDED_JOBS)
        ? Optional.of(oldestFirst.firstEntry().getKey())
        : Optional.empty();
  }

  void remove(Job job) {
    Size size = oldestFirst.remove(job);
    resultBytes -= size == null ? 0 : size.resultBytes();
  }

  /** Those that nobody has asked for in a long time, and the oldest while the heap is over. */
  List<Job> expired() {
    long retention = limits.time(Limit.JOB_RETENTION).toNanos();
    List<Job> expired = new ArrayList<>();
    Set<Executable> keptByJobs = new HashSet<>();
    long heapOfNewer = 0;
    for (Map.Entry<Job, Size> entry : oldestFirst.reversed().entrySet()) {
      Job job = entry.getKey();
      if (job.hasEnded()
          && (job.idleNanos() > retention || heapOfNewer > limits.get(Limit.ENDED_JOBS_SIZE))) {
        expired.add(job);
        continue;
      }
      heapOfNewer += entry.getValue().heapBytes() + job.feeds().outfeed().guaranteedBytes();
      heapOfNewer +=
          job.executable()
              .filter(it -> it.isRetired() && keptByJobs.add(it))
              .map(Executable::footprintBytes)
              .orElse(0L);
    }
    return expired;
  }
}
