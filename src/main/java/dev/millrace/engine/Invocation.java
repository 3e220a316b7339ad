package dev.millrace.engine;

import dev.millrace.runtime.feed.InfeedSource;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.BooleanSupplier;

/**
 * An execution that is being described. It ends in {@link #run} or {@link #submit}, and is for one
 * thread. With partitions, a "replica" here is one copy of the program: the copies are numbered
 * {@code replica * partitions + partition}.
 */
public final class Invocation {
  /** As a number of steps: without end. */
  public static final long ENDLESS = InfeedSource.ENDLESS;

  private final Executable executable;
  private final Executions executions;
  private final Jobs jobs;
  private ExecutionSpec.Arguments arguments = new ExecutionSpec.Shared(List.of());
  private Map<String, Long> dimensions = Map.of();
  private OptionalInt replicas = OptionalInt.empty();
  private List<String> devices = List.of();
  private long seed = ThreadLocalRandom.current().nextLong();
  private Optional<InfeedSource> infeed = Optional.empty();
  private int repeat = 1;
  private Optional<Duration> timeout = Optional.empty();
  private BooleanSupplier abandoned = () -> false;
  private boolean keepOnDevice;
  private boolean compare;
  private boolean findNonFinite;
  private boolean profile;
  private String owner = "";
  private boolean durable;
  private Map<String, String> labels = Map.of();

  Invocation(Executable executable, Executions executions, Jobs jobs) {
    this.executable = executable;
    this.executions = executions;
    this.jobs = jobs;
  }

  /** One value for each parameter, given to every replica. */
  public Invocation arguments(Literal... values) {
    return arguments(Arrays.stream(values).map(Value::of).toList());
  }

  /** One value for each parameter, given to every replica. */
  public Invocation arguments(List<? extends Value> values) {
    arguments = new ExecutionSpec.Shared(List.copyOf(values));
    return this;
  }

  /** One list of arguments for each replica. */
  public Invocation replicaArguments(List<? extends List<? extends Value>> values) {
    arguments =
        new ExecutionSpec.PerReplica(values.stream().<List<Value>>map(List::copyOf).toList());
    return this;
  }

  /** Generates arguments from the {@link #seed}, different ones for each replica. */
  public Invocation randomArguments() {
    arguments = new ExecutionSpec.Random();
    return this;
  }

  /** Values for the symbolic sizes that no argument settles, such as {@code Map.of("b", 4L)}. */
  public Invocation dimensions(Map<String, Long> sizes) {
    dimensions = Map.copyOf(sizes);
    return this;
  }

  /** Fixes random arguments, random infeed and {@code rng}. Without it, each execution differs. */
  public Invocation seed(long value) {
    seed = value;
    return this;
  }

  /** By default, as many as there are lists of arguments or devices, or as the module says. */
  public Invocation replicas(int count) {
    require(count >= 1, "replicas must be at least 1, not " + count);
    replicas = OptionalInt.of(count);
    return this;
  }

  /** The device of each replica, by id, such as {@code cpu:3}. */
  public Invocation devices(List<String> ids) {
    devices = List.copyOf(ids);
    return this;
  }

  /** Has the engine feed each replica one value so many times, or {@link #ENDLESS}ly. */
  public Invocation infeed(Literal value, long steps) {
    return infeed(new InfeedSource(Optional.of(value), steps));
  }

  /** Has the engine feed each replica so many random values, or {@link #ENDLESS}ly. */
  public Invocation randomInfeed(long steps) {
    return infeed(new InfeedSource(Optional.empty(), steps));
  }

  /** Executes so many times, timing each, and returns the last result. */
  public Invocation repeat(int times) {
    require(times >= 1, "repeat must be at least 1, not " + times);
    repeat = times;
    return this;
  }

  /** Stops the program when this much time has passed. */
  public Invocation timeout(Duration value) {
    require(value.isPositive(), "timeout must be positive");
    timeout = Optional.of(value);
    return this;
  }

  /**
   * Cancels the program once nobody wants its result. The engine asks about once a second, on a
   * thread of its own, and never after the execution has ended. The answer must not block.
   */
  public Invocation cancelWhen(BooleanSupplier condition) {
    abandoned = condition;
    return this;
  }

  /** Leaves each array of the results on its device, as a {@link Buffer}. */
  public Invocation keepOnDevice(boolean value) {
    keepOnDevice = value;
    return this;
  }

  /**
   * Also runs on the reference platform, and reports {@link Result#differences}. If they are more
   * than rounding, {@link Result#findings} names the first instruction that diverges.
   */
  public Invocation compare(boolean value) {
    compare = value;
    return this;
  }

  /**
   * Follows a NaN or an infinity that reaches the result back to where it was made, for {@link
   * Result#findings}.
   */
  public Invocation findNonFinite(boolean value) {
    findNonFinite = value;
    return this;
  }

  /** Launches and times the kernels one by one, which is slower, for {@link Result#profile}. */
  public Invocation profile(boolean value) {
    profile = value;
    return this;
  }

  /** Whose the job and the result's buffers are. By default the name is empty. */
  public Invocation owner(String name) {
    owner = name;
    return this;
  }

  /**
   * Has the job survive a crash: what its infeed has acknowledged is on the disk, and it goes on by
   * itself at the next start. It needs a {@linkplain EngineBuilder#storeDirectory store}.
   */
  public Invocation durable(boolean value) {
    durable = value;
    return this;
  }

  /** Notes of the caller's own, which the job keeps, also over a restart. */
  public Invocation labels(Map<String, String> value) {
    labels = Map.copyOf(value);
    return this;
  }

  /** Executes on the calling thread. A module with infeed or outfeed needs {@link #submit}. */
  public Result run() {
    require(!executable.signature().hasFeeds(), "a module with infeed or outfeed runs as a job");
    require(!durable, "only a job can be durable");
    return executions.run(request());
  }

  /** Checks everything, takes the memory that is needed, and starts a job. */
  public Job submit() {
    return jobs.submit(request());
  }

  private Invocation infeed(InfeedSource source) {
    require(source.steps() >= ENDLESS, "infeed steps must be a count, or -1 for endless");
    infeed = Optional.of(source);
    return this;
  }

  private ExecutionSpec request() {
    require(
        !compare || !executable.signature().hasFeeds(),
        "a module with infeed or outfeed cannot be compared; run it on each platform instead");
    require(
        !findNonFinite || !executable.signature().hasFeeds(),
        "findNonFinite runs a module twice, which infeed and outfeed rule out; run one step of it");
    return new ExecutionSpec(
        atItsSizes(),
        arguments,
        replicas,
        devices,
        seed,
        infeed,
        repeat,
        timeout,
        abandoned,
        keepOnDevice,
        compare,
        findNonFinite,
        profile,
        owner,
        durable,
        labels);
  }

  private Executable atItsSizes() {
    if (!executable.signature().isSymbolic()) {
      return executable.specialize(dimensions);
    }
    List<Value> first =
        switch (arguments) {
          case ExecutionSpec.Shared shared -> shared.values();
          case ExecutionSpec.PerReplica each ->
              each.values().stream().findFirst().orElse(List.of());
          case ExecutionSpec.Random _ -> List.of();
        };
    List<Shape> shapes = first.stream().map(Value::shape).toList();
    if (!(arguments instanceof ExecutionSpec.Random)) {
      executable.signature().checkArguments(shapes, "");
    }
    return executable.specialize(
        shapes, infeed.flatMap(InfeedSource::value).map(Literal::shape), dimensions, abandoned);
  }

  private static void require(boolean condition, String otherwise) {
    if (!condition) {
      throw new MillraceException(Fault.INVALID_ARGUMENT, otherwise);
    }
  }
}
