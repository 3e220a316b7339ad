package dev.millrace.compiler.task;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * The tasks of one computation, each after those that it reads from. They may read the buffers of
 * enclosing blocks.
 *
 * @param name the computation's name
 */
public record Block(String name, List<Task> tasks, List<TaskBuffer> results) {
  public static final Block EMPTY = new Block("", List.of(), List.of());

  public Block withTasks(List<Task> newTasks) {
    return new Block(name, newTasks, results);
  }

  /** The buffers that this block reads and does not write. */
  public Set<TaskBuffer> captured() {
    Set<TaskBuffer> captured = new LinkedHashSet<>(results);
    Set<TaskBuffer> written = new HashSet<>();
    for (Task task : tasks) {
      captured.addAll(task.reads());
      written.addAll(task.writes());
    }
    captured.removeAll(written);
    return captured;
  }

  /** This block and all that are nested in it, each before its own. */
  public List<Block> withNested() {
    List<Block> blocks = new ArrayList<>(List.of(this));
    tasks.forEach(task -> task.blocks().forEach(nested -> blocks.addAll(nested.withNested())));
    return blocks;
  }
}
