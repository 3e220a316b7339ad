package dev.millrace.compiler.fuse;

import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Interruption;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Joins kernels into clusters in one sweep. A kernel may join a cluster that it reads from or
 * shares an input with, if it can move up to the cluster or the cluster can move down to it; so the
 * order stays valid without any search for cycles.
 *
 * @param <C> what a cluster holds
 */
final class Clustering<C> {
  /** What may be joined, and how. */
  interface Rule<C> {
    default boolean accepts(Task.Kernel kernel) {
      return fillsItsBuffers(kernel);
    }

    C start(Task.Kernel kernel);

    Optional<C> join(C earlier, Task.Kernel later);

    /** The cluster's task. Only buffers that are {@code neededOutside} must be written. */
    Task finish(C cluster, Predicate<TaskBuffer> neededOutside);
  }

  private static final int MAX_CANDIDATES = 6;
  private static final int MAX_SIBLINGS = 3;

  private final class Cluster {
    final Task first;
    @Nullable C contents;
    int position;

    /**
     * Whether a later task needs its results, or its inputs' memory, so that it cannot move down.
     */
    boolean isHeld;

    Cluster(Task first) {
      this.first = first;
    }
  }

  private final Rule<C> rule;
  private final List<Cluster> clusters = new ArrayList<>();
  private final Map<TaskBuffer, Cluster> writers = new HashMap<>();
  private final Map<TaskBuffer, List<Cluster>> recentReaders = new HashMap<>();
  private final Map<TaskBuffer, List<Cluster>> allReaders = new HashMap<>();
  private final Set<TaskBuffer> neededOutside = new HashSet<>();
  private int nextPosition;

  private Clustering(Rule<C> rule) {
    this.rule = rule;
  }

  static <C> Block apply(Block block, Rule<C> rule) {
    Clustering<C> clustering = new Clustering<>(rule);
    clustering.neededOutside.addAll(block.results());
    block.tasks().forEach(task -> clustering.add(task.mapBlocks(nested -> apply(nested, rule))));
    return block.withTasks(clustering.finish());
  }

  private List<Task> finish() {
    return clusters.stream()
        .sorted(Comparator.comparingInt(cluster -> cluster.position))
        .map(
            cluster ->
                cluster.contents == null
                    ? cluster.first
                    : rule.finish(cluster.contents, neededOutside::contains))
        .toList();
  }

  private void add(Task task) {
    Interruption.check();
    List<TaskBuffer> reads = task.reads();
    Task.Kernel joinable =
        task instanceof Task.Kernel kernel && rule.accepts(kernel) ? kernel : null;
    Cluster home = joinable == null ? null : join(joinable, reads);
    if (home == null) {
      home = new Cluster(task);
      home.contents = joinable == null ? null : rule.start(joinable);
      home.position = nextPosition++;
      clusters.add(home);
    }
    for (TaskBuffer buffer : reads) {
      Cluster writer = writers.get(buffer);
      if (writer != null && !writer.equals(home)) {
        writer.isHeld = true;
        neededOutside.add(buffer);
      }
      if (buffer.bytes() >= TaskBuffer.COSTLY_TO_COPY) {
        allReaders.computeIfAbsent(buffer, _ -> new ArrayList<>()).add(home);
      }
      List<Cluster> readers = recentReaders.computeIfAbsent(buffer, _ -> new ArrayList<>());
      if (joinable != null && !readers.contains(home)) {
        readers.addFirst(home);
        readers.subList(Math.min(readers.size(), MAX_SIBLINGS), readers.size()).clear();
      }
    }
    for (TaskBuffer buffer : task.overwrites()) {
      allReaders.getOrDefault(buffer, List.of()).forEach(reader -> reader.isHeld = true);
      allReaders.remove(buffer);
    }
    for (TaskBuffer buffer : task.writes()) {
      writers.put(buffer, home);
    }
  }

  /**
   * Loops that write part of a buffer stay alone: what is in the rest is not theirs to reason on.
   */
  private static boolean fillsItsBuffers(Task.Kernel kernel) {
    if (!(kernel.operation() instanceof Loop loop) || !kernel.updates().isEmpty()) {
      return false;
    }
    long parallelPoints = LoopPoints.parallel(loop);
    return loop.stores().stream()
            .allMatch(
                store ->
                    kernel.operands().get(store.operand()).shape().elementCount() == loop.points())
        && loop.results().stream()
            .allMatch(
                store ->
                    kernel.operands().get(store.operand()).shape().elementCount()
                        == parallelPoints);
  }

  private @Nullable Cluster join(Task.Kernel kernel, List<TaskBuffer> reads) {
    List<Cluster> producers =
        reads.stream()
            .filter(writers::containsKey)
            .map(writers::get)
            .distinct()
            .sorted(Comparator.comparingInt(cluster -> -cluster.position))
            .toList();
    Set<Cluster> candidates = new LinkedHashSet<>(producers);
    reads.stream()
        .sorted(Comparator.comparingLong(buffer -> -buffer.bytes()))
        .forEach(buffer -> candidates.addAll(recentReaders.getOrDefault(buffer, List.of())));
    for (Cluster candidate :
        candidates.stream()
            .filter(cluster -> cluster.contents != null)
            .limit(MAX_CANDIDATES)
            .toList()) {
      boolean movesUp = producers.isEmpty() || producers.getFirst().position <= candidate.position;
      C contents = candidate.contents;
      Optional<C> joined =
          contents != null && (movesUp || !candidate.isHeld)
              ? rule.join(contents, kernel)
              : Optional.empty();
      if (joined.isPresent()) {
        candidate.contents = joined.get();
        candidate.position = movesUp ? candidate.position : nextPosition++;
        return candidate;
      }
    }
    return null;
  }
}
