package dev.millrace.compiler.memory;

import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * When each buffer holds a value, on one line of time through all nested blocks. A buffer that a
 * loop reads from outside lives until the loop ends.
 */
final class Liveness {
  /** From the time at which a buffer is written to the last at which it is read. */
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

  /** A task that runs inside {@code loopDepth} loops. */
  record Placed(Task task, int loopDepth) {}

  private final Map<TaskBuffer, Interval> intervals = new LinkedHashMap<>();
  private final List<Tie> ties = new ArrayList<>();
  private final List<Placed> tasks = new ArrayList<>();
  private int now;

  Liveness(Block entry) {
    walk(entry, 0);
  }

  /** The buffers that tasks write, in the order in which they start. */
  Map<TaskBuffer, Interval> intervals() {
    return intervals;
  }

  List<Tie> ties() {
    return ties;
  }

  /** All tasks but control flow, in order. */
  List<Placed> tasks() {
    return tasks;
  }

  private void walk(Block block, int loopDepth) {
    for (Task task : block.tasks()) {
      now++;
      switch (task) {
        case Task.While loop -> walk(loop, loopDepth + 1);
        case Task.Conditional conditional -> walk(conditional, loopDepth);
        default -> {
          read(task.reads());
          task.writes().forEach(buffer -> write(buffer, task));
          tasks.add(new Placed(task, loopDepth));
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
    walk(loop.condition(), loopDepth);
    // The loop may end here, and then this state is its result.
    read(current);
    walk(loop.body(), loopDepth);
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
    conditional.blocks().forEach(branch -> walk(branch, loopDepth));
    now++;
    for (int i = 0; i < conditional.writes().size(); i++) {
      write(conditional.writes().get(i), null);
      for (Block branch : conditional.blocks()) {
        ties.add(new Tie(conditional.writes().get(i), branch.results().get(i)));
      }
    }
  }

  private void write(TaskBuffer buffer, @Nullable Task writer) {
    intervals.put(buffer, new Interval(buffer, now, writer));
  }

  private void read(List<TaskBuffer> buffers) {
    for (TaskBuffer buffer : buffers) {
      Interval interval = intervals.get(buffer);
      if (interval != null) {
        interval.end = now;
      }
    }
  }
}
