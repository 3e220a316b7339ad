package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.Operation;
import dev.millrace.compiler.plan.Allocation;
import dev.millrace.compiler.plan.Target;
import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.DeadTasks;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.compiler.task.TaskProgram;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Turns a normalized module into tasks. Holds what all of its computations share. */
public final class Lowering {
  /** A computation is lowered once for each place that calls it, and nesting multiplies those. */
  private static final long MAX_REPEATED_INSTRUCTIONS = 500_000;

  private final Target target;
  private final FixedValues fixed;
  private final Set<TaskBuffer> hostInputs = new HashSet<>();
  private final Map<TaskBuffer, Allocation> given = new LinkedHashMap<>();
  private final Map<ArrayLiteral, TaskBuffer> constants = new HashMap<>();
  private final Map<Operation, Operation> operations = new HashMap<>();
  private final Map<Computation, FusionPlan> fusionPlans = new HashMap<>();

  private long repeatedInstructions;

  private Lowering(Target target, FixedValues fixed) {
    this.target = target;
    this.fixed = fixed;
  }

  /**
   * Lowers a module.
   *
   * @param packs whether to pack the weights, constants and loop invariants that products read
   */
  public static TaskProgram lower(
      HloModule module, Set<Integer> weights, Target target, boolean packs) {
    Lowering lowering =
        new Lowering(target, packs ? FixedValues.of(module, weights) : FixedValues.none());
    Computation entry = module.entry();
    Scope scope = new Scope(lowering, entry, 0);
    List<List<Leaf>> arguments = new ArrayList<>();
    for (int parameter = 0; parameter < entry.parameters().size(); parameter++) {
      List<Leaf> leaves = new ArrayList<>();
      for (ArrayShape shape : entry.parameters().get(parameter).shape().leaves()) {
        TaskBuffer buffer = TaskBuffer.onDevice(shape);
        lowering.given.put(
            buffer, new Allocation.Argument(parameter, leaves.size(), shape.byteSize()));
        leaves.add(new Leaf(scope, shape, null).in(buffer));
      }
      arguments.add(leaves);
    }
    Block block = scope.block(scope.run(arguments).stream().map(Leaf::device).toList());
    Block live = DeadTasks.remove(block);
    Set<TaskBuffer> used = new HashSet<>();
    for (Block nested : lowering.hostInputs.isEmpty() ? List.<Block>of() : live.withNested()) {
      used.addAll(nested.results());
      nested.tasks().forEach(task -> used.addAll(task.reads()));
    }
    used.retainAll(lowering.hostInputs);
    return new TaskProgram(live, lowering.given, used.size());
  }

  void noteHostInput(TaskBuffer buffer) {
    hostInputs.add(buffer);
  }

  /** Begins one more lowering of a computation. */
  FusionPlan begin(Computation computation) {
    repeatedInstructions +=
        fusionPlans.containsKey(computation) ? computation.instructions().size() : 0;
    if (repeatedInstructions > MAX_REPEATED_INSTRUCTIONS) {
      throw new HloException(
          Fault.TOO_LARGE,
          computation.root(),
          "loops and branches that share computations repeat more than "
              + MAX_REPEATED_INSTRUCTIONS
              + " instructions");
    }
    return fusionPlans.computeIfAbsent(
        computation, _ -> new FusionPlan(computation, target, fixed));
  }

  /** The kernels of a model's repeated layers differ only in their operands, so share the rest. */
  Task.Kernel share(Task.Kernel kernel) {
    return kernel.withOperation(operations.computeIfAbsent(kernel.operation(), first -> first));
  }

  TaskBuffer constant(ArrayLiteral value) {
    return constants.computeIfAbsent(
        value,
        _ -> {
          TaskBuffer buffer = TaskBuffer.onDevice(value.shape());
          given.put(buffer, new Allocation.Constant(value));
          return buffer;
        });
  }
}
