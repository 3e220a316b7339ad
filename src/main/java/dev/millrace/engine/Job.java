package dev.millrace.engine;

import dev.millrace.device.SharedDevice;
import dev.millrace.engine.JobStatus.State;
import dev.millrace.runtime.feed.Infeed;
import dev.millrace.runtime.feed.OutfeedLog;
import dev.millrace.runtime.waiting.Deadline;
import dev.millrace.status.FeedReceipt;
import dev.millrace.status.OutfeedPage;
import dev.millrace.status.Progress;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** An execution that runs by itself, and is fed and read while it does. Any thread may use it. */
public final class Job {
  private static final Logger log = LoggerFactory.getLogger(Job.class);
  private static final Duration TIME_TO_CANCEL = Duration.ofSeconds(5);

  private final String id;
  private final String owner;
  private final Executable executable;
  private final Infeed infeed;
  private final OutfeedLog outfeed;
  private volatile long lastUsed = System.nanoTime();

  // Dropped at the end, with the arguments that it holds.
  private @Nullable Execution execution;
  private JobStatus status;

  Job(String id, ExecutionSpec request, Execution execution, OutfeedLog outfeed) {
    this.id = id;
    this.owner = request.owner();
    this.executable = request.executable();
    this.infeed = execution.replicas().infeed();
    this.outfeed = outfeed;
    this.execution = execution;
    status = live(State.QUEUED, execution);
  }

  /** Cannot be guessed. */
  public String id() {
    return id;
  }

  public String owner() {
    return owner;
  }

  public Executable executable() {
    return executable;
  }

  public synchronized JobStatus status() {
    return execution == null ? status : live(status.state(), execution);
  }

  /** The status once the job has ended, or when {@code wait} has passed. */
  public synchronized JobStatus await(Duration wait) {
    touch();
    Deadline.after(wait).await(this, this::hasEnded);
    return status();
  }

  /** Waits for the end, and returns the result or throws the problem. */
  public Result join() {
    JobStatus ended = await(Deadline.FOREVER);
    return ended.result().orElseThrow(ended.problem()::orElseThrow);
  }

  /** Gives every replica a value, waiting for as long as a queue is full. */
  public void feed(Literal value) {
    feed(List.of(Value.of(value)), OptionalInt.empty(), OptionalLong.empty(), Deadline.FOREVER)
        .refusal()
        .ifPresent(
            refusal -> {
              throw refusal;
            });
  }

  /**
   * Puts values on the devices, in order, until all are there or one finds no room in time. Each
   * value reaches all the replicas that it is for, or none.
   *
   * @param replica absent, every replica
   * @param step that of the first value, from 0; a step that was accepted before is passed over
   */
  public FeedReceipt feed(
      List<? extends Value> values, OptionalInt replica, OptionalLong step, Duration wait) {
    return infeed.offer(RuntimeInputs.of(values), replica, step, Deadline.after(wait));
  }

  /** Says that no more values will come. A program that then needs one fails. */
  public void closeInfeed() {
    infeed.close();
  }

  /**
   * Reads outfeed, waiting up to {@code wait} for some.
   *
   * @param from acknowledges what lies before it, and nothing in the page. Absent, the poll gets
   *     the values that no such poll has got, and they stay readable by index until their room is
   *     needed
   */
  public OutfeedPage poll(OptionalLong from, int limit, Duration wait) {
    if (from.isEmpty()) {
      OutfeedPage page = claim(limit, wait);
      delivered(page);
      return page;
    }
    touch();
    return outfeed.read(from.getAsLong(), limit, Deadline.after(wait));
  }

  /**
   * Reads outfeed for a client that does not acknowledge it. What lies before the page stays
   * readable until its room is needed, so the client can resume after a break.
   */
  public OutfeedPage follow(long from, int limit, Duration wait) {
    touch();
    return outfeed.follow(from, limit, Deadline.after(wait));
  }

  /**
   * A poll with no index, for one who passes the page on and may fail to. It ends in {@link
   * #delivered} or {@link #giveBack}; until then, for at most 10 seconds, other such polls wait.
   */
  public OutfeedPage claim(int limit, Duration wait) {
    touch();
    return outfeed.claim(limit, Deadline.after(wait));
  }

  /** Says that a page has reached its reader, so that a poll with no index goes on after it. */
  public void delivered(OutfeedPage page) {
    outfeed.delivered(page.next());
  }

  /** Leaves a claimed page to the next poll with no index, unless it was delivered. */
  public void giveBack(OutfeedPage page) {
    outfeed.giveBack(page.next());
  }

  /** The index at which a poll with none would start. */
  public long undelivered() {
    return outfeed.undelivered();
  }

  /** Stops a live job and waits briefly for it to end. It stays readable. */
  public JobStatus cancel() {
    Execution live;
    synchronized (this) {
      live = execution;
    }
    if (live != null) {
      live.stop(new MillraceException(Fault.CANCELLED, "the job was cancelled"));
    }
    return await(TIME_TO_CANCEL);
  }

  /** Runs it to its end, on the calling thread. */
  void execute(Execution opened, DeviceSlots slots, Runnable beforeEnd) {
    Optional<Result> result = Optional.empty();
    Optional<MillraceException> problem = Optional.empty();
    List<SharedDevice> devices = opened.replicas().devices();
    try (opened;
        var _ = slots.acquire(devices, opened.replicas().cancellation())) {
      start(opened);
      result = Optional.of(opened.complete());
    } catch (MillraceException e) {
      problem = Optional.of(e);
    } catch (RuntimeException | Error e) {
      log.atError().addKeyValue("job", id).setCause(e).log("Job {} met a bug", id);
      problem = Optional.of(new MillraceException(Fault.DEVICE_FAILED, e.toString(), e));
    }
    beforeEnd.run();
    end(opened.replicas().progress(), problem.isEmpty() ? result : Optional.empty(), problem);
  }

  synchronized boolean hasEnded() {
    return status.state().hasEnded();
  }

  int queuedInfeed() {
    return infeed.queued();
  }

  long idleNanos() {
    return System.nanoTime() - lastUsed;
  }

  void touch() {
    lastUsed = System.nanoTime();
  }

  long guaranteedOutfeedBytes() {
    return outfeed.guaranteedBytes();
  }

  void releaseSentOutfeed() {
    outfeed.releasePassed();
  }

  void discardOutfeed() {
    outfeed.discard();
  }

  private synchronized void start(Execution opened) {
    status = live(State.RUNNING, opened);
    log.atDebug().addKeyValue("job", id).log("Job {} runs on {}", id, opened.replicas().devices());
  }

  private synchronized void end(
      List<Progress> replicas, Optional<Result> result, Optional<MillraceException> problem) {
    State state =
        problem
            .map(it -> it.fault() == Fault.CANCELLED ? State.CANCELLED : State.FAILED)
            .orElse(State.SUCCEEDED);
    status = new JobStatus(state, replicas, result, problem);
    execution = null;
    outfeed.end();
    touch();
    notifyAll();
    String why = problem.map(it -> " (" + it.fault().code() + ")").orElse("");
    log.atInfo().addKeyValue("job", id).log("Job {} ended: {}{}", id, state, why);
  }

  private static JobStatus live(State state, Execution execution) {
    return new JobStatus(
        state, execution.replicas().progress(), Optional.empty(), Optional.empty());
  }
}
