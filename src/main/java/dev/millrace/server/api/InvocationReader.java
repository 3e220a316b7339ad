package dev.millrace.server.api;

import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.GivenArguments;
import dev.millrace.engine.Invocation;
import dev.millrace.engine.Job;
import dev.millrace.engine.Result;
import dev.millrace.engine.Value;
import dev.millrace.engine.model.ModelCall;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.server.http.Exchange;
import dev.millrace.server.http.Options;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.Signature;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.format.ParameterNames;
import dev.millrace.tensor.format.RandomLiterals;
import dev.millrace.tensor.format.Refusals;
import dev.millrace.tensor.format.UncheckedValue;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Function;

/** Turns a request to execute into the engine's description of it. */
final class InvocationReader {
  static final List<String> OPTIONS =
      List.of(
          "arguments",
          "replicaArguments",
          "dimensions",
          "replicas",
          "devices",
          "infeed",
          "infeed.value",
          "infeed.steps",
          "infeed.random",
          "output",
          "repeat",
          "compare",
          "findNonFinite",
          "profile",
          "timeout",
          "async",
          "durable");

  /** An execution that is ready to start, whether it is a model's or not. */
  record Prepared(
      Function<BooleanSupplier, Result> runUnless, Function<Map<String, String>, Job> submit) {}

  /** The options that show what is inside a program. */
  static final List<String> REPORTS = List.of("compare", "findNonFinite", "profile");

  private final Exchange exchange;
  private final ProgramRequest request;
  private final Options options;
  private final Engine engine;
  private final Executable executable;
  private final Signature signature;
  private final Values values;
  private final boolean random;
  private final RandomLiterals generator;
  private final List<Consumer<Invocation>> settings = new ArrayList<>();

  InvocationReader(
      Exchange exchange,
      ProgramRequest request,
      Engine engine,
      Values values,
      Executable executable) {
    this.exchange = exchange;
    this.request = request;
    this.options = request.options();
    this.engine = engine;
    this.executable = executable;
    this.signature = executable.signature();
    this.values = values;
    this.random = options.flag("random").orElse(false);
    this.generator = new RandomLiterals(seed().orElse(0L));
  }

  Prepared read(boolean keepOnDevice) {
    set(options.count("replicas", 1), Invocation::replicas);
    set(options.count("repeat", 1), Invocation::repeat);
    set(options.flag("compare").filter(on -> on), Invocation::compare);
    set(options.flag("findNonFinite").filter(on -> on), Invocation::findNonFinite);
    set(options.flag("profile").filter(on -> on), Invocation::profile);
    set(options.text("devices").map(this::deviceIds), Invocation::devices);
    set(seed(), Invocation::seed);
    set(options.flag("durable").filter(on -> on), Invocation::durable);
    set(
        Optional.of(options.sizes("dimensions")).filter(it -> !it.isEmpty()),
        Invocation::dimensions);
    set(Optional.of(keepOnDevice).filter(on -> on), Invocation::keepOnDevice);
    if (options.hasGroup("infeed") || request.infeedValue().isPresent()) {
      readInfeed();
    }
    return request.program().model().map(this::ofModel).orElseGet(this::ofExecutable);
  }

  private <T> void set(Optional<T> option, BiConsumer<Invocation, T> setter) {
    option.ifPresent(value -> settings.add(invocation -> setter.accept(invocation, value)));
  }

  private Prepared ofExecutable() {
    if (random && request.arguments().isEmpty() && request.replicaArguments().isEmpty()) {
      return prepared(engine.invoke(executable).randomArguments());
    }
    return withWeights(eachReplica(given -> given.finish(signature, Set.of(), values)), Map.of());
  }

  private Prepared ofModel(ModelLease model) {
    for (String report : REPORTS) {
      if (options.flag(report).orElse(false)) {
        model.checkOwned("ask for " + report);
      }
    }
    Set<Integer> bound = model.weightPositions();
    List<Map<Integer, Value>> given = eachReplica(it -> it.finish(signature, bound, values));
    if (!executable.id().equals(model.executable().id())
        || given.stream().anyMatch(it -> !Collections.disjoint(it.keySet(), bound))) {
      // An experiment with the model's parts, and no call of it.
      model.checkOwned("replace its weights in a call");
      return withWeights(given, model.weights());
    }
    List<List<Value>> inputs = given.stream().map(it -> complete(it, bound)).toList();
    ModelCall call = isPerReplica() ? model.callReplicas(inputs) : model.call(inputs.getFirst());
    options.duration("timeout").ifPresent(call::timeout);
    settings.forEach(call::options);
    return new Prepared(
        abandoned -> call.cancelWhen(abandoned).run(),
        labels -> call.options(it -> it.labels(labels)).submit());
  }

  private Prepared withWeights(List<Map<Integer, Value>> given, Map<Integer, Value> weights) {
    given.forEach(arguments -> weights.forEach(arguments::putIfAbsent));
    List<List<Value>> lists = given.stream().map(it -> complete(it, Set.of())).toList();
    Invocation invocation = engine.invoke(executable);
    return prepared(
        isPerReplica()
            ? invocation.replicaArguments(lists)
            : invocation.arguments(lists.getFirst()));
  }

  private Prepared prepared(Invocation invocation) {
    invocation.owner(exchange.owner());
    options.duration("timeout").ifPresent(invocation::timeout);
    settings.forEach(setting -> setting.accept(invocation));
    return new Prepared(
        abandoned -> invocation.cancelWhen(abandoned).run(),
        labels -> invocation.labels(labels).submit());
  }

  /** What is generated repeats even without a seed. */
  private Optional<Long> seed() {
    boolean generates = random || options.flag("infeed.random").orElse(false);
    return options
        .number("seed", Long.MIN_VALUE)
        .or(() -> generates ? Optional.of(0L) : Optional.empty());
  }

  private List<String> deviceIds(String list) {
    return Arrays.stream(list.split(",", -1))
        .map(String::strip)
        .map(id -> id.contains(":") ? id : executable.platform() + ":" + id)
        .toList();
  }

  private boolean isPerReplica() {
    return request.replicaArguments().isPresent();
  }

  /** The arguments that came for each replica, or one set for all. */
  private List<Map<Integer, Value>> eachReplica(
      Function<GivenArguments, Map<Integer, Value>> finish) {
    if (!isPerReplica()) {
      return List.of(finish.apply(request.arguments()));
    }
    if (!request.arguments().isEmpty()) {
      throw Refusals.invalid("give arguments or replicaArguments, not both");
    }
    List<Map<Integer, Value>> all = new ArrayList<>();
    for (GivenArguments given : request.replicaArguments().orElseThrow()) {
      all.add(Refusals.at("replica " + all.size(), () -> finish.apply(given)));
    }
    return all;
  }

  /** A value for each parameter that is not bound, in order. */
  private List<Value> complete(Map<Integer, Value> known, Set<Integer> bound) {
    List<Shape> shapes =
        random
            ? GivenArguments.shapesOfAll(known, signature, options.sizes("dimensions"))
            : signature.parameters();
    List<Value> all = new ArrayList<>();
    for (int position = 0; position < signature.parameters().size(); position++) {
      if (bound.contains(position)) {
        continue;
      }
      Shape shape = shapes.get(position);
      Value value = known.get(position);
      if (value == null && !random && !(shape instanceof TokenShape)) {
        throw missing(position, known.size(), bound.size());
      }
      all.add(value == null ? generate(shape) : value);
    }
    return all;
  }

  private MillraceException missing(int position, int given, int bound) {
    int count = signature.parameters().size();
    // Random values in place of weights would give nonsense, so a model does not advise them.
    if (request.program().model().isPresent()) {
      return Refusals.invalid(
          "the model takes %d inputs, but %d came, and %s, %s, is missing"
              .formatted(
                  count - bound,
                  given,
                  new ParameterNames(signature).shortName(position),
                  signature.parameters().get(position)));
    }
    return Refusals.invalid(
        ("the module takes %d arguments, but %d came, and argument %d is missing; its signature is"
                + " %s. Send the arguments, or set random to true")
            .formatted(count, given, position, signature));
  }

  private Value generate(Shape shape) {
    exchange.budget().charge(shape);
    return Value.of(generator.next(shape));
  }

  private void readInfeed() {
    Optional<UncheckedValue> value = request.infeedValue();
    if (value.isPresent() == options.flag("infeed.random").orElse(false)) {
      throw Refusals.invalid("infeed needs either a value or \"random\": true");
    }
    long steps =
        options
            .number("infeed.steps", Invocation.ENDLESS)
            .orElseThrow(() -> Refusals.invalid("infeed needs steps: a count, or -1 for endless"));
    if (value.isPresent()) {
      Literal fed = values.forInfeed(value.get(), signature.infeeds()).literal();
      settings.add(invocation -> invocation.infeed(fed, steps));
    } else {
      settings.add(invocation -> invocation.randomInfeed(steps));
    }
  }
}
