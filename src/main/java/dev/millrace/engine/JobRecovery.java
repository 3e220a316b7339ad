package dev.millrace.engine;

import dev.millrace.device.SharedDevice;
import dev.millrace.device.Timeline;
import dev.millrace.engine.job.JobFeeds;
import dev.millrace.engine.model.ModelServices;
import dev.millrace.engine.model.ModelServices.HeldExecutable;
import dev.millrace.engine.model.ModelServices.HeldWeights;
import dev.millrace.engine.store.Contents;
import dev.millrace.engine.store.JobRecord;
import dev.millrace.engine.store.JobRecord.WithValues;
import dev.millrace.engine.store.VersionRecord;
import dev.millrace.runtime.feed.InfeedSource;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenLiteral;
import dev.millrace.tensor.format.ShapeText;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Function;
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
    Optional<WithValues> ended = first(JobRecord.Ended.class);
    if (ended.isPresent()) {
      return JobEnding.status(
          (JobRecord.Ended) ended.get().record(),
          ended.get().values(),
          submitted.devices(),
          feeds.checkpoints().latest().values());
    }
    return JobStatus.failed(
        feeds.checkpoints().progress(submitted.devices(), Optional.empty()),
        new MillraceException(
            Fault.UNAVAILABLE,
            "Millrace crashed or was killed, and the job was lost because it was not durable"));
  }

  /** The loop of one that goes on, compiled anew. Fills the feeds. */
  JobLoop loop(
      JobFeeds feeds,
      Executions executions,
      Contents contents,
      Function<VersionRecord, HeldWeights> versions)
      throws IOException {
    CompileKey source;
    try (InputStream in = contents.open(recipe().program())) {
      source = CompileKey.read(in);
    }
    Platforms platforms = executions.platforms();
    CompileOptions options = source.options();
    if (platforms.allDevices().stream().noneMatch(it -> it.platform().equals(source.platform()))) {
      options = options.withPlatform(platforms.defaultName());
    }
    Executable executable;
    // The job's owner may have been only a caller of a model, who must not see its program.
    try (HeldExecutable held =
        executions.executables().hold(source.program(), options, ModelServices.NOBODY)) {
      executable = held.executable();
    }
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
    ExecutionSpec request =
        ExecutionSpec.of(
            executable,
            recipe().seed(),
            infeedSource(),
            recipe().keepOnDevice(),
            submitted.owner(),
            submitted.durable());
    try (HeldWeights held =
        recipe()
            .model()
            .map(it -> versions.apply(it.version()))
            .orElseGet(() -> new HeldWeights(new TreeMap<>(), () -> {}))) {
      return withArguments(request, held.values(), feeds, executions, devices);
    }
  }

  private JobLoop withArguments(
      ExecutionSpec request,
      Map<Integer, Value> weights,
      JobFeeds feeds,
      Executions executions,
      List<SharedDevice> devices) {
    Executable executable = request.executable();
    int state = executable.options().feedLoop().map(FeedLoop::state).orElse(0);
    Map<Integer, Integer> bound =
        recipe().model().map(JobRecord.SharedVersion::weights).orElse(Map.of());
    List<List<Value>> arguments = new ArrayList<>();
    for (WithValues given : all(JobRecord.Given.class).toList()) {
      Iterator<Literal> others = given.values().iterator();
      List<Value> values = new ArrayList<>();
      for (int i = state; i < executable.signature().parameters().size(); i++) {
        Value weight = bound.containsKey(i) ? weights.get(bound.get(i)) : null;
        values.add(weight == null ? Value.of(others.next()) : own(weight, executions));
      }
      arguments.add(values);
    }
    List<Value> whole =
        new ArrayList<>(Collections.nCopies(state, Value.of(TokenLiteral.INSTANCE)));
    whole.addAll(arguments.getFirst());
    Optional<JobWeights> shared = JobWeights.among(executable, new ExecutionSpec.Shared(whole));
    return new JobLoop(executions, feeds, request, devices, arguments, shared);
  }

  /** On a platform that prepares nothing, a weight is a buffer that its version closes. */
  private static Value own(Value weight, Executions executions) {
    return weight instanceof Buffer buffer
        ? executions.buffers().keepUnlisted(buffer, buffer.device())
        : weight;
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
