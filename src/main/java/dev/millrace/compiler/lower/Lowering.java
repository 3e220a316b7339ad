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
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Turns a normalized module into tasks. Holds what all of its computations share. */
public final class Lowering {
  /** A computation is lowered once for each place that calls it, and nesting multiplies those. */
  private static final long MAX_REPEATED_INSTRUCTIONS = 500_000;

  private final Target target;
  private final boolean declusters;
  private final Map<TaskBuffer, Allocation> given = new LinkedHashMap<>();
  private final Map<ArrayLiteral, TaskBuffer> constants = new HashMap<>();
  private final Map<Operation, Operation> operations = new HashMap<>();
  private final Map<Computation, FusionPlan> fusionPlans = new HashMap<>();

  private long repeatedInstructions;

  private Lowering(Target target, boolean declusters) {
    this.target = target;
    this.declusters = declusters;
  }

  /**
   * Lowers a module.
   *
   * @param decluster whether the host computes cheap values again instead of copying them
   */
  public static TaskProgram lower(HloModule module, Target target, boolean decluster) {
    Lowering lowering = new Lowering(target, decluster);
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
    return new TaskProgram(DeadTasks.remove(block), lowering.given);
  }

  Target target() {
    return target;
  }

  boolean declusters() {
    return declusters;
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
    return fusionPlans.computeIfAbsent(computation, _ -> new FusionPlan(computation, target));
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
