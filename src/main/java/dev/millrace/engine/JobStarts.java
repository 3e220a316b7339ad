package dev.millrace.engine;

import dev.millrace.device.DeviceValue;
import dev.millrace.device.SharedDevice;
import dev.millrace.engine.job.JobFeeds;
import dev.millrace.engine.job.JobJournal;
import dev.millrace.engine.model.ModelServices.HeldWeights;
import dev.millrace.engine.store.EngineStore;
import dev.millrace.engine.store.JobFiles;
import dev.millrace.engine.store.JobRecord;
import dev.millrace.engine.store.VersionRecord;
import dev.millrace.runtime.feed.Infeed;
import dev.millrace.runtime.feed.InfeedSource;
import dev.millrace.runtime.feed.OutfeedBudget;
import dev.millrace.runtime.feed.OutfeedLog;
import dev.millrace.status.Progress;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.Refusals;
import dev.millrace.tensor.format.ShapeText;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Function;

/** Puts jobs together: new ones from a request, and old ones from their files. */
final class JobStarts {
  private final JobRunner.Shared shared;
  private final Limits limits;
  private final EngineStore store;
  private final OutfeedBudget outfeedBudget;
  private final BiConsumer<Job, JobStatus> beforeEnd;

  /**
   * @param beforeEnd hears of a live job's end before anyone else can
   */
  JobStarts(
      JobRunner.Shared shared,
      Limits limits,
      EngineStore store,
      OutfeedBudget outfeedBudget,
      BiConsumer<Job, JobStatus> beforeEnd) {
    this.shared = shared;
    this.limits = limits;
    this.store = store;
    this.outfeedBudget = outfeedBudget;
    this.beforeEnd = beforeEnd;
  }

  /** A job that holds its memory and is written down. Its runner has yet to be started. */
  Job submit(ExecutionSpec request) {
    Optional<String> obstacle = JobLoop.obstacle(request);
    checkDurable(request, obstacle);
    JobFeeds feeds = newFeeds(Ids.next(), request.infeed());
    Executions executions = shared.executions();
    Execution execution;
    try {
      execution =
          executions.open(
              request,
              feeds.options(),
              replicas -> JobLoop.firstBoundaries(request, feeds, replicas),
              shared.slots()::load);
    } catch (RuntimeException | Error e) {
      feeds.infeed().release();
      throw e;
    }
    List<SharedDevice> devices = execution.replicas().devices();
    Optional<JobLoop> loop = execution.boundaries().map(_ -> newLoop(request, feeds, execution));
    JobRecord.Submitted submitted =
        new JobRecord.Submitted(
            feeds.id(),
            request.owner(),
            System.currentTimeMillis(),
            request.executable().id(),
            request.executable().platform(),
            devices.stream().map(SharedDevice::id).toList(),
            request.executable().signature().infeeds().stream().map(Shape::toString).toList(),
            request.durable(),
            obstacle.orElse(""),
            request.labels());
    Duration time = executions.timeAllowed(request, Limit.JOB_TIME);
    JobSubject subject =
        new JobSubject(submitted, feeds, loop, submitted.millis() + time.toMillis());
    Optional<JobJournal> journal =
        store.jobs().map(files -> new JobJournal(files.create(feeds.id()), feeds, subject));
    try {
      journal.ifPresent(JobJournal::begin);
    } catch (RuntimeException | Error e) {
      execution.close();
      feeds.infeed().release();
      loop.ifPresent(JobLoop::close);
      journal.ifPresent(JobJournal::delete);
      throw e;
    }
    Job job = new Job(submitted, Optional.of(request.executable()), feeds, journal);
    return withRunner(job, subject, loop, devices, Optional.of(execution), time, time);
  }

  /** A job that has ended, or one whose runner has yet to be started. */
  Job restore(JobFiles.Found found, Function<VersionRecord, HeldWeights> versions)
      throws IOException {
    JobRecord.Submitted submitted = found.submitted();
    JobRecovery recovery = new JobRecovery(submitted, found.file().read());
    JobFeeds feeds = newFeeds(submitted.id(), recovery.infeedSource());
    if (!recovery.goesOn()) {
      JobStatus status = recovery.ending(feeds);
      feeds
          .infeed()
          .restoreEnded(
              submitted.infeeds().stream().map(ShapeText::parse).toList(),
              status.replicas().stream().map(Progress::infeedSteps).toList(),
              shared.executions().platforms().device(Platforms.REFERENCE));
      JobSubject subject = new JobSubject(submitted, feeds, Optional.empty(), 0);
      subject.end(status);
      JobJournal journal = new JobJournal(found.file(), feeds, subject);
      Job job = new Job(submitted, Optional.empty(), feeds, Optional.of(journal));
      job.end(status);
      return job;
    }
    try {
      return resume(
          found,
          recovery.loop(feeds, shared.executions(), store.contents(), versions),
          feeds,
          recovery.endsAtMillis());
    } catch (IOException | RuntimeException e) {
      feeds.infeed().release();
      feeds.outfeed().discard();
      throw e;
    }
  }

  private Job resume(JobFiles.Found found, JobLoop loop, JobFeeds feeds, long endsAt) {
    JobRecord.Submitted submitted = found.submitted();
    JobSubject subject = new JobSubject(submitted, feeds, Optional.of(loop), endsAt);
    JobJournal journal = new JobJournal(found.file(), feeds, subject);
    Job job =
        new Job(submitted, Optional.of(loop.request().executable()), feeds, Optional.of(journal));
    return withRunner(
        job,
        subject,
        Optional.of(loop),
        loop.devices(),
        Optional.empty(),
        Duration.ofMillis(endsAt - submitted.millis()),
        Duration.ofMillis(endsAt - System.currentTimeMillis()));
  }

  private Job withRunner(
      Job job,
      JobSubject subject,
      Optional<JobLoop> loop,
      List<SharedDevice> devices,
      Optional<Execution> first,
      Duration allowed,
      Duration left) {
    var onDevices = shared.slots().settle(devices);
    JobRunner.Ending ending =
        new JobRunner.Ending() {
          @Override
          public void decided(JobStatus status) {
            subject.end(status);
            job.journal().ifPresent(JobJournal::end);
          }

          @Override
          public void released(JobStatus status) {
            onDevices.close();
            beforeEnd.accept(job, status);
            job.end(status);
          }
        };
    JobRunner runner = new JobRunner(shared, job.feeds(), loop, devices, first, ending);
    runner.stopAfter(left, shared.executions().timeout(allowed, Limit.JOB_TIME));
    job.runWith(runner);
    return job;
  }

  private void checkDurable(ExecutionSpec request, Optional<String> obstacle) {
    if (!request.durable()) {
      return;
    }
    if (obstacle.isPresent()) {
      throw new MillraceException(
          Fault.UNSUPPORTED, "this job cannot be durable: " + obstacle.get());
    }
    if (store.jobs().isEmpty()) {
      throw Refusals.invalid(
          "a durable job needs a store that can be written (millrace.store-directory)");
    }
  }

  private JobFeeds newFeeds(String id, Optional<InfeedSource> source) {
    return new JobFeeds(
        id, new Infeed(source, limits.count(Limit.INFEED_QUEUE)), new OutfeedLog(outfeedBudget));
  }

  /** It keeps the arguments as they lie on the devices, whatever becomes of those given. */
  private JobLoop newLoop(ExecutionSpec request, JobFeeds feeds, Execution execution) {
    Optional<JobWeights> weights = JobWeights.among(request.executable(), request.arguments());
    List<SharedDevice> devices = execution.replicas().devices();
    List<List<Value>> all = new ArrayList<>();
    for (List<DeviceValue> placed : execution.replicas().retainArguments()) {
      SharedDevice device = devices.get(all.size());
      List<Value> arguments = new ArrayList<>();
      for (DeviceValue value : placed) {
        arguments.add(
            weights
                .flatMap(it -> it.at(arguments.size(), request.executable()))
                .orElseGet(() -> new Buffer("", device, value, _ -> {})));
      }
      all.add(arguments);
    }
    return new JobLoop(
        shared.executions(), feeds, request.withoutArguments(), devices, all, weights);
  }
}
