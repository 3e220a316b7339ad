package dev.millrace.engine;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.millrace.device.MemoryFullException;
import dev.millrace.device.Permit;
import dev.millrace.device.SharedDevice;
import dev.millrace.engine.JobStatus.State;
import dev.millrace.engine.job.DeviceSlots;
import dev.millrace.engine.job.JobFeeds;
import dev.millrace.engine.job.Session;
import dev.millrace.engine.job.SessionPool;
import dev.millrace.runtime.step.Boundaries;
import dev.millrace.runtime.step.ReplicaCheckpoint;
import dev.millrace.runtime.waiting.Cancellation;
import dev.millrace.runtime.waiting.Deadline;
import dev.millrace.status.Progress;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Takes a live job to its end. A job with a {@link JobLoop} may take many executions to get there,
 * each from the checkpoints of the one before. Between two of them it is <em>parked</em>, and has
 * no thread, no place on a device and no memory but its state.
 */
final class JobRunner {
  private static final Duration POLL = Duration.ofMillis(50);
  private static final int POLLS_UNTIL_STUCK = 3;
  private static final int POLLS_UNTIL_SLOW = 20;

  /** What all jobs of an engine share. */
  record Shared(
      Executions executions, DeviceSlots slots, Executor threads, ScheduledExecutorService timer) {}

  /** Hears of a job's end, in two steps. */
  interface Ending {
    /** The job still holds its arguments and its infeed. */
    void decided(JobStatus status);

    void released(JobStatus status);
  }

  private enum Phase {
    QUEUED,
    RUNNING,
    PARKED,
    SUSPENDED,
    ENDED
  }

  private final Shared shared;
  private final JobFeeds feeds;
  private final Optional<JobLoop> loop;
  private final List<SharedDevice> devices;
  private final Ending ending;
  private final Object asking = new Object();
  private final Optional<SessionPool> pool;
  private final Optional<Session> session;
  private Phase phase = Phase.QUEUED;
  private boolean sharing;
  private @Nullable Execution execution;
  private @Nullable MillraceException stopCause;
  private boolean suspending;
  private List<Progress> progress;
  private Permit parkedMemory = () -> {};
  private Permit alarm = () -> {};

  /**
   * @param first absent, the job goes on from its checkpoints
   */
  JobRunner(
      Shared shared,
      JobFeeds feeds,
      Optional<JobLoop> loop,
      List<SharedDevice> devices,
      Optional<Execution> first,
      Ending ending) {
    this.shared = shared;
    this.feeds = feeds;
    this.loop = loop;
    this.devices = devices;
    this.ending = ending;
    pool = loop.flatMap(JobLoop::pool);
    session = pool.map(_ -> loop.orElseThrow().session(this::leaveForPool));
    execution = first.orElse(null);
    progress =
        first.map(it -> it.replicas().progress()).orElseGet(() -> loop.orElseThrow().progress());
  }

  void start() {
    feeds.infeed().onChange(this::wake);
    synchronized (this) {
      if (execution == null && !isWanted() && loop.orElseThrow().mayPark() && parkUnlessFed()) {
        return;
      }
    }
    driveElsewhere();
  }

  Optional<JobLoop> loop() {
    return loop;
  }

  synchronized JobStatus status() {
    return new JobStatus(
        phase == Phase.QUEUED ? State.QUEUED : State.RUNNING,
        currentProgress(),
        Optional.empty(),
        Optional.empty());
  }

  private List<Progress> currentProgress() {
    if (sharing) {
      return List.of(session.orElseThrow().progress(progress.getFirst()));
    }
    return execution == null ? progress : execution.replicas().progress();
  }

  /** Ends the job, at its next boundary if that comes soon. It does not wait. */
  void stop(MillraceException cause) {
    synchronized (this) {
      if (stopCause != null || phase == Phase.SUSPENDED) {
        return;
      }
      stopCause = cause;
      notifyAll();
    }
    interrupt(cancellation -> cancellation.stop(cause));
    wake();
  }

  synchronized void stopAfter(Duration time, MillraceException cause) {
    Future<?> pending =
        shared.timer().schedule(() -> stop(cause), NANOSECONDS.convert(time), NANOSECONDS);
    alarm = () -> pending.cancel(false);
  }

  /** Called now and then. An execution sees for itself whether it is abandoned. */
  void tend() {
    boolean abandoned;
    boolean alone;
    synchronized (this) {
      abandoned =
          (phase == Phase.PARKED || sharing)
              && loop.orElseThrow().request().abandoned().getAsBoolean();
      alone = isExecuting();
    }
    if (abandoned) {
      stop(Execution.abandonment());
    } else if (alone) {
      pool.ifPresent(SessionPool::recruit);
    }
  }

  /** Makes the job rest at a boundary for good, so that it can be written down. */
  void suspend() {
    synchronized (this) {
      suspending = true;
      if (phase == Phase.PARKED) {
        phase = Phase.SUSPENDED;
      }
      notifyAll();
    }
    interrupt(Cancellation::rewind);
  }

  /** False if it has ended instead, or is still running. */
  synchronized boolean awaitSuspended(Deadline deadline) {
    deadline.awaitUninterruptibly(this, () -> phase == Phase.SUSPENDED || phase == Phase.ENDED);
    return phase == Phase.SUSPENDED;
  }

  /** Frees what a job still holds once it is suspended or has ended. */
  synchronized void release() {
    alarm.close();
    parkedMemory.close();
    parkedMemory = () -> {};
    feeds.infeed().release();
    loop.ifPresent(JobLoop::close);
  }

  /** Checkpoints that are as recent as can be had in time, by replica. */
  Map<Integer, ReplicaCheckpoint> checkpoints(Deadline deadline) {
    JobLoop steps = loop.orElseThrow();
    // One at a time, since each request ends the one before.
    synchronized (asking) {
      while (!deadline.remaining().isZero()) {
        Execution running;
        boolean shares;
        synchronized (this) {
          deadline.await(this, () -> isExecuting() || sharing || isAtRest());
          running = isExecuting() ? execution : null;
          shares = sharing;
        }
        if (shares && !pool.orElseThrow().save(session.orElseThrow(), deadline)) {
          Thread.onSpinWait();
          continue;
        }
        if (running == null) {
          break;
        }
        Optional<Map<Integer, ReplicaCheckpoint>> answer = ask(running, deadline);
        if (answer.isPresent()) {
          return answer.get();
        }
      }
      return steps.latest();
    }
  }

  /** Empty if this execution will not answer. */
  private Optional<Map<Integer, ReplicaCheckpoint>> ask(Execution running, Deadline deadline) {
    JobLoop steps = loop.orElseThrow();
    Boundaries boundaries = running.boundaries().orElseThrow();
    Boundaries.Request request = boundaries.ask();
    List<Progress> before = List.of();
    for (int polls = 1, stuck = 0; isCurrent(running) && !deadline.remaining().isZero(); polls++) {
      Optional<Map<Integer, ReplicaCheckpoint>> answer =
          boundaries.await(request, Deadline.after(POLL));
      if (answer.isPresent()) {
        return answer;
      }
      List<Progress> now = running.replicas().progress();
      boolean waits = boundaries.allOwing(request, i -> now.get(i).waitingOn().isPresent());
      stuck = waits && now.equals(before) ? stuck + 1 : 0;
      before = now;
      boolean isStuck = stuck >= POLLS_UNTIL_STUCK;
      if ((isStuck || polls >= POLLS_UNTIL_SLOW) && steps.hasSaved(boundaries.reached())) {
        return Optional.of(steps.latest());
      }
      if (isStuck) {
        // Some replica waits within a step. The next execution saves on its way back there.
        running.replicas().cancellation().rewind();
      }
    }
    return Optional.empty();
  }

  private synchronized boolean isCurrent(Execution running) {
    return running.equals(execution);
  }

  private boolean isExecuting() {
    return execution != null && phase == Phase.RUNNING;
  }

  private boolean isAtRest() {
    return phase != Phase.RUNNING || (execution == null && loop.orElseThrow().isSaved());
  }

  private void leaveForPool() {
    Execution running;
    synchronized (this) {
      running = isExecuting() ? execution : null;
    }
    Optional.ofNullable(running).flatMap(Execution::boundaries).ifPresent(Boundaries::leave);
  }

  private void interrupt(Consumer<Cancellation> atOnce) {
    session.ifPresent(Session::stayAlone);
    pool.ifPresent(SessionPool::wake);
    Execution running;
    boolean started;
    synchronized (this) {
      running = execution;
      started = phase == Phase.RUNNING;
    }
    if (running == null) {
      return;
    }
    Cancellation cancellation = running.replicas().cancellation();
    Optional<Boundaries> boundaries = running.boundaries().filter(_ -> started);
    if (boundaries.isEmpty() || shared.timer().isShutdown()) {
      atOnce.accept(cancellation);
      return;
    }
    boundaries.get().leave();
    long patience = boundaries.get().patience().toNanos();
    var _ = shared.timer().schedule(() -> atOnce.accept(cancellation), patience, NANOSECONDS);
  }

  private void wake() {
    pool.ifPresent(SessionPool::wake);
    synchronized (this) {
      if (phase != Phase.PARKED) {
        return;
      }
      phase = Phase.RUNNING;
      parkedMemory.close();
      parkedMemory = () -> {};
    }
    driveElsewhere();
  }

  private void driveElsewhere() {
    try {
      shared.threads().execute(this::drive);
    } catch (RejectedExecutionException | OutOfMemoryError e) {
      stop(new MillraceException(Fault.BUSY, "the job could not get a thread", e));
      drive();
    }
  }

  private void drive() {
    Optional<Result> result;
    try (Permit _ = pool.map(it -> it.enter(session.orElseThrow())).orElse(() -> {})) {
      do {
        result =
            (shareSteps() ? Optional.<Result>empty() : execute())
                .or(() -> loop.flatMap(JobLoop::resultIfFinished));
      } while (result.isEmpty() && goesOn());
      if (result.isEmpty()) {
        return;
      }
    } catch (RuntimeException | Error e) {
      fail(Cancellation.causeFor(e));
      return;
    }
    end(result, Optional.empty());
  }

  /** Takes steps together with other sessions, if there are some. */
  private boolean shareSteps() {
    if (pool.isEmpty() || !pool.get().wants(session.orElseThrow())) {
      return false;
    }
    JobLoop steps = loop.orElseThrow();
    synchronized (this) {
      if (execution != null || !steps.isSaved()) {
        return false;
      }
      session.orElseThrow().catchUp();
      sharing = true;
      phase = Phase.RUNNING;
      notifyAll();
    }
    try {
      return pool.get().ride(session.orElseThrow());
    } finally {
      steps.noteShared(session.orElseThrow());
      synchronized (this) {
        progress = currentProgress();
        sharing = false;
        notifyAll();
      }
    }
  }

  /** One execution. It has no result if it ends at a boundary or is rewound. */
  private Optional<Result> execute() {
    Execution opened = currentOrNext();
    if (opened == null) {
      return Optional.empty();
    }
    Cancellation cancellation = opened.replicas().cancellation();
    try (opened;
        var _ = shared.slots().acquire(devices, cancellation)) {
      synchronized (this) {
        phase = Phase.RUNNING;
        notifyAll();
      }
      if (pool.isPresent() && pool.get().wants(session.orElseThrow())) {
        leaveForPool();
      }
      return opened.runToEnd();
    } catch (MillraceException e) {
      if (!cancellation.isRewound()) {
        throw e;
      }
      return Optional.empty();
    } finally {
      loop.ifPresent(it -> it.noteRun(opened));
      synchronized (this) {
        progress = opened.replicas().progress();
        execution = null;
        notifyAll();
      }
    }
  }

  /** Waits for memory if it must. Null if the job is told to stop meanwhile. */
  private @Nullable Execution currentOrNext() {
    synchronized (this) {
      if (execution != null) {
        return execution;
      }
    }
    while (!isWanted()) {
      try {
        Execution next = loop.orElseThrow().open();
        synchronized (this) {
          execution = next;
          notifyAll();
          if (isWanted()) {
            next.replicas().cancellation().rewind();
          }
        }
        return next;
      } catch (MillraceException e) {
        if (e.fault() != Fault.BUSY) {
          throw e;
        }
        synchronized (this) {
          Deadline.after(POLL).await(this, this::isWanted);
        }
      }
    }
    return null;
  }

  private synchronized boolean isWanted() {
    return stopCause != null || suspending;
  }

  private synchronized boolean goesOn() {
    if (stopCause != null) {
      throw stopCause;
    }
    if (suspending) {
      phase = Phase.SUSPENDED;
      notifyAll();
      return false;
    }
    return !(loop.orElseThrow().mayPark() && parkUnlessFed());
  }

  private boolean parkUnlessFed() {
    JobLoop steps = loop.orElseThrow();
    if (!steps.isSaved() || feeds.infeed().hasNews()) {
      return false;
    }
    phase = Phase.PARKED;
    progress = steps.progress();
    feeds.infeed().returnStreams();
    try {
      long bytes = feeds.checkpoints().stateBytes() * devices.size();
      parkedMemory = devices.getFirst().memory().setAside(bytes);
    } catch (MemoryFullException _) {
      // The execution that has just ended held more, so another has taken its place.
    }
    notifyAll();
    return true;
  }

  private void fail(MillraceException cause) {
    Optional<Result> result = Optional.empty();
    try {
      loop.ifPresent(JobLoop::catchUp);
      result = loop.flatMap(it -> it.resultDespite(cause));
    } catch (RuntimeException | Error e) {
      cause.addSuppressed(e);
    }
    end(result, result.isPresent() ? Optional.empty() : Optional.of(cause));
  }

  private void end(Optional<Result> result, Optional<MillraceException> problem) {
    // Catching up may have given a value that the failure had swallowed.
    Map<Integer, Long> given = feeds.outfeed().since(Long.MAX_VALUE).steps();
    List<Progress> last = new ArrayList<>();
    for (Progress it : status().replicas()) {
      long outfeedSteps = given.getOrDefault(last.size(), 0L);
      last.add(new Progress(it.device(), it.infeedSteps(), outfeedSteps, Optional.empty()));
    }
    JobStatus status =
        problem
            .map(it -> JobStatus.failed(last, it))
            .orElseGet(() -> new JobStatus(State.SUCCEEDED, last, result, problem));
    try {
      loop.ifPresent(it -> it.noteEnd(result));
    } finally {
      ending.decided(status);
      release();
      shared.executions().count(result.isPresent());
      ending.released(status);
      synchronized (this) {
        phase = Phase.ENDED;
        notifyAll();
      }
    }
  }
}
