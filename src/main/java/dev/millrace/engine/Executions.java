package dev.millrace.engine;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.millrace.device.SharedDevice;
import dev.millrace.runtime.Assignment;
import dev.millrace.runtime.ModuleRunner;
import dev.millrace.runtime.ReplicaOptions;
import dev.millrace.runtime.ReplicaSet;
import dev.millrace.runtime.feed.FeedOptions;
import dev.millrace.runtime.step.Boundaries;
import dev.millrace.runtime.waiting.Deadline;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.function.IntFunction;
import java.util.function.ToIntFunction;

/**
 * Opens executions, and knows those that are open so that they can be counted, drained and stopped.
 */
final class Executions {
  private final Platforms platforms;
  private final Executables executables;
  private final Buffers buffers;
  private final Limits limits;
  private final Executor threads;
  private final ScheduledExecutorService timer;
  private final Set<Execution> open = new HashSet<>();
  private boolean draining;
  private long succeeded;
  private long failed;
  private double deviceMillis;

  Executions(
      Platforms platforms,
      Executables executables,
      Buffers buffers,
      Limits limits,
      Executor threads,
      ScheduledExecutorService timer) {
    this.platforms = platforms;
    this.executables = executables;
    this.buffers = buffers;
    this.limits = limits;
    this.threads = threads;
    this.timer = timer;
  }

  Platforms platforms() {
    return platforms;
  }

  Executables executables() {
    return executables;
  }

  Buffers buffers() {
    return buffers;
  }

  Limits limits() {
    return limits;
  }

  Executor threads() {
    return threads;
  }

  Result run(ExecutionSpec request) {
    FeedOptions feeds = FeedOptions.none();
    try (Execution execution = open(request, feeds, _ -> Optional.empty(), _ -> 0)) {
      Duration time = timeAllowed(request, Limit.RUN_TIME);
      Runnable expire = () -> execution.stop(timeout(time, Limit.RUN_TIME));
      Future<?> alarm = timer.schedule(expire, NANOSECONDS.convert(time), NANOSECONDS);
      Optional<Result> result = Optional.empty();
      try {
        result = execution.runToEnd();
        return result.orElseThrow();
      } finally {
        alarm.cancel(false);
        count(result.isPresent());
      }
    }
  }

  /**
   * Checks a request and takes all the memory that it needs, or none.
   *
   * @param boundaries given the number of replicas
   * @param load by which devices are chosen, the least first
   */
  Execution open(
      ExecutionSpec request,
      FeedOptions feeds,
      IntFunction<Optional<Boundaries>> boundaries,
      ToIntFunction<SharedDevice> load) {
    checkAccepting();
    Execution execution = place(request, feeds, boundaries, load);
    try {
      checkAccepting();
    } catch (MillraceException e) {
      execution.close();
      throw e;
    }
    return execution;
  }

  /** The next run of a job, which a shutdown's grace allows. */
  Execution reopen(ExecutionSpec request, FeedOptions feeds, Optional<Boundaries> boundaries) {
    return place(request, feeds, _ -> boundaries, _ -> 0);
  }

  Duration timeAllowed(ExecutionSpec request, Limit limit) {
    Duration most = limits.time(limit);
    return request.timeout().filter(asked -> asked.compareTo(most) <= 0).orElse(most);
  }

  MillraceException timeout(Duration allowed, Limit limit) {
    String bound = allowed.equals(limits.time(limit)) ? limit.property() : "its timeout";
    return new MillraceException(
        Fault.TIMEOUT,
        "the program was stopped after %d ms (%s)".formatted(allowed.toMillis(), bound));
  }

  private Execution place(
      ExecutionSpec request,
      FeedOptions feeds,
      IntFunction<Optional<Boundaries>> boundariesOf,
      ToIntFunction<SharedDevice> load) {
    if (request.repeat() > limits.get(Limit.REPEAT)) {
      throw Limit.REPEAT.refusal(
          Fault.INVALID_ARGUMENT, "repeat may be at most " + limits.get(Limit.REPEAT));
    }
    Executable executable = request.executable();
    request.infeed().ifPresent(source -> source.check(executable.signature()));
    Optional<WeightBinding> weights = WeightBinding.of(executable, request.arguments());
    ModuleRunner runner =
        weights
            .map(it -> executables.runners(executable, it).on(it.set(), request.profile()))
            .orElseGet(() -> executable.runner(request.profile()));
    List<Assignment> assignments =
        executables.makingRoom(
            () -> Replication.assign(request, weights, runner.peakBytes(), platforms, load));
    if (request.keepOnDevice()) {
      buffers.checkRoomFor(
          (long) assignments.size() * executable.signature().result().leaves().size());
    }
    Optional<Boundaries> boundaries = boundariesOf.apply(assignments.size());
    ReplicaOptions options =
        new ReplicaOptions(
            request.repeat(), request.seed(), request.profile(), feeds, boundaries, threads);
    ReplicaSet replicas =
        executables.makingRoom(
            () -> new ReplicaSet(runner, executable.signature(), assignments, options));
    Diagnosis diagnosis = new Diagnosis(executable, replicas, executables, platforms);
    Execution execution = new Execution(request, replicas, boundaries, diagnosis, buffers, this);
    synchronized (this) {
      open.add(execution);
    }
    return execution;
  }

  synchronized void closed(Execution execution) {
    if (open.remove(execution)) {
      deviceMillis += execution.deviceMillis();
      notifyAll();
    }
  }

  /** Once for each run and each job. */
  synchronized void count(boolean success) {
    succeeded += success ? 1 : 0;
    failed += success ? 0 : 1;
  }

  synchronized Counters.Executions counts() {
    return new Counters.Executions(
        succeeded, failed, Duration.ofNanos((long) (deviceMillis * 1e6)), open.size());
  }

  /** Stops those whose caller or device is gone, which they would not notice themselves. */
  void stopOrphans() {
    for (Execution execution : snapshot()) {
      execution.stopIfAbandoned();
      execution.replicas().devices().forEach(device -> device.failure().ifPresent(execution::stop));
    }
  }

  synchronized void refuseNew() {
    draining = true;
  }

  void stopAll(MillraceException cause) {
    snapshot().forEach(execution -> execution.stop(cause));
  }

  synchronized void awaitNone(Deadline deadline) {
    deadline.awaitUninterruptibly(this, open::isEmpty);
  }

  private synchronized void checkAccepting() {
    if (draining) {
      throw new MillraceException(Fault.UNAVAILABLE, "Millrace is shutting down");
    }
  }

  private synchronized List<Execution> snapshot() {
    return List.copyOf(open);
  }
}
