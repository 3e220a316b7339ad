package dev.millrace.compiler.lower;

import static java.util.Objects.requireNonNull;

import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Interruption;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/** The lowering of one computation at one place where it is called. Tuples vanish into leaves. */
final class Scope {
  private final Lowering lowering;
  private final Computation computation;
  private final FusionPlan fusion;
  private final int loopDepth;
  private final Map<Instruction, List<Leaf>> values = new HashMap<>();
  private final TupleLeaves tuples = new TupleLeaves();
  private final List<Task> tasks = new ArrayList<>();

  Scope(Lowering lowering, Computation computation, int loopDepth) {
    this.lowering = lowering;
    this.computation = computation;
    this.fusion = lowering.begin(computation);
    this.loopDepth = loopDepth;
  }

  Scope nested(Computation callee, boolean inLoop) {
    return new Scope(lowering, callee, loopDepth + (inLoop ? 1 : 0));
  }

  /** Emits the computation's tasks, and gives its result. */
  List<Leaf> run(List<List<Leaf>> arguments) {
    for (Instruction instruction : computation.instructions()) {
      if (instruction.attributes() instanceof Attributes.Parameter(int number)) {
        values.put(instruction, arguments.get(number));
      } else if (!values.containsKey(instruction)) {
        lower(instruction);
      }
    }
    return leaves(computation.root());
  }

  Block block(List<TaskBuffer> results) {
    return new Block(computation.name(), List.copyOf(tasks), results);
  }

  FusionPlan fusion() {
    return fusion;
  }

  int loopDepth() {
    return loopDepth;
  }

  void noteHostInput(TaskBuffer buffer) {
    lowering.noteHostInput(buffer);
  }

  boolean involvesHost() {
    return tasks.stream().anyMatch(Task::involvesHost);
  }

  void emit(Task task) {
    Interruption.check();
    tasks.add(task instanceof Task.Kernel kernel ? lowering.share(kernel) : task);
  }

  List<Leaf> leaves(Instruction instruction) {
    return requireNonNull(values.get(instruction));
  }

  Leaf leaf(Instruction array) {
    return leaves(array).getFirst();
  }

  TaskBuffer device(Instruction array) {
    return leaf(array).device();
  }

  TaskBuffer constant(ArrayLiteral value) {
    return lowering.constant(value);
  }

  /** Says which buffers hold an instruction's leaves. */
  void define(Instruction instruction, List<TaskBuffer> buffers) {
    List<Leaf> leaves = new ArrayList<>();
    for (ArrayShape shape : instruction.shape().leaves()) {
      leaves.add(new Leaf(this, shape, null).in(buffers.get(leaves.size())));
    }
    values.put(instruction, leaves);
  }

  /** Emits a loop that fills a new buffer, converting each element to the buffer's type. */
  TaskBuffer map(
      Instruction source,
      ArrayShape shape,
      BiFunction<KernelBuilder, List<Index>, Element> element) {
    TaskBuffer output = TaskBuffer.onDevice(shape);
    KernelBuilder kernel = new KernelBuilder(this, source);
    List<Index> at = Index.axes(shape.dimensions());
    kernel.store(output, at, element.apply(kernel, at));
    emit(kernel.loop(shape.dimensions()));
    return output;
  }

  /** Puts a fusible instruction in a device buffer. An empty array needs no producer. */
  TaskBuffer compute(@Nullable Instruction fusible, ArrayShape shape) {
    if (fusible == null || shape.elementCount() == 0) {
      return TaskBuffer.onDevice(shape);
    }
    return switch (fusible.opcode()) {
      case CONSTANT -> constant(fusible.attributes(Attributes.Constant.class).value().asArray());
      case RESHAPE -> device(fusible.operand(0));
      default -> map(fusible, shape, (kernel, at) -> kernel.compute(fusible, at));
    };
  }

  private void lower(Instruction instruction) {
    Strategy strategy = fusion.strategy(instruction);
    List<ArrayShape> shapes = instruction.shape().leaves();
    if (strategy != Strategy.STRUCTURE
        && !instruction.hasEffect()
        && shapes.stream().allMatch(shape -> shape.elementCount() == 0)) {
      define(instruction, shapes.stream().map(TaskBuffer::onDevice).toList());
      return;
    }
    switch (strategy) {
      case FUSIBLE -> {
        Leaf leaf = new Leaf(this, instruction.arrayShape(), instruction);
        values.put(instruction, List.of(leaf));
        // Computing it now, in order, keeps the recursion through its users shallow.
        if (fusion.isStored(instruction) && instruction.opcode() != Opcode.CONSTANT) {
          leaf.device();
        }
      }
      case KERNEL ->
          define(
              instruction,
              switch (instruction.opcode()) {
                case CONCATENATE -> List.of(Updates.concatenate(this, instruction));
                case DYNAMIC_UPDATE_SLICE -> List.of(Updates.dynamicUpdateSlice(this, instruction));
                case SCATTER -> Updates.scatter(this, instruction);
                case SORT -> Sorts.lower(this, instruction);
                case FFT -> List.of(new FftLowering(this, instruction).lower());
                default -> Folds.lower(this, instruction);
              });
      case PRODUCT -> fusion.product(instruction).lower(this);
      case ALIAS -> define(instruction, List.of(device(instruction.operand(0))));
      case STRUCTURE -> lowerStructure(instruction, shapes);
      case HOST -> {
        List<TaskBuffer> results = shapes.stream().map(TaskBuffer::onHost).toList();
        emit(
            new Task.Evaluate(
                instruction,
                operandLeaves(instruction).stream().map(Leaf::host).toList(),
                results));
        define(instruction, results);
      }
    }
  }

  private void lowerStructure(Instruction instruction, List<ArrayShape> shapes) {
    switch (instruction.opcode()) {
      case TUPLE -> values.put(instruction, operandLeaves(instruction));
      case GET_TUPLE_ELEMENT ->
          values.put(instruction, tuples.select(instruction, leaves(instruction.operand(0))));
      case AFTER_ALL -> values.put(instruction, List.of());
      case WHILE -> values.put(instruction, new WhileLowering(this, instruction).lower());
      case CONDITIONAL -> values.put(instruction, ConditionalLowering.lower(this, instruction));
      default -> {
        List<TaskBuffer> inputs = operandLeaves(instruction).stream().map(Leaf::device).toList();
        List<TaskBuffer> outputs = shapes.stream().map(TaskBuffer::onDevice).toList();
        emit(
            switch (instruction.opcode()) {
              case INFEED -> new Task.Infeed(instruction, outputs);
              case OUTFEED -> new Task.Outfeed(instruction, inputs);
              default -> CollectiveLowering.lower(instruction, inputs, outputs);
            });
        define(instruction, outputs);
      }
    }
  }

  private List<Leaf> operandLeaves(Instruction instruction) {
    return instruction.operands().stream().flatMap(operand -> leaves(operand).stream()).toList();
  }
}
