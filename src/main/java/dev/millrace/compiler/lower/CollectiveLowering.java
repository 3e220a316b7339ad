package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Instruction;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** The runtime moves a collective's data. Those that reduce also need a kernel for each operand. */
final class CollectiveLowering {
  private CollectiveLowering() {}

  static Task.Collective lower(
      Instruction instruction, List<TaskBuffer> inputs, List<TaskBuffer> outputs) {
    if (inputs.size() != outputs.size()) {
      throw new HloException(
          Fault.UNSUPPORTED, instruction, "a collective needs one result for each operand");
    }
    if (!(instruction.attributes() instanceof Attributes.CollectiveReduce reduce)) {
      return new Task.Collective(instruction, inputs, outputs, List.of(), List.of());
    }
    if (!InlinedFunction.accepts(reduce.reducer())) {
      throw new HloException(
          Fault.UNSUPPORTED, instruction, "its reducer may hold only elementwise instructions");
    }
    List<Loop> folds =
        outputs.stream().map(output -> fold(reduce.reducer(), output.shape())).toList();
    return new Task.Collective(
        instruction, inputs, outputs, folds, outputs.stream().map(TaskBuffer::twin).toList());
  }

  private static Loop fold(Computation reducer, ArrayShape shape) {
    List<Long> extents = List.of(Math.max(1, shape.elementCount()));
    int parts = shape.type().isComplex() ? 2 : 1;
    List<Index> addresses =
        IntStream.range(0, parts)
            .mapToObj(part -> Index.axes(extents).getFirst().times(parts).plus(part))
            .toList();
    Storage storage = Storage.of(shape.type());
    BodyBuilder body = new BodyBuilder();
    List<NodeValue> arguments = new ArrayList<>();
    for (int operand = 0; operand < 2; operand++) {
      for (Index address : addresses) {
        arguments.add(
            body.add(new Node.Load(operand, storage, address, extents.getFirst() * parts)));
      }
    }
    List<NodeValue> results =
        Updates.storedCombiner(reducer, List.of(shape.type())).inline(body, arguments);
    return Loop.map(
        extents,
        body.build(),
        IntStream.range(0, parts)
            .mapToObj(part -> new Store(0, storage, addresses.get(part), results.get(part)))
            .toList());
  }
}
