package dev.millrace.compiler.task;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * Drops the tasks and the loop state that neither a result nor an effect needs. Among them is the
 * device's copy of whatever only the host turned out to use, such as a loop's counter.
 */
public final class DeadTasks {
  private final Map<TaskBuffer, List<TaskBuffer>> needs = new HashMap<>();
  private final Deque<TaskBuffer> pending = new ArrayDeque<>();
  private final Set<TaskBuffer> live = new HashSet<>();

  private DeadTasks() {}

  public static Block remove(Block entry) {
    DeadTasks analysis = new DeadTasks();
    analysis.pending.addAll(entry.results());
    entry.withNested().forEach(block -> block.tasks().forEach(analysis::record));
    while (!analysis.pending.isEmpty()) {
      TaskBuffer buffer = analysis.pending.pop();
      if (analysis.live.add(buffer)) {
        analysis.pending.addAll(analysis.needs.getOrDefault(buffer, List.of()));
      }
    }
    return analysis.prune(entry);
  }

  private void record(Task task) {
    List<TaskBuffer> toRun =
        switch (task) {
          case Task.While loop -> loop.condition().results();
          case Task.Conditional conditional -> List.of(conditional.selector());
          default -> task.reads();
        };
    if (mustRun(task)) {
      pending.addAll(toRun);
    }
    List<TaskBuffer> writes = task.writes();
    for (int i = 0; i < writes.size(); i++) {
      List<TaskBuffer> needed = new ArrayList<>(toRun);
      if (task instanceof Task.While loop) {
        Task.Carried carried = loop.state().get(i);
        needs.put(carried.current(), List.of(carried.initial(), loop.body().results().get(i)));
        needed.add(carried.current());
      } else {
        for (Block branch : task.blocks()) {
          needed.add(branch.results().get(i));
        }
      }
      needs.put(writes.get(i), needed);
    }
  }

  /** A loop that may never end must not seem to, just because its state does not change. */
  private static boolean mustRun(Task task) {
    return task.hasEffect() || (task instanceof Task.While loop && loop.trips().isEmpty());
  }

  private Block prune(Block block) {
    return block.withTasks(
        block.tasks().stream()
            .filter(task -> mustRun(task) || task.writes().stream().anyMatch(live::contains))
            .map(task -> withoutDeadResults(task.mapBlocks(this::prune)))
            .toList());
  }

  private Task withoutDeadResults(Task task) {
    return switch (task) {
      case Task.While loop -> {
        List<Integer> kept =
            livePositions(loop.state().stream().map(Task.Carried::current).toList());
        yield new Task.While(
            pick(loop.state(), kept), loop.trips(), loop.condition(), pick(loop.body(), kept));
      }
      case Task.Conditional conditional -> {
        List<Integer> kept = livePositions(conditional.writes());
        yield new Task.Conditional(
            conditional.selector(),
            conditional.blocks().stream().map(branch -> pick(branch, kept)).toList(),
            pick(conditional.writes(), kept));
      }
      default -> task;
    };
  }

  private List<Integer> livePositions(List<TaskBuffer> buffers) {
    return IntStream.range(0, buffers.size())
        .filter(i -> live.contains(buffers.get(i)))
        .boxed()
        .toList();
  }

  private static Block pick(Block block, List<Integer> positions) {
    return new Block(block.name(), block.tasks(), pick(block.results(), positions));
  }

  private static <T> List<T> pick(List<T> all, List<Integer> positions) {
    return positions.stream().map(all::get).toList();
  }
}
