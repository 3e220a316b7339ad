package dev.millrace.compiler.memory;

import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.stream.IntStream;

/**
 * Runs a scheduled loop two steps at a time when a step cannot overwrite its state, as a stencil
 * cannot. The state then goes back and forth between two buffers, and is never copied.
 *
 * <pre>
 * repeat 2n: b = f(a); a = b   =>   repeat n: b = f(a); a = f(b)
 * </pre>
 */
public final class DoubleBuffering {
  private DoubleBuffering() {}

  public static Block apply(Block block) {
    List<Task> tasks = new ArrayList<>();
    for (Task task : block.tasks()) {
      if (task instanceof Task.While loop && pays(loop)) {
        unroll(loop, tasks);
      } else {
        tasks.add(task.mapBlocks(DoubleBuffering::apply));
      }
    }
    return block.withTasks(tasks);
  }

  private static boolean pays(Task.While loop) {
    return loop.trips().orElse(0) >= 2
        && !loop.involvesHost()
        && loop.body().tasks().stream()
            .allMatch(task -> task instanceof Task.Kernel || task instanceof Task.Copy)
        && IntStream.range(0, loop.state().size())
            .anyMatch(
                i ->
                    needsCopy(
                        loop.body(), loop.state().get(i).current(), loop.body().results().get(i)));
  }

  /** Whether the next value is written while the current one is still needed. */
  private static boolean needsCopy(Block body, TaskBuffer current, TaskBuffer next) {
    if (next.bytes() < TaskBuffer.COSTLY_TO_COPY) {
      return false;
    }
    boolean stillNeeded = body.results().contains(current);
    for (Task task : body.tasks().reversed()) {
      boolean reads = task.reads().contains(current);
      if (task.writes().contains(next)) {
        return stillNeeded || (reads && !InPlace.allows(task, current, next));
      }
      stillNeeded |= reads;
    }
    return false;
  }

  private static void unroll(Task.While loop, List<Task> tasks) {
    long trips = loop.trips().orElseThrow();
    List<TaskBuffer> initial = loop.state().stream().map(Task.Carried::initial).toList();
    List<TaskBuffer> start = trips % 2 == 0 ? initial : step(loop, initial, tasks);
    List<Task> body = new ArrayList<>(loop.body().tasks());
    List<TaskBuffer> results = step(loop, loop.body().results(), body);
    List<Task.Carried> state =
        IntStream.range(0, start.size())
            .mapToObj(
                i ->
                    new Task.Carried(
                        start.get(i), loop.state().get(i).current(), loop.state().get(i).last()))
            .toList();
    tasks.add(
        new Task.While(
            state,
            OptionalLong.of(trips / 2),
            loop.condition(),
            new Block(loop.body().name(), body, results)));
  }

  /** Adds the body once more, on new buffers and the given state, and gives the state after it. */
  private static List<TaskBuffer> step(Task.While loop, List<TaskBuffer> state, List<Task> tasks) {
    Map<TaskBuffer, TaskBuffer> renamed = new HashMap<>();
    for (int i = 0; i < state.size(); i++) {
      renamed.put(loop.state().get(i).current(), state.get(i));
    }
    for (Task task : loop.body().tasks()) {
      task.writes().forEach(buffer -> renamed.put(buffer, buffer.twin()));
      if (task instanceof Task.Kernel kernel) {
        Map<TaskBuffer, TaskBuffer> updates = new HashMap<>();
        kernel
            .updates()
            .forEach(
                (written, base) ->
                    updates.put(
                        renamed.getOrDefault(written, written), renamed.getOrDefault(base, base)));
        tasks.add(
            new Task.Kernel(
                kernel.operation(),
                rename(kernel.operands(), renamed),
                kernel.offsets(),
                rename(kernel.writes(), renamed),
                updates,
                kernel.sources()));
      } else {
        tasks.add(
            new Task.Copy(
                rename(task.reads(), renamed).getFirst(),
                rename(task.writes(), renamed).getFirst()));
      }
    }
    return rename(loop.body().results(), renamed);
  }

  private static List<TaskBuffer> rename(
      List<TaskBuffer> buffers, Map<TaskBuffer, TaskBuffer> renamed) {
    return buffers.stream().map(buffer -> renamed.getOrDefault(buffer, buffer)).toList();
  }
}
