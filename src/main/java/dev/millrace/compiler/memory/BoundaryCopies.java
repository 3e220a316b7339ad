package dev.millrace.compiler.memory;

import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * Copies every value that crosses the edge of a block: loop state, the results of branches, and the
 * program's results. Then those can always share memory with what they become, and {@link
 * Coalescing} removes the copies that were not needed.
 */
final class BoundaryCopies {
  private BoundaryCopies() {}

  static Block insert(Block block) {
    return copyResults(insertNested(block));
  }

  private static Block insertNested(Block block) {
    List<Task> tasks = new ArrayList<>();
    for (Task task : block.tasks()) {
      if (task instanceof Task.While loop) {
        List<Task.Carried> state =
            loop.state().stream()
                .map(c -> new Task.Carried(copy(c.initial(), tasks), c.current(), c.last()))
                .toList();
        // Twice, so that all of the next state is safe before any of the old is overwritten.
        tasks.add(
            new Task.While(
                state,
                loop.trips(),
                insertNested(loop.condition()),
                copyResults(insert(loop.body()))));
      } else {
        tasks.add(task.mapBlocks(BoundaryCopies::insert));
      }
    }
    return block.withTasks(tasks);
  }

  private static Block copyResults(Block block) {
    List<Task> tasks = new ArrayList<>(block.tasks());
    List<TaskBuffer> results = block.results().stream().map(result -> copy(result, tasks)).toList();
    return new Block(block.name(), tasks, results);
  }

  private static TaskBuffer copy(TaskBuffer buffer, List<Task> tasks) {
    Task.Copy copy = new Task.Copy(buffer, buffer.twin());
    tasks.add(copy);
    return copy.to();
  }
}
