package dev.millrace.runtime;

import dev.millrace.runtime.feed.FeedOptions;
import java.util.concurrent.Executor;

/**
 * How to run.
 *
 * @param threads must start each task at once, on a platform thread: the tasks wait for each other
 */
public record ReplicaOptions(
    int repeat, long seed, boolean profile, FeedOptions feeds, Executor threads) {}
