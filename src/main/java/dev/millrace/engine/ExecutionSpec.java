package dev.millrace.engine;

import dev.millrace.runtime.feed.InfeedSource;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.function.BooleanSupplier;

/** What an {@link Invocation} has collected. */
record ExecutionSpec(
    Executable executable,
    Arguments arguments,
    OptionalInt replicas,
    List<String> devices,
    long seed,
    Optional<InfeedSource> infeed,
    int repeat,
    Optional<Duration> timeout,
    BooleanSupplier abandoned,
    boolean keepOnDevice,
    boolean compare,
    boolean findNonFinite,
    boolean profile,
    String owner,
    boolean durable,
    Map<String, String> labels) {
  sealed interface Arguments {}

  record Shared(List<Value> values) implements Arguments {}

  record PerReplica(List<List<Value>> values) implements Arguments {}

  record Random() implements Arguments {}

  /** One that no invocation has described. Its arguments and devices are yet to be given. */
  static ExecutionSpec of(
      Executable executable,
      long seed,
      Optional<InfeedSource> infeed,
      boolean keepOnDevice,
      String owner,
      boolean durable) {
    return new ExecutionSpec(
        executable,
        new Random(),
        OptionalInt.empty(),
        List.of(),
        seed,
        infeed,
        1,
        Optional.empty(),
        () -> false,
        keepOnDevice,
        false,
        false,
        false,
        owner,
        durable,
        Map.of());
  }

  ExecutionSpec withoutArguments() {
    return with(executable, List.of(), List.of());
  }

  ExecutionSpec with(Executable other, List<List<Value>> values, List<String> on) {
    return new ExecutionSpec(
        other,
        new PerReplica(values),
        OptionalInt.empty(),
        on,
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
}
