package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.BodyCopy;
import dev.millrace.compiler.kernel.Combiner;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Scatter;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.compiler.scalar.Elements;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.stream.IntStream;

/**
 * Instructions whose kernels write only part of a buffer. Each updates a copy of its operand, and
 * buffer assignment removes that copy unless the old value is still needed.
 */
final class Updates {
  private Updates() {}

  static TaskBuffer concatenate(Scope scope, Instruction concatenate) {
    int dimension = concatenate.attributes(Attributes.Dimension.class).dimension();
    TaskBuffer output = TaskBuffer.onDevice(concatenate.arrayShape());
    long start = 0;
    for (Instruction operand : concatenate.operands()) {
      List<Long> sizes = operand.arrayShape().dimensions();
      if (sizes.get(dimension) > 0) {
        TaskBuffer before = output;
        output = before.twin();
        KernelBuilder kernel = new KernelBuilder(scope, concatenate);
        List<Index> at = new ArrayList<>(Index.axes(sizes));
        at.set(dimension, at.get(dimension).plus(start));
        kernel.store(output, at, kernel.read(operand, Index.axes(sizes)));
        scope.emit(kernel.loop(sizes).updating(start == 0 ? Map.of() : Map.of(output, before)));
        start += sizes.get(dimension);
      }
    }
    return output;
  }

  static TaskBuffer dynamicUpdateSlice(Scope scope, Instruction instruction) {
    Instruction update = instruction.operand(1);
    TaskBuffer original = scope.device(instruction.operand(0));
    if (update.arrayShape().elementCount() == 0) {
      return original;
    }
    TaskBuffer output = TaskBuffer.onDevice(instruction.arrayShape());
    Task.Kernel write =
        writeSlice(scope, instruction, output, (kernel, at) -> kernel.read(update, at));
    if (write.operands().contains(original)) {
      // Reading what it overwrites would cost a copy of the whole. A copy of the slice is less.
      TaskBuffer slice =
          scope.map(update, update.arrayShape(), (kernel, at) -> kernel.read(update, at));
      write =
          writeSlice(
              scope, instruction, output, (kernel, at) -> kernel.load(slice, slice.shape(), at));
    }
    scope.emit(write.updating(Map.of(output, copy(scope, original))));
    return output;
  }

  private static Task.Kernel writeSlice(
      Scope scope,
      Instruction instruction,
      TaskBuffer output,
      BiFunction<KernelBuilder, List<Index>, Element> value) {
    ArrayShape slice = instruction.operand(1).arrayShape();
    List<Index> at = Index.axes(slice.dimensions());
    KernelBuilder kernel = new KernelBuilder(scope, instruction);
    kernel.store(
        output, StartIndices.offset(kernel, instruction, 2, slice, at), value.apply(kernel, at));
    return kernel.loop(slice.dimensions());
  }

  static List<TaskBuffer> scatter(Scope scope, Instruction instruction) {
    Attributes.Scatter attributes = instruction.attributes(Attributes.Scatter.class);
    IndexingDimensions dimensions = attributes.dimensions();
    int count = instruction.operands().size() / 2;
    List<TaskBuffer> originals =
        instruction.operands().subList(0, count).stream().map(scope::device).toList();
    ArrayShape target = instruction.operand(0).arrayShape();
    List<Long> extents = instruction.operands().getLast().arrayShape().dimensions();
    if (extents.contains(0L)) {
      return originals;
    }
    List<Integer> spanned = dimensions.spanned(target.rank());
    List<Long> windowSizes = new ArrayList<>(Collections.nCopies(target.rank(), 1L));
    for (int i = 0; i < spanned.size(); i++) {
      windowSizes.set(spanned.get(i), extents.get(dimensions.window().get(i)));
    }
    KernelBuilder kernel = new KernelBuilder(scope, instruction);
    List<Integer> order = walkingOrder(dimensions, spanned, extents);
    List<Long> box = order.stream().map(extents::get).toList();
    List<Index> axes = Index.axes(box);
    List<Index> at =
        IntStream.range(0, order.size()).mapToObj(d -> axes.get(order.indexOf(d))).toList();
    StartIndices.Window window =
        StartIndices.window(
            kernel, dimensions, instruction.operand(count), target, windowSizes, at);
    List<TaskBuffer> outputs =
        instruction.shape().leaves().stream().map(TaskBuffer::onDevice).toList();
    Map<TaskBuffer, TaskBuffer> updates = new HashMap<>();
    for (int i = 0; i < count; i++) {
      kernel.store(
          outputs.get(i),
          window.coordinates(),
          kernel.read(instruction.operand(count + 1 + i), at));
      updates.put(outputs.get(i), copy(scope, originals.get(i)));
    }
    List<NodeValue> roots = BodyCopy.inputsOf(kernel.stores());
    roots.add(window.fits());
    BodyBuilder body = new BodyBuilder();
    BodyCopy live = new BodyCopy(kernel.body().build(), roots, Index::of, body::add);
    Combiner combiner =
        storedCombiner(
            attributes.combiner(), outputs.stream().map(output -> output.shape().type()).toList());
    Scatter scatter =
        new Scatter(
            box,
            independentAxes(window),
            attributes.uniqueIndices(),
            body.build(),
            live.of(window.fits()),
            kernel.stores().stream().map(live::of).toList(),
            combiner);
    scope.emit(
        Task.Kernel.of(scatter, kernel.operands(), outputs, kernel.sources()).updating(updates));
    return outputs;
  }

  /**
   * The dimensions of the updates, outermost first. Windows that can overlap in part are applied
   * whole, one after the other, so that the later index wins wherever they meet.
   */
  private static List<Integer> walkingOrder(
      IndexingDimensions dimensions, List<Integer> spanned, List<Long> extents) {
    List<Integer> window = dimensions.window();
    boolean slides =
        IntStream.range(0, window.size())
            .anyMatch(
                i ->
                    dimensions.indexed().contains(spanned.get(i))
                        && extents.get(window.get(i)) > 1);
    return IntStream.range(0, extents.size())
        .boxed()
        .sorted(Comparator.comparing(d -> slides && window.contains(d)))
        .toList();
  }

  /** The axes that alone decide one coordinate of the target. */
  private static Set<Integer> independentAxes(StartIndices.Window window) {
    Set<Integer> axes = new HashSet<>();
    for (Index coordinate : window.coordinates()) {
      if (coordinate.terms().size() == 1
          && coordinate.terms().getFirst().atom() instanceof Index.Axis axis) {
        axes.add(axis.number());
      }
    }
    return Set.copyOf(axes);
  }

  /** A computation as a combiner of values in the form in which they are stored. */
  static Combiner storedCombiner(Computation computation, List<ElementType> types) {
    BodyBuilder body = new BodyBuilder();
    Elements elements = new Elements(body);
    List<NodeValue> stored = new ArrayList<>();
    List<Element> arguments = new ArrayList<>();
    for (int i = 0; i < 2 * types.size(); i++) {
      ElementType type = types.get(i % types.size());
      arguments.add(
          elements.decode(
              type,
              InlinedFunction.argumentParts(body, type, Storage.of(type).valueType(), stored)));
    }
    List<Element> combined = new InlinedFunction(computation, body, elements, arguments).results();
    List<NodeValue> results = new ArrayList<>();
    for (int i = 0; i < types.size(); i++) {
      results.addAll(elements.encode(elements.convert(combined.get(i), types.get(i))));
    }
    return Accumulator.combiner(body, stored, results);
  }

  private static TaskBuffer copy(Scope scope, TaskBuffer original) {
    TaskBuffer copy = original.twin();
    scope.emit(new Task.Copy(original, copy));
    return copy;
  }
}
