package dev.millrace.engine.model;

import dev.millrace.device.Holdings;
import dev.millrace.engine.Buffer;
import dev.millrace.engine.Executable;
import dev.millrace.engine.FeedLoop;
import dev.millrace.engine.Invocation;
import dev.millrace.engine.Job;
import dev.millrace.engine.Result;
import dev.millrace.engine.Value;
import dev.millrace.engine.model.ModelServices.BatchCompiler;
import dev.millrace.engine.model.ModelServices.HeldExecutable;
import dev.millrace.engine.model.ModelServices.HeldWeights;
import dev.millrace.engine.model.ModelServices.WeightSource;
import dev.millrace.engine.store.VersionRecord;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.ParameterNames;
import dev.millrace.tensor.format.Refusals;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.IntStream;

/**
 * A version that is compiled and has its weights prepared on a device. Every call of a model passes
 * through {@link #run} or {@link #submit}.
 */
final class LoadedVersion implements Batcher.Calls, AutoCloseable {
  private final HeldExecutable program;
  private final HeldWeights held;
  private final SortedMap<Integer, Value> weights;
  private final List<ModelInput> inputs;
  private final Usage usage;
  private final ModelServices services;
  private final Optional<Batcher> batcher;
  private final LoopVariants loops = new LoopVariants(this::compileLoop);

  private record WeightsOf(Version version, String platform) implements WeightSource {
    @Override
    public Buffer load(int parameter) {
      return version.source().loadWeight(parameter, platform);
    }

    @Override
    public Runnable hold() {
      version.use();
      return version::release;
    }

    @Override
    public VersionRecord stored() throws IOException {
      return version.source().stored(version.number());
    }

    @Override
    public boolean batching() {
      return version.source().batching();
    }

    @Override
    public Usage usage() {
      return version.usage();
    }
  }

  private LoadedVersion(
      HeldExecutable program,
      HeldWeights held,
      boolean batching,
      Usage usage,
      ModelServices services) {
    this.program = program;
    this.held = held;
    this.weights = Collections.unmodifiableSortedMap(held.values());
    this.usage = usage;
    this.services = services;
    List<Shape> parameters = executable().signature().parameters();
    ParameterNames names = new ParameterNames(executable().signature());
    inputs =
        IntStream.range(0, parameters.size())
            .filter(position -> !weights.containsKey(position))
            .mapToObj(i -> new ModelInput(names.shortName(i), i, parameters.get(i)))
            .toList();
    Optional<List<Shape>> fixedShapes =
        executable().signature().isSymbolic()
            ? Optional.empty()
            : Optional.of(inputs.stream().map(ModelInput::shape).toList());
    batcher =
        batching ? Optional.of(new Batcher(this, fixedShapes, usage, services)) : Optional.empty();
  }

  static LoadedVersion load(Version version, ModelServices services) {
    VersionSource source = version.source();
    return Holdings.allOrNone(
        held -> {
          HeldExecutable program = held.add(source.compile());
          Executable executable = program.executable();
          HeldWeights weights =
              held.add(
                  services.loadWeights(
                      executable,
                      source.weightShapes(),
                      new WeightsOf(version, executable.platform())));
          return new LoadedVersion(program, weights, source.batching(), version.usage(), services);
        });
  }

  Executable executable() {
    return program.executable();
  }

  List<ModelInput> inputs() {
    return inputs;
  }

  /** As they were given, by parameter. They stay open until this is closed. */
  SortedMap<Integer, Value> weights() {
    return weights;
  }

  /** A view whose program is this one's in a feed loop. It needs no closing. */
  LoadedVersion inLoop(int state, long steps) {
    Executable loop =
        loops.get(new FeedLoop(state, steps, List.copyOf(weights.keySet()))).executable();
    SortedMap<Integer, Value> moved = new TreeMap<>();
    weights.values().forEach(weight -> moved.put(state + moved.size(), weight));
    return new LoadedVersion(
        new HeldExecutable(loop, () -> {}),
        new HeldWeights(moved, () -> {}),
        false,
        usage,
        services);
  }

  /** Why each call runs by itself, although it may share a run. */
  Optional<String> whyAlone() {
    return batcher.flatMap(Batcher::whyAlone);
  }

  Result run(ModelCall call) {
    boolean mayShare =
        batcher.isPresent() && call.isPlain() && call.inputs().size() == inputs.size();
    return usage.request(() -> mayShare ? batcher.get().run(call) : alone(call));
  }

  @Override
  public Result alone(ModelCall call) {
    Result result = invocation(call).run();
    result.executeMillis().forEach(ms -> usage.executed(1, Duration.ofNanos((long) (ms * 1e6))));
    return result;
  }

  @Override
  public Invocation invoke(Executable batch, List<Value> given) {
    return services.invoke(batch).arguments(withWeights(given));
  }

  @Override
  public BatchCompiler batchCompiler(List<Shape> given) {
    List<Shape> arguments = new ArrayList<>(given);
    weights.forEach((position, weight) -> arguments.add(position, weight.shape()));
    return services.batchCompiler(executable(), arguments, weights);
  }

  Job submit(ModelCall call) {
    return usage.request(() -> invocation(call).submit());
  }

  @Override
  public void close() {
    batcher.ifPresent(Batcher::close);
    loops.close();
    held.close();
    program.close();
  }

  private HeldExecutable compileLoop(FeedLoop loop) {
    return services.hold(
        executable().program(), executable().options().withFeedLoop(loop), ModelServices.NOBODY);
  }

  private Invocation invocation(ModelCall call) {
    return call.applyTo(services.invoke(executable()), this::withWeights);
  }

  /** The inputs and the weights, in the order of the parameters. */
  private List<Value> withWeights(List<Value> given) {
    if (given.size() != inputs.size()) {
      throw Refusals.invalid(
          "the model takes %d inputs, %s, but %d came"
              .formatted(
                  inputs.size(), inputs.stream().map(ModelInput::name).toList(), given.size()));
    }
    List<Value> arguments = new ArrayList<>();
    Iterator<Value> rest = given.iterator();
    for (int position = 0; position < weights.size() + given.size(); position++) {
      Value weight = weights.get(position);
      arguments.add(weight == null ? rest.next() : weight);
    }
    return arguments;
  }
}
