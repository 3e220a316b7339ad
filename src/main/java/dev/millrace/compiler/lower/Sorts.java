package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Sort;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.compiler.scalar.Elements;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.SortKey;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * A sort whose comparator is {@code f(a) < f(b)}, in three steps: a loop computes integer keys, a
 * {@link Sort} orders them, and a loop gathers each operand. No comparator is ever called.
 */
final class Sorts {
  private Sorts() {}

  static boolean hasKey(Instruction sort) {
    Attributes.Sort attributes = sort.attributes(Attributes.Sort.class);
    ArrayShape shape = sort.operand(0).arrayShape();
    return attributes.dimension() == shape.rank() - 1
        && shape.dimensions().getLast() <= Integer.MAX_VALUE
        && InlinedFunction.accepts(attributes.comparator())
        && SortKey.of(attributes.comparator())
            .filter(key -> !key.key().arrayShape().type().isComplex())
            .isPresent();
  }

  static List<TaskBuffer> lower(Scope scope, Instruction sort) {
    List<Long> sizes = sort.operand(0).arrayShape().dimensions();
    int length = Math.toIntExact(sizes.getLast());
    List<Long> kept = new ArrayList<>(sizes);
    kept.set(sizes.size() - 1, Math.max(1, positionsUsed(scope.fusion(), sort, length)));

    Computation comparator = sort.attributes(Attributes.Sort.class).comparator();
    boolean wide = comparator.root().operand(0).arrayShape().type().bits() > Integer.SIZE;
    ElementType keyType = wide ? ElementType.S64 : ElementType.S32;
    TaskBuffer keys =
        scope.map(
            sort,
            ArrayShape.of(keyType, sizes),
            (kernel, at) -> new Element(keyType, List.of(key(kernel, sort, at))));
    TaskBuffer order = TaskBuffer.onDevice(ArrayShape.of(ElementType.S32, kept));
    Sort operation =
        new Sort(
            wide ? ValueType.I64 : ValueType.I32,
            keys.shape().elementCount() / length,
            length,
            Math.toIntExact(kept.getLast()));
    scope.emit(Task.Kernel.of(operation, List.of(keys, order), List.of(order), List.of(sort)));

    List<TaskBuffer> outputs = new ArrayList<>();
    for (Instruction operand : sort.operands()) {
      KernelBuilder kernel = new KernelBuilder(scope, sort);
      List<Index> at = Index.axes(kept);
      List<Index> from = new ArrayList<>(at);
      from.set(
          at.size() - 1,
          Index.of(
              new Index.Dynamic(
                  kernel.load(order, order.shape(), at).parts().getFirst(), 0, length - 1L)));
      outputs.add(TaskBuffer.onDevice(operand.arrayShape()));
      kernel.store(outputs.getLast(), at, kernel.read(operand, from));
      scope.emit(kernel.loop(kept));
    }
    return outputs;
  }

  /** How far into each row the users read. A top-k is a sort that only slices use. */
  private static long positionsUsed(FusionPlan fusion, Instruction value, long length) {
    long used = fusion.users(value).isEmpty() ? length : 0;
    for (Instruction user : fusion.users(value)) {
      used =
          Math.max(
              used,
              switch (user.attributes()) {
                case Attributes.TupleIndex _ -> positionsUsed(fusion, user, length);
                case Attributes.Slice slice -> slice.ranges().getLast().limit();
                default -> length;
              });
    }
    return used;
  }

  private static NodeValue key(KernelBuilder kernel, Instruction sort, List<Index> at) {
    Computation comparator = sort.attributes(Attributes.Sort.class).comparator();
    SortKey order = SortKey.of(comparator).orElseThrow();
    Elements elements = kernel.elements();
    List<Element> arguments =
        sort.operands().stream()
            .flatMap(operand -> Collections.nCopies(2, kernel.read(operand, at)).stream())
            .toList();
    Element compared =
        new InlinedFunction(comparator, kernel.body(), elements, arguments)
            .valueOf(order.key())
            .getFirst();
    if (compared.type().isFloat() && !order.totalOrder()) {
      // The two zeros are equal here, and adding +0 makes them the same.
      compared =
          elements.apply(
              Opcode.ADD,
              Attributes.None.NONE,
              compared.type(),
              List.of(compared, elements.zero(compared.type())));
    }
    NodeValue key = elements.orderKey(compared);
    return order.descending() ? kernel.body().apply(Op.NOT, key) : key;
  }
}
