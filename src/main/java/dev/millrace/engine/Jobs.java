package dev.millrace.engine;

import dev.millrace.engine.JobStatus.State;
import dev.millrace.runtime.feed.FeedOptions;
import dev.millrace.runtime.feed.OutfeedBudget;
import dev.millrace.runtime.feed.OutfeedLog;
import dev.millrace.runtime.waiting.Deadline;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.Semaphore;

/** The jobs of an engine. To all but its owner, a job does not exist. */
public final class Jobs {
  /** How long sent outfeed outlasts a shortage, for a reader whose reply was lost. */
  private static final Duration TIME_TO_ASK_AGAIN = Duration.ofMinutes(1);

  private final Executions executions;
  private final Limits limits;
  private final Executor threads;
  private final DeviceSlots slots;
  private final OutfeedBudget outfeedBudget;
  private final Semaphore livePlaces;
  private final Map<String, Job> byId = new LinkedHashMap<>();
  private final EndedJobs ended;

  Jobs(Executions executions, Limits limits, Executor threads) {
    this.executions = executions;
    this.limits = limits;
    this.threads = threads;
    slots = new DeviceSlots(limits.count(Limit.JOBS_PER_DEVICE));
    outfeedBudget =
        new OutfeedBudget(limits.get(Limit.OUTFEED_SIZE), limits.get(Limit.OUTFEED_TOTAL_SIZE));
    ended = new EndedJobs(limits);
    livePlaces = new Semaphore(limits.count(Limit.LIVE_JOBS));
  }

  public synchronized Job get(String id, String owner) {
    Job job = byId.get(id);
    if (job == null || !job.owner().equals(owner)) {
      throw new MillraceException(
          Fault.NOT_FOUND,
          "there is no job '%s'; it may have been deleted, or have ended longer ago than %s"
              .formatted(id, Limit.JOB_RETENTION.property()));
    }
    job.touch();
    return job;
  }

  /** Oldest first. */
  public List<Job> list(String owner) {
    return all().stream().filter(job -> job.owner().equals(owner)).toList();
  }

  /** Everyone's, oldest first. */
  public List<Job> listAll() {
    return all();
  }

  /** Cancels a live job, which stays readable, or forgets one that has ended. */
  public JobStatus delete(Job job) {
    if (!job.hasEnded()) {
      return job.cancel();
    }
    forget(job);
    return job.status();
  }

  Job submit(ExecutionSpec request) {
    synchronized (this) {
      ended.checkRoomForResults();
    }
    if (!livePlaces.tryAcquire()) {
      throw Limit.LIVE_JOBS.refusal(
          Fault.BUSY, limits.get(Limit.LIVE_JOBS) + " jobs are live already");
    }
    String id = Ids.next();
    OutfeedLog outfeed = new OutfeedLog(outfeedBudget);
    FeedOptions feeds =
        new FeedOptions(id, request.infeed(), limits.count(Limit.INFEED_QUEUE), outfeed);
    Execution execution;
    try {
      execution = executions.open(request, feeds, Limit.JOB_TIME, slots::isFull);
    } catch (RuntimeException | Error e) {
      livePlaces.release();
      throw e;
    }
    Job job = new Job(id, request, execution, outfeed);
    synchronized (this) {
      byId.put(id, job);
    }
    int replicas = execution.replicas().devices().size();
    Runnable beforeEnd =
        () -> ending(job, EndedJobs.Size.of(request, replicas, execution.succeeded()));
    try {
      threads.execute(() -> job.execute(execution, slots, beforeEnd));
    } catch (RejectedExecutionException | OutOfMemoryError e) {
      execution.stop(new MillraceException(Fault.BUSY, "the job could not get a thread", e));
      job.execute(execution, slots, beforeEnd);
    }
    return job;
  }

  synchronized void expire() {
    ended.expired().forEach(this::forget);
    if (outfeedBudget.isShort()) {
      all().stream()
          .filter(job -> job.idleNanos() > TIME_TO_ASK_AGAIN.toNanos())
          .forEach(Job::releaseSentOutfeed);
    }
  }

  void awaitAll(Duration time) {
    Deadline deadline = Deadline.after(time);
    all().forEach(job -> job.await(deadline.remaining()));
  }

  Counters.JobLoad counts() {
    int queued = 0;
    int running = 0;
    int infeedValues = 0;
    List<Job> jobs = all();
    for (Job job : jobs) {
      State state = job.status().state();
      queued += state == State.QUEUED ? 1 : 0;
      running += state == State.RUNNING ? 1 : 0;
      infeedValues += job.queuedInfeed();
    }
    int over = jobs.size() - queued - running;
    return new Counters.JobLoad(queued, running, over, infeedValues, outfeedBudget.usedBytes());
  }

  private synchronized List<Job> all() {
    return List.copyOf(byId.values());
  }

  private synchronized void ending(Job job, EndedJobs.Size size) {
    livePlaces.release();
    ended.add(job, size).ifPresent(this::forget);
  }

  private synchronized void forget(Job job) {
    ended.remove(job);
    byId.remove(job.id());
    job.discardOutfeed();
  }
}
