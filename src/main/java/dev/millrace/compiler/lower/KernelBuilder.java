package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.compiler.scalar.Elements;
import dev.millrace.compiler.task.OperandTable;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Interruption;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** One kernel under construction. Reading an instruction loads it or computes it, as planned. */
final class KernelBuilder {
  private static final int MAX_DIVISIONS = 24;

  private record Read(Instruction instruction, List<Index> at) {}

  private final Scope scope;
  private final BodyBuilder body = new BodyBuilder();
  private final Elements elements = new Elements(body);
  private final OperandTable operands = new OperandTable();
  private final Map<Read, Element> reads = new HashMap<>();
  private final Set<Instruction> sources = new LinkedHashSet<>();
  private final List<Reduction> reductions = new ArrayList<>();
  private final List<Store> stores = new ArrayList<>();

  KernelBuilder(Scope scope, Instruction source) {
    this.scope = scope;
    sources.add(source);
  }

  BodyBuilder body() {
    return body;
  }

  Elements elements() {
    return elements;
  }

  Element read(Instruction instruction, List<Index> at) {
    Read key = new Read(instruction, at);
    Element element = reads.get(key);
    if (element == null) {
      ArrayShape shape = instruction.arrayShape();
      if (shape.elementCount() == 0) {
        element = elements.zero(shape.type());
      } else {
        boolean computes = scope.fusion().isFused(instruction) && !outgrows(instruction, at);
        element = computes ? compute(instruction, at) : load(instruction, at);
      }
      reads.put(key, element);
    }
    return element;
  }

  /**
   * Each reshape of a shuffled array can double its index. Past the limit the value is stored after
   * all, by a kernel whose index starts afresh.
   */
  private static boolean outgrows(Instruction instruction, List<Index> at) {
    return switch (instruction.opcode()) {
      case RESHAPE, PAD, CONVOLUTION, REDUCE_WINDOW ->
          at.stream().mapToInt(Index::divisions).sum() > MAX_DIVISIONS;
      default -> false;
    };
  }

  Element readScalar(Instruction instruction) {
    return read(
        instruction, instruction.arrayShape().dimensions().stream().map(_ -> Index.ZERO).toList());
  }

  /** Computes an element of a fusible instruction from its operands. */
  Element compute(Instruction instruction, List<Index> at) {
    Interruption.check();
    sources.add(instruction);
    return FusedElements.compute(this, instruction, at);
  }

  Element load(Instruction instruction, List<Index> at) {
    return load(scope.device(instruction), instruction.arrayShape(), at);
  }

  Element load(TaskBuffer buffer, ArrayShape shape, List<Index> at) {
    List<Index> addresses = addresses(shape, at);
    List<NodeValue> parts = new ArrayList<>();
    for (Index address : addresses) {
      parts.add(
          body.add(
              new Node.Load(
                  operands.number(buffer),
                  Storage.of(shape.type()),
                  address,
                  shape.elementCount() * addresses.size())));
    }
    return elements.decode(shape.type(), parts);
  }

  /** Writes an element of a buffer, in the buffer's own shape. */
  void store(TaskBuffer buffer, List<Index> at, Element element) {
    ElementType type = buffer.shape().type();
    List<NodeValue> parts = elements.encode(elements.convert(element, type));
    List<Index> addresses = addresses(buffer.shape(), at);
    for (int part = 0; part < parts.size(); part++) {
      stores.add(
          new Store(
              operands.number(buffer), Storage.of(type), addresses.get(part), parts.get(part)));
    }
  }

  /** Adds a reduction over the loop's reduced axes, and gives its accumulators' last values. */
  List<NodeValue> reduce(Reduction reduction) {
    List<NodeValue> results = new ArrayList<>();
    for (NodeValue initial : reduction.initial()) {
      results.add(body.add(new Node.Reduced(initial.type(), reductions.size(), results.size())));
    }
    reductions.add(reduction);
    return results;
  }

  List<Store> stores() {
    return List.copyOf(stores);
  }

  List<TaskBuffer> operands() {
    return operands.buffers();
  }

  List<Instruction> sources() {
    return List.copyOf(sources);
  }

  /** The loop that makes the stores at each point of a box. */
  Task.Kernel loop(List<Long> extents) {
    return loop(extents, extents.size());
  }

  /** The loop that makes the stores at each point of the parallel axes, after any reductions. */
  Task.Kernel loop(List<Long> extents, int parallelRank) {
    Loop loop =
        reductions.isEmpty()
            ? Loop.map(extents.subList(0, parallelRank), body.build(), stores)
            : new Loop(extents, parallelRank, body.build(), List.of(), reductions, stores);
    return OperandTable.kernel(loop, operands(), sources());
  }

  private static List<Index> addresses(ArrayShape shape, List<Index> at) {
    Index flat = Index.flatten(at, shape.dimensions());
    return shape.type().isComplex() ? List.of(flat.times(2), flat.times(2).plus(1)) : List.of(flat);
  }
}
