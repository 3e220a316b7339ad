package dev.millrace.compiler.memory;

import dev.millrace.compiler.fuse.RowGrouping;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.RowGroup;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import java.util.List;

/** Whether a task may write a buffer over one that it reads. */
final class InPlace {
  private InPlace() {}

  static boolean allows(Task task, TaskBuffer read, TaskBuffer written) {
    if (task instanceof Task.Copy) {
      return true;
    }
    if (!(task instanceof Task.Kernel kernel) || read.bytes() != written.bytes()) {
      return false;
    }
    if (kernel.updates().containsKey(written)) {
      return kernel.updates().get(written).equals(read);
    }
    int input = kernel.operands().indexOf(read);
    int output = kernel.operands().indexOf(written);
    return input >= 0
        && switch (kernel.operation()) {
          case Loop loop -> readsOnlyWhatItWrites(loop, input, output);
          case RowGroup group -> isDoneWithEachRow(group, input, output, read);
          default -> false;
        };
  }

  private static boolean readsOnlyWhatItWrites(Loop loop, int input, int output) {
    List<Store> writes = loop.writes().stream().filter(store -> store.operand() == output).toList();
    return loads(loop, input).stream()
        .allMatch(
            load ->
                writes.stream()
                    .anyMatch(
                        store ->
                            store.index().equals(load.index())
                                && store.storage().bytes() == load.storage().bytes()));
  }

  private static boolean isDoneWithEachRow(RowGroup group, int input, int output, TaskBuffer read) {
    boolean overwritten = false;
    for (Loop stage : group.stages()) {
      List<Node.Load> loads = loads(stage, input);
      if ((overwritten && !loads.isEmpty())
          || !loads.stream()
              .allMatch(
                  load -> RowGrouping.isInRow(load.index(), load.storage(), read, group.rows()))) {
        return false;
      }
      for (Store store : stage.writes()) {
        if (store.operand() == output) {
          overwritten = true;
          if (!RowGrouping.isInRow(store.index(), store.storage(), read, group.rows())
              || !readsOnlyWhatItWrites(stage, input, output)) {
            return false;
          }
        }
      }
    }
    return true;
  }

  private static List<Node.Load> loads(Loop loop, int operand) {
    return loop.loads().stream().filter(load -> load.operand() == operand).toList();
  }
}
