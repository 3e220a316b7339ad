package dev.millrace.server.api;

import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.GivenArguments;
import dev.millrace.engine.Invocation;
import dev.millrace.engine.Value;
import dev.millrace.server.http.Exchange;
import dev.millrace.server.http.Options;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.Signature;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.format.RandomLiterals;
import dev.millrace.tensor.format.Refusals;
import dev.millrace.tensor.format.UncheckedValue;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Turns a request to execute into the engine's description of it. */
final class InvocationReader {
  static final List<String> OPTIONS =
      List.of(
          "arguments",
          "replicaArguments",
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
          "async");

  private final Exchange exchange;
  private final ProgramRequest request;
  private final Options options;
  private final Executable executable;
  private final Signature signature;
  private final Map<Integer, Value> bound;
  private final Values values;
  private final Invocation invocation;
  private final boolean random;
  private final RandomLiterals generator;

  InvocationReader(
      Exchange exchange,
      ProgramRequest request,
      Engine engine,
      Values values,
      Executable executable,
      Map<Integer, Value> bound) {
    this.exchange = exchange;
    this.request = request;
    this.options = request.options();
    this.executable = executable;
    this.signature = executable.signature();
    this.bound = bound;
    this.values = values;
    this.invocation = engine.invoke(executable).owner(exchange.owner());
    this.random = options.flag("random").orElse(false);
    this.generator = new RandomLiterals(seed().orElse(0L));
  }

  Invocation read() {
    options.count("replicas", 1).ifPresent(invocation::replicas);
    options.count("repeat", 1).ifPresent(invocation::repeat);
    options.duration("timeout").ifPresent(invocation::timeout);
    options.flag("compare").ifPresent(invocation::compare);
    options.flag("findNonFinite").ifPresent(invocation::findNonFinite);
    options.flag("profile").ifPresent(invocation::profile);
    options.text("devices").map(this::deviceIds).ifPresent(invocation::devices);
    seed().ifPresent(invocation::seed);
    readArguments();
    if (options.hasGroup("infeed") || request.infeedValue().isPresent()) {
      readInfeed();
    }
    return invocation;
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

  private void readArguments() {
    GivenArguments shared = request.arguments();
    Optional<List<GivenArguments>> each = request.replicaArguments();
    if (each.isPresent() && !shared.isEmpty()) {
      throw Refusals.invalid("give arguments or replicaArguments, not both");
    }
    if (each.isPresent()) {
      List<List<Value>> lists = new ArrayList<>();
      for (GivenArguments given : each.get()) {
        lists.add(Refusals.at("replica " + lists.size(), () -> complete(given)));
      }
      invocation.replicaArguments(lists);
    } else if (random && shared.isEmpty() && bound.isEmpty()) {
      invocation.randomArguments();
    } else {
      invocation.arguments(complete(shared));
    }
  }

  private List<Value> complete(GivenArguments given) {
    Map<Integer, Value> known = given.finish(signature, bound, values);
    List<Value> all = new ArrayList<>();
    for (Shape shape : signature.parameters()) {
      Value value = known.get(all.size());
      if (value == null && !random && !(shape instanceof TokenShape)) {
        throw Refusals.invalid(
            ("the module takes %d arguments, but %d came, and argument %d is missing; its signature"
                    + " is %s. Send the arguments, or set random to true")
                .formatted(signature.parameters().size(), known.size(), all.size(), signature));
      }
      all.add(value == null ? generate(shape) : value);
    }
    return all;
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
      invocation.infeed(values.forInfeed(value.get(), signature).literal(), steps);
    } else {
      invocation.randomInfeed(steps);
    }
  }
}
