package dev.millrace.compiler.prepare;

import dev.millrace.compiler.kernel.Convolution;
import dev.millrace.compiler.kernel.ProductOperation;
import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Packs a matrix that a loop does not change once, before the loop. */
public final class PackingHoisting {
  private final Set<TaskBuffer> packed;

  private PackingHoisting(Set<TaskBuffer> packed) {
    this.packed = packed;
  }

  public static Block apply(Block entry) {
    Set<TaskBuffer> packed = packedOperands(entry);
    return packed.isEmpty() ? entry : new PackingHoisting(packed).hoistWithin(entry);
  }

  /** The buffers that products read as packed matrices. */
  static Set<TaskBuffer> packedOperands(Block entry) {
    Set<TaskBuffer> packed = new HashSet<>();
    for (Block block : entry.withNested()) {
      for (Task task : block.tasks()) {
        if (task instanceof Task.Kernel kernel
            && kernel.operation() instanceof ProductOperation product
            && product.right().isPacked()) {
          packed.add(kernel.operands().get(1));
          if (product instanceof Convolution convolution && convolution.winograd().isPresent()) {
            packed.add(kernel.operands().get(Convolution.TRANSFORMED_KERNEL));
          }
        }
      }
    }
    return packed;
  }

  private Block hoistWithin(Block block) {
    List<Task> tasks = new ArrayList<>();
    for (Task original : block.tasks()) {
      Task task = original.mapBlocks(this::hoistWithin);
      if (task instanceof Task.While loop) {
        Set<TaskBuffer> changing = new HashSet<>();
        loop.state().forEach(carried -> changing.add(carried.current()));
        task = loop.mapBlocks(nested -> withoutPacking(nested, changing, tasks));
      }
      tasks.add(task);
    }
    return block.withTasks(tasks);
  }

  private Block withoutPacking(Block block, Set<TaskBuffer> changing, List<Task> before) {
    List<Task> inside = new ArrayList<>();
    for (Task task : block.tasks()) {
      if (task instanceof Task.Kernel
          && packed.containsAll(task.writes())
          && task.reads().stream().noneMatch(changing::contains)) {
        before.add(task);
      } else {
        changing.addAll(task.writes());
        inside.add(task);
      }
    }
    return block.withTasks(inside);
  }
}
