package dev.millrace.runtime;

import dev.millrace.runtime.feed.FeedOptions;
import dev.millrace.runtime.step.Boundaries;
import java.util.Optional;
import java.util.concurrent.Executor;

/**
 * How to run.
 *
 * @param boundaries absent, the steps of a loop follow each other unseen
 * @param threads must start each task at once, on a platform thread: the tasks wait for each other
 */
public record ReplicaOptions(
    int repeat,
    long seed,
    boolean profile,
    FeedOptions feeds,
    Optional<Boundaries> boundaries,
    Executor threads) {}
