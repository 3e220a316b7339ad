package dev.millrace.runtime;

import java.util.Optional;
import java.util.concurrent.Executor;

/**
 * How to run.
 *
 * @param job what the log calls the execution
 * @param infeed absent, a client feeds
 * @param infeedDepth the most values that wait on a device for one replica
 * @param threads must start each task at once, on a platform thread: the tasks wait for each other
 */
public record ReplicaOptions(
    String job,
    int repeat,
    long seed,
    boolean profile,
    Optional<InfeedSource> infeed,
    int infeedDepth,
    OutfeedLog outfeed,
    Executor threads) {}
