package dev.millrace.compiler.lower;

import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** Lowers a conditional. The host takes the branch if it has work in one. */
final class ConditionalLowering {
  private static final ArrayShape INDEX = ArrayShape.of(ElementType.S32);

  private ConditionalLowering() {}

  static List<Leaf> lower(Scope scope, Instruction conditional) {
    List<Computation> computations =
        conditional.attributes(Attributes.Conditional.class).branches();
    List<Scope> branches = new ArrayList<>();
    List<List<Leaf>> outcomes = new ArrayList<>();
    for (Computation computation : computations) {
      branches.add(scope.nested(computation, false));
      outcomes.add(
          branches.getLast().run(List.of(scope.leaves(conditional.operand(branches.size())))));
    }
    List<Leaf> results = new ArrayList<>(outcomes.getFirst());
    // What every branch merely hands back needs no buffer of its own.
    List<Integer> differing =
        IntStream.range(0, results.size())
            .filter(
                i ->
                    outcomes.stream().anyMatch(o -> !o.get(i).equals(results.get(i)))
                        || outcomes.size() == 1)
            .boxed()
            .toList();
    List<Block> blocks = new ArrayList<>();
    for (int b = 0; b < branches.size(); b++) {
      blocks.add(
          branches
              .get(b)
              .block(differing.stream().map(outcomes.get(b)::get).map(Leaf::device).toList()));
    }
    List<TaskBuffer> outputs = new ArrayList<>();
    for (int i : differing) {
      outputs.add(TaskBuffer.onDevice(results.get(i).shape()));
      results.set(i, new Leaf(scope, results.get(i).shape(), null).in(outputs.getLast()));
    }
    Instruction selector = conditional.operand(0);
    boolean onHost = branches.stream().anyMatch(Scope::involvesHost);
    boolean isPredicate = selector.arrayShape().type() == ElementType.PRED;
    TaskBuffer chosen = onHost ? scope.leaf(selector).host() : scope.device(selector);
    // As an index, false is 0, so the false branch comes first.
    scope.emit(
        isPredicate
            ? new Task.Conditional(asIndex(scope, selector, chosen), blocks.reversed(), outputs)
            : new Task.Conditional(chosen, blocks, outputs));
    return results;
  }

  private static TaskBuffer asIndex(Scope scope, Instruction selector, TaskBuffer predicate) {
    if (!predicate.isOnHost()) {
      return scope.map(selector, INDEX, (kernel, _) -> kernel.readScalar(selector));
    }
    TaskBuffer index = TaskBuffer.onHost(INDEX);
    Instruction convert =
        new Instruction(
            selector.name(),
            Opcode.CONVERT,
            INDEX,
            List.of(selector),
            Attributes.None.NONE,
            selector.origin());
    scope.emit(new Task.Evaluate(convert, List.of(predicate), List.of(index)));
    return index;
  }
}
