package dev.millrace.engine;

import dev.millrace.device.SharedDevice;
import dev.millrace.device.Timeline;
import dev.millrace.engine.job.JobFeeds;
import dev.millrace.engine.store.Contents;
import dev.millrace.engine.store.JobRecord;
import dev.millrace.engine.store.JobRecord.WithValues;
import dev.millrace.runtime.feed.InfeedSource;
import dev.millrace.runtime.step.Checkpoint;
import dev.millrace.status.Progress;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.ShapeText;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** Makes the parts of a job from the records that an earlier process has left. */
final class JobRecovery {
  private final JobRecord.Submitted submitted;
  private final List<WithValues> records;

  JobRecovery(JobRecord.Submitted submitted, List<WithValues> records) {
    this.submitted = submitted;
    this.records = records;
  }

  /** Whether it was suspended or is durable, and had not ended. */
  boolean goesOn() {
    return first(JobRecord.Recipe.class).isPresent() && first(JobRecord.Running.class).isEmpty();
  }

  Optional<InfeedSource> infeedSource() {
    return first(JobRecord.Recipe.class)
        .filter(_ -> recipe().generatedSteps().isPresent())
        .map(
            it ->
                new InfeedSource(
                    it.values().stream().findFirst(), recipe().generatedSteps().getAsLong()));
  }

  long endsAtMillis() {
    return recipe().endsAtMillis();
  }

  /** The status of one that does not go on. Fills the feeds. */
  JobStatus ending(JobFeeds feeds) {
    feeds.restore(records, false);
    Map<Integer, Checkpoint> state = feeds.checkpoints().latest();
    Optional<WithValues> ended = first(JobRecord.Ended.class);
    if (ended.isPresent()) {
      return JobEnding.status(
          (JobRecord.Ended) ended.get().record(),
          ended.get().values(),
          submitted.devices(),
          state.values());
    }
    List<Progress> replicas = new ArrayList<>();
    for (String device : submitted.devices()) {
      Optional<Checkpoint> at = Optional.ofNullable(state.get(replicas.size()));
      replicas.add(
          new Progress(
              device,
              at.map(Checkpoint::infeedSteps).orElse(0L),
              at.map(Checkpoint::outfeedSteps).orElse(0L),
              Optional.empty()));
    }
    return JobStatus.failed(
        replicas,
        new MillraceException(
            Fault.UNAVAILABLE,
            "Millrace crashed or was killed, and the job was lost because it was not durable"));
  }

  /** The loop of one that goes on, compiled anew. Fills the feeds. */
  JobLoop loop(JobFeeds feeds, Executions executions, Contents contents) throws IOException {
    CompileKey source;
    try (InputStream in = contents.open(recipe().program())) {
      source = CompileKey.read(in);
    }
    Platforms platforms = executions.platforms();
    CompileOptions options = source.options();
    if (platforms.unavailable().containsKey(source.platform())) {
      options = options.withPlatform(platforms.defaultName());
    }
    Executable executable =
        executions.executables().compile(source.program(), options, submitted.owner()).executable();
    if (executable.signature().isSymbolic()) {
      executable =
          executable.specialize(
              shapes(recipe().parameters()),
              shapes(submitted.infeeds()).stream().findFirst(),
              Map.of(),
              () -> false);
    }
    List<SharedDevice> devices = devices(platforms.devices(executable.platform()));
    feeds.infeed().open(executable.signature().infeeds(), devices, Timeline.NONE);
    feeds.infeed().keepTaken();
    feeds.restore(records, true);
    List<List<Value>> arguments =
        all(JobRecord.Given.class).map(it -> it.values().stream().map(Value::of).toList()).toList();
    ExecutionSpec request =
        ExecutionSpec.restored(
            executable,
            recipe().seed(),
            infeedSource(),
            recipe().keepOnDevice(),
            submitted.owner());
    return new JobLoop(executions, feeds, request, devices, arguments);
  }

  /** Those that it had, or else the first. */
  private List<SharedDevice> devices(List<SharedDevice> available) {
    int count = submitted.devices().size();
    if (available.size() < count) {
      throw new MillraceException(
          Fault.UNAVAILABLE,
          "it has %d replicas, and there are %d devices".formatted(count, available.size()));
    }
    List<SharedDevice> same =
        submitted.devices().stream()
            .flatMap(id -> available.stream().filter(device -> device.id().equals(id)))
            .toList();
    return same.size() == count ? same : available.subList(0, count);
  }

  private JobRecord.Recipe recipe() {
    return (JobRecord.Recipe) first(JobRecord.Recipe.class).orElseThrow().record();
  }

  private Optional<WithValues> first(Class<? extends JobRecord> kind) {
    return all(kind).findFirst();
  }

  private Stream<WithValues> all(Class<? extends JobRecord> kind) {
    return records.stream().filter(it -> kind.isInstance(it.record()));
  }

  private static List<Shape> shapes(List<String> texts) {
    return texts.stream().map(ShapeText::parse).toList();
  }
}
