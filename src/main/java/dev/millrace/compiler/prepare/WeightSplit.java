package dev.millrace.compiler.prepare;

import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.LoopAxes;
import dev.millrace.compiler.kernel.Operation;
import dev.millrace.compiler.kernel.ProductOperation;
import dev.millrace.compiler.plan.Allocation;
import dev.millrace.compiler.plan.Recipe;
import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.DeadTasks;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.compiler.task.TaskProgram;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/**
 * Splits a program into what is prepared once and what runs for each call. Kernels that read only
 * weights and constants become {@link Recipe}s.
 */
public final class WeightSplit {
  /** Recipes are compared as trees. */
  private static final int MAX_RECIPE_KERNELS = 128;

  /** No request's time limit covers preparation, so each of its kernels must end soon. */
  private static final double MAX_WORK = 0x1p35;

  private static final long SMALL_BYTES = 16 << 10;

  private record Known(Recipe recipe, int kernels) {}

  private final Map<TaskBuffer, Known> known = new HashMap<>();
  private final Map<TaskBuffer, Allocation> given = new LinkedHashMap<>();
  private final Set<TaskBuffer> packed;
  private final Set<TaskBuffer> overwritten = new HashSet<>();

  private WeightSplit(Block entry) {
    packed = PackingHoisting.packedOperands(entry);
    for (Block block : entry.withNested()) {
      for (Task task : block.tasks()) {
        if (task instanceof Task.Kernel kernel) {
          overwritten.addAll(kernel.updates().values());
        }
      }
    }
  }

  /**
   * Splits a program.
   *
   * @param weights the number of the weight that each bound parameter is
   * @param computes false leaves every kernel in the run
   */
  public static TaskProgram apply(
      TaskProgram program, Map<Integer, Integer> weights, boolean computes) {
    WeightSplit split = new WeightSplit(program.entry());

    program.given().forEach((buffer, allocation) -> split.note(buffer, allocation, weights));
    boolean mayLeave = computes && !(weights.isEmpty() && split.packed.isEmpty());
    Block entry = mayLeave ? DeadTasks.remove(split.remaining(program.entry())) : program.entry();
    return new TaskProgram(entry, split.given, program.hostInputs());
  }

  private void note(TaskBuffer buffer, Allocation allocation, Map<Integer, Integer> weights) {
    Recipe recipe =
        switch (allocation) {
          case Allocation.Constant constant -> new Recipe.Embedded(constant.value());
          case Allocation.Argument it when weights.containsKey(it.parameter()) ->
              new Recipe.Weight(
                  Objects.requireNonNull(weights.get(it.parameter())), it.leaf(), buffer.shape());
          default -> null;
        };
    given.put(buffer, allocation);
    if (recipe != null) {
      known.put(buffer, new Known(recipe, 0));
      // As a recipe, a large constant is loaded once for all the sizes of a program.
      if (recipe.readsWeights() || buffer.bytes() > SMALL_BYTES) {
        given.put(buffer, new Allocation.Prepared(recipe));
      }
    }
  }

  private Block remaining(Block block) {
    List<Task> tasks = new ArrayList<>();
    for (Task task : block.tasks()) {
      if (!(task instanceof Task.Kernel kernel && isPreparable(kernel) && prepare(kernel))) {
        tasks.add(task.mapBlocks(this::remaining));
      }
    }
    return block.withTasks(tasks);
  }

  private boolean isPreparable(Task.Kernel kernel) {
    List<TaskBuffer> reads = kernel.reads();
    double work =
        switch (kernel.operation()) {
          case Loop loop -> (double) loop.points();
          case ProductOperation product -> product.multiplications();
          default -> Double.POSITIVE_INFINITY;
        };
    // What is larger than its inputs is quicker to compute again than to read from memory.
    return known.keySet().containsAll(reads)
        && kernel.updates().isEmpty()
        && kernel.writes().stream().noneMatch(overwritten::contains)
        && work <= MAX_WORK
        && (packed.containsAll(kernel.writes())
            || bytes(kernel.writes()) <= bytes(reads) + SMALL_BYTES);
  }

  /** Notes the recipes of what a kernel writes, and says whether it leaves the run. */
  private boolean prepare(Task.Kernel kernel) {
    List<Recipe.Ingredient> operands = new ArrayList<>();
    int kernels = 1;
    boolean readsWeights = false;
    for (TaskBuffer buffer : kernel.operands()) {
      if (kernel.writes().contains(buffer)) {
        operands.add(new Recipe.Written(buffer.shape()));
      } else {
        Known input = Objects.requireNonNull(known.get(buffer));
        long offset = kernel.offsets().getOrDefault(operands.size(), 0L);
        operands.add(new Recipe.Read(input.recipe(), offset));
        kernels += input.kernels();
        readsWeights |= input.recipe().readsWeights();
      }
    }
    if (kernels > MAX_RECIPE_KERNELS) {
      return false;
    }
    // Of the work on constants alone, folding has taken what is worth keeping.
    boolean leaves = readsWeights || packed.containsAll(kernel.writes());
    Operation operation =
        kernel.operation() instanceof Loop loop ? LoopAxes.simplify(loop, 0) : kernel.operation();
    for (TaskBuffer buffer : kernel.writes()) {
      Recipe recipe =
          new Recipe.Computed(operation, List.copyOf(operands), kernel.operands().indexOf(buffer));
      known.put(buffer, new Known(recipe, kernels));
      if (leaves) {
        given.put(buffer, new Allocation.Prepared(recipe));
      }
    }
    return leaves;
  }

  private static long bytes(List<TaskBuffer> buffers) {
    return buffers.stream().distinct().mapToLong(TaskBuffer::bytes).sum();
  }
}
