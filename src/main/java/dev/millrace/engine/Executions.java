package dev.millrace.engine;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.millrace.device.SharedDevice;
import dev.millrace.runtime.Assignment;
import dev.millrace.runtime.ModuleRunner;
import dev.millrace.runtime.ReplicaOptions;
import dev.millrace.runtime.ReplicaSet;
import dev.millrace.runtime.feed.FeedOptions;
import dev.millrace.runtime.waiting.Deadline;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.function.Predicate;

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

  Result run(ExecutionSpec request) {
    try (Execution execution = open(request, FeedOptions.NONE, Limit.RUN_TIME, _ -> false)) {
      return execution.complete();
    }
  }

  /** Checks a request and takes all the memory that it needs, or none. */
  Execution open(
      ExecutionSpec request,
      FeedOptions feeds,
      Limit timeLimit,
      Predicate<SharedDevice> isCrowded) {
    checkAccepting();
    if (request.repeat() > limits.get(Limit.REPEAT)) {
      throw Limit.REPEAT.refusal(
          Fault.INVALID_ARGUMENT, "repeat may be at most " + limits.get(Limit.REPEAT));
    }
    Executable executable = request.executable();
    request.infeed().ifPresent(source -> source.check(executable.signature()));
    List<Assignment> assignments =
        executables.makingRoom(() -> Replication.assign(request, platforms, isCrowded));
    if (request.keepOnDevice()) {
      buffers.checkRoomFor(
          (long) assignments.size() * executable.signature().result().leaves().size());
    }
    ReplicaOptions options =
        new ReplicaOptions(request.repeat(), request.seed(), request.profile(), feeds, threads);
    ModuleRunner runner = executable.runner(request.profile());
    ReplicaSet replicas =
        executables.makingRoom(
            () -> new ReplicaSet(runner, executable.signature(), assignments, options));
    Diagnosis diagnosis = new Diagnosis(executable, replicas, executables, platforms);
    Execution execution = new Execution(request, replicas, diagnosis, buffers, this);
    try {
      register(execution, request, timeLimit);
    } catch (RuntimeException e) {
      execution.close();
      throw e;
    }
    return execution;
  }

  synchronized void closed(Execution execution, boolean success, double millis) {
    if (open.remove(execution)) {
      succeeded += success ? 1 : 0;
      failed += success ? 0 : 1;
      deviceMillis += millis;
      notifyAll();
    }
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

  void drain(Duration grace, Duration timeToStop) {
    awaitNone(grace);
    MillraceException reason =
        new MillraceException(Fault.UNAVAILABLE, "stopped because Millrace is shutting down");
    snapshot().forEach(execution -> execution.stop(reason));
    awaitNone(timeToStop);
  }

  private synchronized void register(Execution execution, ExecutionSpec request, Limit timeLimit) {
    checkAccepting();
    Duration most = limits.time(timeLimit);
    Duration time = request.timeout().filter(asked -> asked.compareTo(most) <= 0).orElse(most);
    String bound = time.equals(most) ? timeLimit.property() : "its timeout";
    Runnable expire =
        () ->
            execution.stop(
                new MillraceException(
                    Fault.TIMEOUT,
                    "the program was stopped after %d ms (%s)".formatted(time.toMillis(), bound)));
    Future<?> alarm = timer.schedule(expire, NANOSECONDS.convert(time), NANOSECONDS);
    execution.setAlarm(alarm);
    open.add(execution);
  }

  private synchronized void checkAccepting() {
    if (draining) {
      throw new MillraceException(Fault.UNAVAILABLE, "Millrace is shutting down");
    }
  }

  private synchronized List<Execution> snapshot() {
    return List.copyOf(open);
  }

  private synchronized void awaitNone(Duration time) {
    draining = true;
    Deadline.after(time).awaitUninterruptibly(this, open::isEmpty);
  }
}
