package dev.millrace.compiler.memory;

import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * When each buffer holds a value, on one line of time through all nested blocks. A buffer that a
 * loop reads from outside lives until the loop ends. Branches lie one after the other, and what
 * only a later one reads does not live through those before it.
 */
final class Liveness {
  /** From a buffer's write, or the start of a branch that reads it, to the last read after that. */
  static final class Interval {
    final TaskBuffer buffer;
    final int start;
    int end;

    /** The task that writes it, unless control flow does. */
    final @Nullable Task writer;

    Interval(TaskBuffer buffer, int start, @Nullable Task writer) {
      this.buffer = buffer;
      this.start = start;
      this.end = start;
      this.writer = writer;
    }
  }

  /** Two buffers that must have the same memory. */
  record Tie(TaskBuffer first, TaskBuffer second) {}

  /**
   * A task that runs inside {@code loopDepth} loops.
   *
   * @param branchStart when its block began, if that is a branch
   */
  record Placed(Task task, int loopDepth, int branchStart) {}

  /** The times between a choice and the start of the branch that it took, which never pass. */
  private record Jump(int from, int to) {}

  private static final int NO_BRANCH = Integer.MAX_VALUE;

  private final Map<TaskBuffer, NavigableMap<Integer, Interval>> intervals = new LinkedHashMap<>();
  private final List<Jump> jumps = new ArrayList<>();
  private final List<Tie> ties = new ArrayList<>();
  private final List<Placed> tasks = new ArrayList<>();
  private int now;

  Liveness(Block entry) {
    walk(entry, 0, NO_BRANCH);
  }

  /**
   * The buffers that tasks write, in the order in which they start, each with its intervals by
   * start.
   */
  Map<TaskBuffer, NavigableMap<Integer, Interval>> intervals() {
    return intervals;
  }

  List<Tie> ties() {
    return ties;
  }

  /** All tasks but control flow, in order. */
  List<Placed> tasks() {
    return tasks;
  }

  private void walk(Block block, int loopDepth, int branchStart) {
    for (Task task : block.tasks()) {
      now++;
      switch (task) {
        case Task.While loop -> walk(loop, loopDepth + 1);
        case Task.Conditional conditional -> walk(conditional, loopDepth);
        default -> {
          read(task.reads());
          task.writes().forEach(buffer -> write(buffer, task));
          tasks.add(new Placed(task, loopDepth, branchStart));
          if (task instanceof Task.Kernel kernel) {
            kernel.updates().forEach((written, base) -> ties.add(new Tie(base, written)));
          }
        }
      }
    }
    now++;
    read(block.results());
  }

  private void walk(Task.While loop, int loopDepth) {
    List<TaskBuffer> initial = loop.state().stream().map(Task.Carried::initial).toList();
    List<TaskBuffer> current = loop.state().stream().map(Task.Carried::current).toList();
    read(initial);
    current.forEach(buffer -> write(buffer, null));
    walk(loop.condition(), loopDepth, NO_BRANCH);
    // The loop may end here, and then this state is its result.
    read(current);
    walk(loop.body(), loopDepth, NO_BRANCH);
    List<TaskBuffer> captured = new ArrayList<>(loop.reads());
    captured.removeAll(new HashSet<>(initial));
    read(captured);
    now++;
    for (int i = 0; i < current.size(); i++) {
      TaskBuffer last = loop.state().get(i).last();
      write(last, null);
      for (TaskBuffer same : List.of(initial.get(i), loop.body().results().get(i), last)) {
        ties.add(new Tie(current.get(i), same));
      }
    }
  }

  private void walk(Task.Conditional conditional, int loopDepth) {
    read(List.of(conditional.selector()));
    int choice = now;
    for (Block branch : conditional.blocks()) {
      jumps.add(new Jump(choice, ++now));
      walk(branch, loopDepth, now);
      jumps.removeLast();
    }
    now++;
    for (int i = 0; i < conditional.writes().size(); i++) {
      write(conditional.writes().get(i), null);
      for (Block branch : conditional.blocks()) {
        ties.add(new Tie(conditional.writes().get(i), branch.results().get(i)));
      }
    }
  }

  private void write(TaskBuffer buffer, @Nullable Task writer) {
    intervals.put(buffer, new TreeMap<>(Map.of(now, new Interval(buffer, now, writer))));
  }

  /** Keeps each buffer alive along the way from its write to here. */
  private void read(List<TaskBuffer> buffers) {
    for (TaskBuffer buffer : buffers) {
      NavigableMap<Integer, Interval> own = intervals.get(buffer);
      if (own != null) {
        int start = own.firstKey();
        for (Jump jump : jumps) {
          if (jump.from() >= start) {
            cover(buffer, own, start, jump.from());
            start = jump.to();
          }
        }
        cover(buffer, own, start, now);
      }
    }
  }

  private static void cover(
      TaskBuffer buffer, NavigableMap<Integer, Interval> own, int start, int end) {
    Interval interval = own.computeIfAbsent(start, _ -> new Interval(buffer, start, null));
    interval.end = Math.max(interval.end, end);
    own.subMap(start, false, end, true).clear();
  }
}
