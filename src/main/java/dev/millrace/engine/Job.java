package dev.millrace.engine;

import static java.util.Objects.requireNonNull;

import dev.millrace.engine.job.JobFeeds;
import dev.millrace.engine.job.JobJournal;
import dev.millrace.engine.store.JobRecord;
import dev.millrace.runtime.step.ReplicaCheckpoint;
import dev.millrace.runtime.waiting.Deadline;
import dev.millrace.status.FeedReceipt;
import dev.millrace.status.LoopState;
import dev.millrace.status.OutfeedPage;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.Refusals;
import dev.millrace.tensor.format.ShapeText;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** An execution that runs by itself, and is fed and read while it does. Any thread may use it. */
public final class Job {
  private static final Logger log = LoggerFactory.getLogger(Job.class);
  private static final Duration TIME_TO_CANCEL = Duration.ofSeconds(5);
  private static final Duration TIME_TO_SAVE = Duration.ofSeconds(30);

  private final JobRecord.Submitted submitted;
  private final Optional<Executable> executable;
  private final List<Shape> infeedShapes;
  private final JobFeeds feeds;
  private final Optional<JobJournal> journal;
  private volatile long lastUsed = System.nanoTime();

  // Dropped at the end, with the arguments that it holds.
  private volatile @Nullable JobRunner runner;
  private @Nullable JobStatus ending;
  private @Nullable MillraceException suspension;

  /** It is of no use until it is {@linkplain #runWith run} or {@linkplain #end ended}. */
  Job(
      JobRecord.Submitted submitted,
      Optional<Executable> executable,
      JobFeeds feeds,
      Optional<JobJournal> journal) {
    this.submitted = submitted;
    this.executable = executable;
    this.feeds = feeds;
    this.journal = journal;
    infeedShapes = submitted.infeeds().stream().map(ShapeText::parse).toList();
  }

  /** Cannot be guessed. */
  public String id() {
    return submitted.id();
  }

  public String owner() {
    return submitted.owner();
  }

  /** Absent if the job ended in an earlier process. */
  public Optional<Executable> executable() {
    return executable;
  }

  public String executableId() {
    return executable.map(Executable::id).orElse(submitted.executable());
  }

  public String platform() {
    return executable.map(Executable::platform).orElse(submitted.platform());
  }

  /** The different shapes that its infeed takes. */
  public List<Shape> infeedShapes() {
    return infeedShapes;
  }

  public boolean isDurable() {
    return submitted.durable();
  }

  /** As {@link Invocation#labels} gave them. */
  public Map<String, String> labels() {
    return submitted.labels();
  }

  public JobStatus status() {
    JobRunner live;
    synchronized (this) {
      if (ending != null) {
        return ending;
      }
      live = runner;
    }
    return requireNonNull(live).status();
  }

  /** The status once the job has ended, or when {@code wait} has passed. */
  public JobStatus await(Duration wait) {
    touch();
    synchronized (this) {
      Deadline.after(wait).await(this, () -> ending != null || suspension != null);
      if (suspension != null) {
        throw suspension;
      }
    }
    return status();
  }

  /** Waits for the end, and returns the result or throws the problem. */
  public Result join() {
    JobStatus ended = await(Deadline.FOREVER);
    return ended.result().orElseThrow(ended.problem()::orElseThrow);
  }

  /**
   * The state of the job's loop, for each replica: at the next boundary between two steps if that
   * comes soon, or else at the last. It can be had while the job runs or waits, and after any end.
   * All are at the same step, unless replicas that never meet have been fed unevenly.
   */
  public List<LoopState> state() {
    touch();
    if (!submitted.obstacle().isEmpty()) {
      throw new MillraceException(
          Fault.UNSUPPORTED, "this job has no state between steps: " + submitted.obstacle());
    }
    JobRunner live = runner;
    Map<Integer, ReplicaCheckpoint> saved =
        live == null
            ? feeds.checkpoints().latest()
            : live.checkpoints(Deadline.after(TIME_TO_SAVE));
    if (saved.isEmpty()) {
      throw new MillraceException(
          Fault.WRONG_STATE,
          hasEnded()
              ? "the job ended, or was lost, before any state of its loop was saved"
              : "the job has not reached its loop yet");
    }
    return IntStream.range(0, saved.size())
        .mapToObj(saved::get)
        .map(it -> new LoopState(it.step(), it.state()))
        .toList();
  }

  /** The same for one replica. */
  public LoopState state(int replica) {
    int count = submitted.devices().size();
    if (replica < 0 || replica >= count) {
      throw Refusals.invalid(
          "there is no replica %d; the job has replicas 0 to %d".formatted(replica, count - 1));
    }
    return state().get(replica);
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
   * value reaches all the replicas that it is for, or none. What a durable job's receipt counts is
   * on the disk.
   *
   * @param replica absent, every replica
   * @param step that of the first value, from 0; a step that was accepted before is passed over
   */
  public FeedReceipt feed(
      List<? extends Value> values, OptionalInt replica, OptionalLong step, Duration wait) {
    FeedReceipt receipt =
        feeds.infeed().offer(RuntimeInputs.of(values), replica, step, Deadline.after(wait));
    journal.ifPresent(JobJournal::settleInfeed);
    return receipt;
  }

  /**
   * Says that no more values will come. An endless feed loop then succeeds with its state, and any
   * other program that needs one fails.
   */
  public void closeInfeed() {
    journal.ifPresentOrElse(JobJournal::closeInfeed, feeds.infeed()::close);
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
    return shown(feeds.outfeed().read(from.getAsLong(), limit, Deadline.after(wait)));
  }

  /** Reads what is still held, from the oldest if no index is given. No other reader can tell. */
  public OutfeedPage peek(OptionalLong from, int limit, Duration wait) {
    return shown(feeds.outfeed().peek(from, limit, Deadline.after(wait)));
  }

  /**
   * Reads outfeed for a client that does not acknowledge it. What lies before the page stays
   * readable until its room is needed, so the client can resume after a break.
   */
  public OutfeedPage follow(long from, int limit, Duration wait) {
    return shown(feeds.outfeed().follow(from, limit, Deadline.after(wait)));
  }

  /**
   * A poll with no index, for one who passes the page on and may fail to. It ends in {@link
   * #delivered} or {@link #giveBack}; until then, for at most 10 seconds, other such polls wait.
   */
  public OutfeedPage claim(int limit, Duration wait) {
    OutfeedPage page = feeds.outfeed().claim(limit, Deadline.after(wait));
    try {
      return shown(page);
    } catch (MillraceException e) {
      giveBack(page);
      throw e;
    }
  }

  /** Says that a page has reached its reader, so that a poll with no index goes on after it. */
  public void delivered(OutfeedPage page) {
    feeds.outfeed().delivered(page.next());
    journal.ifPresent(JobJournal::noteDelivered);
  }

  /** Leaves a claimed page to the next poll with no index, unless it was delivered. */
  public void giveBack(OutfeedPage page) {
    feeds.outfeed().giveBack(page.next());
  }

  /** The index at which a poll with none would start. */
  public long undelivered() {
    return feeds.outfeed().undelivered();
  }

  /** Stops a live job and waits briefly for it to end. It stays readable, and so does its state. */
  public JobStatus cancel() {
    runner()
        .ifPresent(it -> it.stop(new MillraceException(Fault.CANCELLED, "the job was cancelled")));
    return await(TIME_TO_CANCEL);
  }

  void runWith(JobRunner live) {
    runner = live;
  }

  /** Absent once it has ended. */
  Optional<JobRunner> runner() {
    return Optional.ofNullable(runner);
  }

  JobFeeds feeds() {
    return feeds;
  }

  Optional<JobJournal> journal() {
    return journal;
  }

  /** When it was submitted, since the epoch. */
  public long submittedMillis() {
    return submitted.millis();
  }

  synchronized void end(JobStatus status) {
    ending = status;
    runner = null;
    feeds.outfeed().end();
    touch();
    notifyAll();
    String why = status.problem().map(it -> " (" + it.fault().code() + ")").orElse("");
    log.atInfo().addKeyValue("job", id()).log("Job {} ended: {}{}", id(), status.state(), why);
  }

  /** Turns everyone away, so that what is written down now is the last word. */
  void turnAway(MillraceException why) {
    feeds.infeed().refuse(why);
    feeds.outfeed().refuse(why);
    synchronized (this) {
      suspension = why;
      notifyAll();
    }
  }

  synchronized boolean hasEnded() {
    return ending != null;
  }

  /** Whether it has ended or is suspended by then. */
  synchronized boolean awaitRest(Deadline deadline) {
    deadline.awaitUninterruptibly(this, () -> ending != null || suspension != null);
    return ending != null || suspension != null;
  }

  long idleNanos() {
    return System.nanoTime() - lastUsed;
  }

  void touch() {
    lastUsed = System.nanoTime();
  }

  private OutfeedPage shown(OutfeedPage page) {
    touch();
    journal.ifPresent(it -> it.reveal(page));
    return page;
  }
}
