package dev.millrace.compiler.memory;

import dev.millrace.compiler.plan.KernelOrigin;
import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Instruction;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Numbers kernels as they are met, and follows their results to the kernels that read them. */
final class KernelFlow {
  /** Keeps a long chain of host steps linear. It only thins out a drawing. */
  private static final int MAX_WRITERS = 16;

  private final Map<TaskBuffer, List<Integer>> writers = new HashMap<>();
  private int kernels;

  KernelOrigin next(List<Instruction> computed, List<TaskBuffer> reads, List<TaskBuffer> writes) {
    KernelOrigin origin = new KernelOrigin(kernels++, computed, writersOf(reads));
    writes.forEach(buffer -> writers.put(buffer, List.of(origin.number())));
    return origin;
  }

  /** Called before the tasks inside. */
  void enter(Task task) {
    if (task instanceof Task.While loop) {
      loop.state().forEach(it -> pass(List.of(it.initial()), List.of(it.current())));
    }
  }

  /** Called after the tasks inside. */
  void leave(Task task) {
    switch (task) {
      case Task.Kernel _ -> {}
      case Task.While loop -> passResults(List.of(loop.body()), loop.writes());
      case Task.Conditional choice -> passResults(choice.blocks(), choice.writes());
      default -> pass(task.reads(), task.writes());
    }
  }

  private void passResults(List<Block> blocks, List<TaskBuffer> outputs) {
    for (int i = 0; i < outputs.size(); i++) {
      int leaf = i;
      pass(blocks.stream().map(it -> it.results().get(leaf)).toList(), List.of(outputs.get(i)));
    }
  }

  private void pass(List<TaskBuffer> from, List<TaskBuffer> to) {
    List<Integer> all = writersOf(from);
    List<Integer> latest = all.subList(Math.max(0, all.size() - MAX_WRITERS), all.size());
    to.forEach(buffer -> writers.put(buffer, latest));
  }

  private List<Integer> writersOf(List<TaskBuffer> buffers) {
    return buffers.stream()
        .flatMap(buffer -> writers.getOrDefault(buffer, List.of()).stream())
        .distinct()
        .sorted()
        .toList();
  }
}
