package dev.millrace.engine;

import static java.util.Objects.requireNonNull;

import dev.millrace.compiler.step.StepLoop;
import dev.millrace.device.SharedDevice;
import dev.millrace.engine.job.JobFeeds;
import dev.millrace.engine.job.Session;
import dev.millrace.engine.job.SessionPool;
import dev.millrace.runtime.collective.Waits;
import dev.millrace.runtime.step.Boundaries;
import dev.millrace.runtime.step.LoopTerms;
import dev.millrace.runtime.step.ReplicaCheckpoint;
import dev.millrace.status.Progress;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.TupleLiteral;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The loop of one job: where it stands, and how to make an execution that goes on from there. */
final class JobLoop implements AutoCloseable {
  private final Executions executions;
  private final JobFeeds feeds;
  private final ExecutionSpec request;
  private final List<SharedDevice> devices;
  private final Optional<FeedLoop> feedLoop;
  private final LoopTerms terms;
  private final Optional<JobWeights> weights;
  private List<List<Value>> arguments;
  private List<Long> reached;
  private double millis;
  private List<Finding> callbacks = List.of();

  /**
   * @param request has no symbolic sizes and no arguments
   * @param arguments of each replica, which this closes. Those of a feed loop lack its state once
   *     it has checkpoints
   */
  JobLoop(
      Executions executions,
      JobFeeds feeds,
      ExecutionSpec request,
      List<SharedDevice> devices,
      List<List<Value>> arguments,
      Optional<JobWeights> weights) {
    this.weights = weights;
    this.executions = executions;
    this.feeds = feeds;
    this.request = request;
    this.devices = devices;
    this.arguments = arguments;
    feedLoop = request.executable().options().feedLoop();
    terms = terms(request);
    reached = savedSteps();
  }

  /** Why such a job has no state; empty if it has. */
  static Optional<String> obstacle(ExecutionSpec request) {
    if (request.repeat() > 1) {
      return Optional.of("repeat runs its loop more than once");
    }
    StepLoop.Search search = request.executable().stepLoop();
    return search.found().isPresent() ? Optional.empty() : Optional.of(search.obstacle());
  }

  /** For the first execution of a job. */
  static Optional<Boundaries> firstBoundaries(ExecutionSpec request, JobFeeds feeds, int replicas) {
    if (obstacle(request).isPresent()) {
      return Optional.empty();
    }
    feeds.infeed().keepTaken();
    List<Long> goals = Collections.nCopies(replicas, 0L);
    return Optional.of(new Boundaries(terms(request), feeds.checkpoints(), feeds.infeed(), goals));
  }

  ExecutionSpec request() {
    return request;
  }

  List<SharedDevice> devices() {
    return devices;
  }

  Optional<JobWeights> weights() {
    return weights;
  }

  Optional<SessionPool> pool() {
    return weights.flatMap(it -> it.pool(request, devices, executions));
  }

  Session session(Runnable onYield) {
    return new Session(feeds, request.executable().signature(), terms.lastStep(), onYield);
  }

  /** Called when a session has left its pool. */
  synchronized void noteShared(Session session) {
    reached = List.of(Math.max(session.step(), savedSteps().getFirst()));
  }

  boolean mayPark() {
    return terms.leavesWhenIdle();
  }

  /** Whether its checkpoints are at the last boundaries that an execution has reached. */
  synchronized boolean isSaved() {
    return hasSaved(reached);
  }

  boolean hasSaved(List<Long> steps) {
    return savedSteps().equals(steps)
        && (feedLoop.isPresent() || !feeds.checkpoints().latest().isEmpty());
  }

  /** By replica. Empty if the program has not got as far as its loop. */
  synchronized Map<Integer, ReplicaCheckpoint> latest() {
    SortedMap<Integer, ReplicaCheckpoint> latest = feeds.checkpoints().latest();
    if (!latest.isEmpty() || feedLoop.isEmpty() || arguments.isEmpty()) {
      return latest;
    }
    Map<Integer, ReplicaCheckpoint> initial = new HashMap<>();
    for (List<Value> given : arguments) {
      Value state = new Value.Tuple(given.subList(0, feedLoop.get().state()));
      initial.put(initial.size(), ReplicaCheckpoint.initial(state.literal()));
    }
    return initial;
  }

  /** Of each replica, on the host, as a restored job takes them. */
  synchronized List<List<Literal>> arguments() {
    if (feedLoop.isPresent()) {
      feeds.checkpoints().commitFirst(latest());
    }
    return arguments.stream()
        .map(
            given ->
                withoutState(given).stream()
                    .filter(it -> !(it instanceof Weight))
                    .map(Value::literal)
                    .toList())
        .toList();
  }

  /** As it stands at its checkpoints, waiting for infeed. */
  List<Progress> progress() {
    return feeds.checkpoints().progress(deviceIds(), terms.leadingInfeed().map(Waits::describe));
  }

  /** An execution that goes on from the checkpoints. */
  Execution open() {
    SortedMap<Integer, ReplicaCheckpoint> latest = feeds.checkpoints().latest();
    List<List<Value>> lists = new ArrayList<>();
    List<Long> goals;
    synchronized (this) {
      goals = reached;
      arguments.forEach(given -> lists.add(resumed(given, latest.get(lists.size()))));
    }
    Executable executable =
        feedLoop.isPresent() || latest.isEmpty()
            ? request.executable()
            : request.executable().resuming(executions.executables());
    return executions.reopen(
        request.with(executable, lists, deviceIds()),
        feeds.options(),
        Optional.of(new Boundaries(terms, feeds.checkpoints(), feeds.infeed(), goals)));
  }

  /** Called after each execution, however it has ended. */
  synchronized void noteRun(Execution ended) {
    reached = ended.boundaries().orElseThrow().reached();
    millis += ended.deviceMillis();
    callbacks = callbacks.isEmpty() ? ended.callbacks() : callbacks;
    if (feedLoop.isPresent()) {
      feeds.checkpoints().commitFirst(latest());
      List<List<Value>> rest = arguments.stream().map(this::withoutState).toList();
      for (int i = 0; i < rest.size(); i++) {
        close(arguments.get(i).subList(0, arguments.get(i).size() - rest.get(i).size()));
      }
      arguments = rest;
    }
  }

  /** Runs the steps since the checkpoints again, for a job that was stopped within a step. */
  void catchUp() {
    if (isSaved() || feeds.checkpoints().latest().isEmpty()) {
      return;
    }
    try (Execution again = open()) {
      again.boundaries().orElseThrow().leaveAtGoals();
      var _ = again.runToEnd();
    }
  }

  /** That of a feed loop whose execution has left it at its last step. */
  Optional<Result> resultIfFinished() {
    boolean finished = savedSteps().stream().allMatch(step -> step >= terms.lastStep());
    return finished ? Optional.of(stateAsResult()) : Optional.empty();
  }

  /** An endless feed loop has done its work when its infeed ends. */
  Optional<Result> resultDespite(MillraceException cause) {
    boolean endless = feedLoop.filter(it -> it.steps() == Invocation.ENDLESS).isPresent();
    return endless && cause.fault() == Fault.INFEED_EXHAUSTED && isSaved()
        ? Optional.of(stateAsResult())
        : Optional.empty();
  }

  /** A feed loop that has run to its own end has passed no boundary there. */
  synchronized void noteEnd(Optional<Result> result) {
    feeds.checkpoints().commitFirst(latest());
    long steps = terms.lastStep();
    if (result.isPresent() && steps < Long.MAX_VALUE && !hasSaved(nCopies(steps))) {
      Map<Integer, ReplicaCheckpoint> last = new HashMap<>();
      for (Literal state : result.get().literals()) {
        last.put(last.size(), new ReplicaCheckpoint(steps, state, 0, 0, Optional.empty()));
      }
      feeds.checkpoints().commit(last);
    }
  }

  @Override
  public synchronized void close() {
    if (!arguments.isEmpty()) {
      arguments.forEach(JobLoop::close);
      weights.ifPresent(JobWeights::close);
      arguments = List.of();
    }
  }

  private static LoopTerms terms(ExecutionSpec request) {
    StepLoop loop = request.executable().stepLoop().found().orElseThrow();
    Optional<FeedLoop> feedLoop = request.executable().options().feedLoop();
    return new LoopTerms(
        loop.couplesReplicas(),
        loop.leadingInfeed(),
        feedLoop.map(FeedLoop::steps).filter(it -> it != Invocation.ENDLESS).orElse(Long.MAX_VALUE),
        feedLoop.isPresent()
            && loop.leadingInfeed().isPresent()
            && request.infeed().isEmpty()
            && !request.profile());
  }

  private List<String> deviceIds() {
    return devices.stream().map(SharedDevice::id).toList();
  }

  private List<Long> nCopies(long step) {
    return Collections.nCopies(devices.size(), step);
  }

  private List<Long> savedSteps() {
    SortedMap<Integer, ReplicaCheckpoint> latest = feeds.checkpoints().latest();
    return latest.isEmpty()
        ? nCopies(0)
        : latest.values().stream().map(ReplicaCheckpoint::step).toList();
  }

  private List<Value> withoutState(List<Value> given) {
    int state = feedLoop.map(FeedLoop::state).orElse(0);
    int others = request.executable().signature().parameters().size() - state;
    return List.copyOf(given.subList(given.size() - others, given.size()));
  }

  private List<Value> resumed(List<Value> given, @Nullable ReplicaCheckpoint from) {
    if (from == null) {
      return given;
    }
    List<Value> all = new ArrayList<>();
    if (feedLoop.isPresent()) {
      ((TupleLiteral) from.state()).elements().forEach(it -> all.add(Value.of(it)));
      all.addAll(withoutState(given));
    } else {
      all.addAll(given);
      all.add(Value.of(from.state()));
    }
    return all;
  }

  private synchronized Result stateAsResult() {
    Map<Integer, ReplicaCheckpoint> latest = latest();
    List<Value> values =
        IntStream.range(0, devices.size())
            .mapToObj(
                i -> {
                  Literal state = requireNonNull(latest.get(i)).state();
                  return request.keepOnDevice()
                      ? executions
                          .buffers()
                          .uploadArrays(state, devices.get(i).id(), request.owner())
                      : Value.of(state);
                })
            .toList();
    return new Result(values, List.of(millis), List.of(), callbacks, Optional.empty());
  }

  private static void close(List<Value> values) {
    for (Value value : values) {
      if (value instanceof Buffer buffer) {
        buffer.close();
      }
    }
  }
}
