package dev.millrace.engine;

import dev.millrace.runtime.feed.InfeedSource;
import java.time.Duration;
import java.util.List;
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
    String owner) {
  sealed interface Arguments {}

  record Shared(List<Value> values) implements Arguments {}

  record PerReplica(List<List<Value>> values) implements Arguments {}

  record Random() implements Arguments {}
}
