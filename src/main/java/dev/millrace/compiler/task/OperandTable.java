package dev.millrace.compiler.task;

import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.hlo.Instruction;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Numbers the buffers of a kernel in the order in which they are first used. */
public final class OperandTable {
  private final List<TaskBuffer> buffers = new ArrayList<>();
  private final Map<TaskBuffer, Integer> numbers = new HashMap<>();

  /** A task for a loop, with no dead code and only the operands that it touches. */
  public static Task.Kernel kernel(
      Loop loop, List<TaskBuffer> operands, List<Instruction> sources) {
    OperandTable table = new OperandTable();
    Loop renumbered = table.adopt(loop, operands);
    List<TaskBuffer> writes =
        loop.writes().stream().map(store -> operands.get(store.operand())).distinct().toList();
    return Task.Kernel.of(renumbered, table.buffers(), writes, sources);
  }

  public int number(TaskBuffer buffer) {
    return numbers.computeIfAbsent(
        buffer,
        _ -> {
          buffers.add(buffer);
          return buffers.size() - 1;
        });
  }

  public List<TaskBuffer> buffers() {
    return List.copyOf(buffers);
  }

  /** A loop over {@code operands}, renumbered to refer to this table. */
  public Loop adopt(Loop loop, List<TaskBuffer> operands) {
    Loop loaded =
        loop.rewrite(
            (body, node) ->
                body.add(
                    node instanceof Node.Load load
                        ? new Node.Load(
                            number(operands.get(load.operand())),
                            load.storage(),
                            load.index(),
                            load.limit())
                        : node));
    return new Loop(
        loaded.extents(),
        loaded.parallelRank(),
        loaded.body(),
        adopt(loaded.stores(), operands),
        loaded.reductions(),
        adopt(loaded.results(), operands));
  }

  private List<Store> adopt(List<Store> stores, List<TaskBuffer> operands) {
    return stores.stream()
        .map(
            store ->
                new Store(
                    number(operands.get(store.operand())),
                    store.storage(),
                    store.index(),
                    store.value()))
        .toList();
  }
}
