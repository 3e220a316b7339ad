package dev.millrace.engine;

import dev.millrace.engine.job.JobFeeds;
import dev.millrace.engine.job.JobJournal;
import dev.millrace.engine.store.JobFile;
import dev.millrace.engine.store.JobRecord;
import dev.millrace.runtime.feed.InfeedSource;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/** Says in a job's file how to run it again, or how it has ended. */
final class JobSubject implements JobJournal.Subject {
  private final JobRecord.Submitted submitted;
  private final JobFeeds feeds;
  private final long endsAtMillis;
  private @Nullable JobLoop loop;
  private @Nullable JobStatus ending;
  private @Nullable String program;

  JobSubject(
      JobRecord.Submitted submitted, JobFeeds feeds, Optional<JobLoop> loop, long endsAtMillis) {
    this.submitted = submitted;
    this.feeds = feeds;
    this.loop = loop.orElse(null);
    this.endsAtMillis = endsAtMillis;
  }

  @Override
  public JobRecord.Submitted submitted() {
    return submitted;
  }

  /** Called before the loop lets go of its arguments. */
  synchronized void end(JobStatus status) {
    ending = status;
    loop = null;
  }

  @Override
  public synchronized boolean describe(JobFile file, JobFile.Sink sink) throws IOException {
    if (ending != null) {
      sink.add(JobEnding.record(ending, feeds.checkpoints().latest().values()));
      return true;
    }
    if (loop == null) {
      sink.add(new JobRecord.Running().alone());
      return false;
    }
    sink.add(recipe(loop, file));
    int replica = 0;
    for (List<Literal> arguments : loop.arguments()) {
      sink.add(new JobRecord.Given(replica++).with(arguments));
    }
    return false;
  }

  private JobRecord.WithValues recipe(JobLoop live, JobFile file) throws IOException {
    ExecutionSpec request = live.request();
    Optional<JobWeights> weights = live.weights();
    if (program == null) {
      program = file.addProgram(request.executable().source().open());
    }
    Optional<InfeedSource> source = request.infeed();
    return new JobRecord.Recipe(
            program,
            weights.isPresent() ? Optional.of(weights.get().record()) : Optional.empty(),
            request.seed(),
            request.executable().signature().parameters().stream().map(Shape::toString).toList(),
            source.map(it -> OptionalLong.of(it.steps())).orElse(OptionalLong.empty()),
            request.keepOnDevice(),
            endsAtMillis)
        .with(source.flatMap(InfeedSource::value).stream().toList());
  }
}
