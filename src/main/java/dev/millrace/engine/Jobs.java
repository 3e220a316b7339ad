package dev.millrace.engine;

import dev.millrace.engine.JobStatus.State;
import dev.millrace.engine.job.DeviceSlots;
import dev.millrace.engine.job.JobJournal;
import dev.millrace.engine.model.ModelServices.HeldWeights;
import dev.millrace.engine.store.EngineStore;
import dev.millrace.engine.store.JobFiles;
import dev.millrace.engine.store.VersionRecord;
import dev.millrace.runtime.feed.OutfeedBudget;
import dev.millrace.runtime.waiting.Deadline;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.io.IOException;
import java.time.Duration;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Executor;
import java.util.concurrent.ScheduledExecutorService;
import java.util.function.Function;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The jobs of an engine. To all but its owner, a job does not exist. */
public final class Jobs {
  private static final Logger log = LoggerFactory.getLogger(Jobs.class);

  /** How long sent outfeed outlasts a shortage, for a reader whose reply was lost. */
  private static final Duration TIME_TO_ASK_AGAIN = Duration.ofMinutes(1);

  private static final Duration TIME_TO_RESTORE = Duration.ofSeconds(20);

  private final Limits limits;
  private final Executor threads;
  private final OutfeedBudget outfeedBudget;
  private final JobStarts starts;
  private final Map<String, Job> byId = new LinkedHashMap<>();
  private final EndedJobs ended;

  /** Those of the last process that are not back, with the reason if they will not be. */
  private final Map<String, Absent> absent = new HashMap<>();

  private int live;
  private boolean closing;

  private record Absent(JobFiles.Found found, Optional<String> why) {}

  Jobs(
      Executions executions,
      Limits limits,
      EngineStore store,
      Executor threads,
      ScheduledExecutorService timer) {
    this.limits = limits;
    this.threads = threads;
    outfeedBudget =
        new OutfeedBudget(limits.get(Limit.OUTFEED_SIZE), limits.get(Limit.OUTFEED_TOTAL_SIZE));
    ended = new EndedJobs(limits);
    DeviceSlots slots = new DeviceSlots(limits.count(Limit.JOBS_PER_DEVICE));
    starts =
        new JobStarts(
            new JobRunner.Shared(executions, slots, threads, timer),
            limits,
            store,
            outfeedBudget,
            this::ending);
  }

  /** Just after a start it waits for the job to come back. */
  public synchronized Job get(String id, String owner) {
    Deadline.after(TIME_TO_RESTORE).await(this, () -> !isComing(id));
    Absent away = absent.get(id);
    if (away != null && away.found().submitted().owner().equals(owner)) {
      throw new MillraceException(
          Fault.UNAVAILABLE,
          away.why()
              .map(why -> "the job is kept in the store, but cannot go on here: " + why)
              .orElse("the job is still being restored"));
    }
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
    synchronized (this) {
      Deadline.after(TIME_TO_RESTORE).await(this, this::isReady);
    }
    return listAll().stream().filter(job -> job.owner().equals(owner)).toList();
  }

  /** Everyone's, oldest first. */
  public List<Job> listAll() {
    return all().stream().sorted(Comparator.comparingLong(Job::submittedMillis)).toList();
  }

  /** Whether each job that was in the store at the start is back, or has failed to come back. */
  public synchronized boolean isReady() {
    return absent.keySet().stream().noneMatch(this::isComing);
  }

  /** Cancels a live job, which stays readable, or forgets one that has ended. */
  public JobStatus delete(Job job) {
    if (!job.hasEnded()) {
      return job.cancel();
    }
    forget(job);
    return job.status();
  }

  /** Deletes a stored job that cannot go on here. False if there is no such job. */
  public synchronized boolean deleteStranded(String id, String owner) {
    Absent away = absent.get(id);
    if (away == null || away.why().isEmpty() || !away.found().submitted().owner().equals(owner)) {
      return false;
    }
    try {
      away.found().file().delete();
    } catch (IOException e) {
      throw new MillraceException(Fault.UNAVAILABLE, "cannot delete " + away.found().file(), e);
    }
    absent.remove(id);
    return true;
  }

  Job submit(ExecutionSpec request) {
    synchronized (this) {
      ended.checkRoomForResults();
      if (live >= limits.get(Limit.LIVE_JOBS)) {
        throw Limit.LIVE_JOBS.refusal(Fault.BUSY, live + " jobs are live already");
      }
      live++;
    }
    Job job;
    try {
      job = starts.submit(request);
    } catch (RuntimeException | Error e) {
      synchronized (this) {
        live--;
      }
      throw e;
    }
    synchronized (this) {
      byId.put(job.id(), job);
    }
    job.runner().orElseThrow().start();
    return job;
  }

  /** Brings back what the last process has left, in the background. */
  void restore(List<JobFiles.Found> found, Function<VersionRecord, HeldWeights> versions) {
    synchronized (this) {
      found.forEach(it -> absent.put(it.submitted().id(), new Absent(it, Optional.empty())));
    }
    if (!found.isEmpty()) {
      threads.execute(() -> found.forEach(it -> restore(it, versions)));
    }
  }

  void sweep() {
    List<Job> expired;
    synchronized (this) {
      expired = ended.expired();
    }
    expired.forEach(this::forget);
    for (Job job : all()) {
      if (outfeedBudget.isShort() && job.idleNanos() > TIME_TO_ASK_AGAIN.toNanos()) {
        job.feeds().outfeed().releasePassed();
      }
      job.runner().ifPresent(JobRunner::tend);
      job.journal().filter(JobJournal::isDue).ifPresent(it -> threads.execute(it::compact));
    }
  }

  /**
   * Writes down the live jobs that can go on in another process, and turns their clients away.
   *
   * @param all false, only the durable ones
   */
  void suspend(boolean all, Duration time) {
    Deadline deadline = Deadline.after(time);
    Map<Job, JobRunner> resumable = new LinkedHashMap<>();
    for (Job job : all()) {
      job.runner()
          .filter(runner -> runner.loop().isPresent() && job.journal().isPresent())
          .filter(_ -> (all || job.isDurable()) && !job.awaitRest(Deadline.after(Duration.ZERO)))
          .ifPresent(runner -> resumable.put(job, runner));
    }
    resumable.values().forEach(JobRunner::suspend);
    resumable.forEach(
        (job, runner) -> {
          if (runner.awaitSuspended(deadline)) {
            job.turnAway(
                new MillraceException(
                    Fault.UNAVAILABLE, "the job is suspended, and goes on at the next start"));
            job.journal().orElseThrow().close(true);
            runner.release();
          }
        });
  }

  synchronized void refuseRestores() {
    closing = true;
    notifyAll();
  }

  void awaitAll(Deadline deadline) {
    all().forEach(job -> job.awaitRest(deadline));
  }

  void stopAll(MillraceException cause) {
    all().forEach(job -> job.runner().ifPresent(runner -> runner.stop(cause)));
  }

  /** Writes down the jobs that have ended. */
  void close() {
    all().forEach(job -> job.journal().ifPresent(journal -> journal.close(false)));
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
      infeedValues += job.feeds().infeed().queued();
    }
    int over = jobs.size() - queued - running;
    return new Counters.JobLoad(queued, running, over, infeedValues, outfeedBudget.usedBytes());
  }

  private boolean isComing(String id) {
    Absent away = absent.get(id);
    return away != null && away.why().isEmpty() && !closing;
  }

  private void restore(JobFiles.Found found, Function<VersionRecord, HeldWeights> versions) {
    String id = found.submitted().id();
    try {
      if (isClosing()) {
        return;
      }
      Job job = starts.restore(found, versions);
      Optional<JobRunner> runner = job.runner();
      try {
        admit(job);
      } catch (MillraceException e) {
        runner.ifPresent(JobRunner::release);
        throw e;
      }
      runner.ifPresentOrElse(JobRunner::start, () -> ending(job, job.status()));
    } catch (IOException | RuntimeException e) {
      log.error("Job {} stays in the store, but cannot go on here: {}", id, e.toString());
      synchronized (this) {
        absent.put(id, new Absent(found, Optional.of(String.valueOf(e.getMessage()))));
        notifyAll();
      }
    }
  }

  private synchronized boolean isClosing() {
    return closing;
  }

  /** Once the jobs have been suspended, the file of one that comes late must stay as it is. */
  private synchronized void admit(Job restored) {
    if (closing) {
      throw new MillraceException(Fault.UNAVAILABLE, "Millrace is shutting down");
    }
    restored.journal().orElseThrow().resume(restored.hasEnded());
    absent.remove(restored.id());
    byId.put(restored.id(), restored);
    live++;
    notifyAll();
  }

  private synchronized List<Job> all() {
    return List.copyOf(byId.values());
  }

  private void ending(Job job, JobStatus status) {
    Optional<Job> oldest;
    synchronized (this) {
      live--;
      oldest =
          ended.add(job, EndedJobs.Size.of(status, job.feeds().checkpoints().latest().values()));
    }
    oldest.ifPresent(this::forget);
  }

  private void forget(Job job) {
    synchronized (this) {
      ended.remove(job);
      byId.remove(job.id());
    }
    job.feeds().outfeed().discard();
    job.journal().ifPresent(JobJournal::delete);
  }
}
