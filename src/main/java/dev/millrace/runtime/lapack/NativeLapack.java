package dev.millrace.runtime.lapack;

import dev.millrace.eval.Evaluator;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import dev.millrace.runtime.lapack.BatchItem.Shares;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import java.util.function.LongConsumer;

/** Evaluates what the host computes: with LAPACK where that can, and else with the evaluator. */
public final class NativeLapack {
  /** LAPACK counts in 32 bits, and its workspace is a few times its matrix. */
  private static final long MAX_ELEMENTS = 1 << 28;

  private final Evaluator evaluator;
  private final Runnable checkpoint;

  /** The checkpoint throws once the run is cancelled. */
  public NativeLapack(Evaluator evaluator, Runnable checkpoint) {
    this.evaluator = evaluator;
    this.checkpoint = checkpoint;
  }

  /** Whether the library is there. The first call loads it. */
  public static boolean isAvailable() {
    return OpenBlas.get().isPresent();
  }

  /** The leaves of an instruction's value. */
  public List<ArrayLiteral> evaluate(Instruction instruction, List<Literal> operands) {
    Consumer<Routines> routine = Routines.of(instruction);
    Optional<OpenBlas> library =
        routine != null && fits(instruction) ? OpenBlas.get() : Optional.empty();
    if (routine == null || library.isEmpty()) {
      return evaluator.evaluate(instruction, operands).leaves();
    }
    List<ArrayLiteral> arrays = operands.stream().map(Literal::asArray).toList();
    List<ArrayLiteral> results =
        instruction.shape().leaves().stream().map(ArrayLiteral::allocate).toList();
    List<Long> sizes = arrays.getFirst().shape().dimensions();
    List<Long> batch = sizes.subList(0, sizes.size() - 2);
    List<Shares> given = arrays.stream().map(it -> Shares.of(it, batch)).toList();
    List<Shares> wanted = results.stream().map(it -> Shares.of(it, batch)).toList();
    // Given a NaN, LAPACK may iterate for ever or report success. The evaluator does neither.
    Queue<BatchItem> notFinite = new ConcurrentLinkedQueue<>();
    LongConsumer task =
        number -> {
          BatchItem item = new BatchItem(given, wanted, number);
          if (item.isFinite()) {
            Routines.run(routine, library.get(), item);
          } else {
            notFinite.add(item);
          }
        };
    double elements = arrays.stream().mapToDouble(it -> (double) it.positions()).sum();
    double depth = (double) Math.max(sizes.get(batch.size()), sizes.getLast());
    LapackThreads.forEach(Axes.product(batch), elements * depth, task, checkpoint);
    notFinite.forEach(item -> evaluate(instruction, item));
    return results;
  }

  private static boolean fits(Instruction instruction) {
    ArrayShape matrices = instruction.operand(0).arrayShape();
    long count = Axes.product(matrices.dimensions().subList(0, matrices.rank() - 2));
    List<ArrayShape> arrays = new ArrayList<>(instruction.shape().leaves());
    instruction.operands().forEach(operand -> arrays.add(operand.arrayShape()));
    return instruction.operands().stream().allMatch(it -> it.arrayShape().elementCount() > 0)
        && arrays.stream().allMatch(array -> array.elementCount() / count <= MAX_ELEMENTS);
  }

  private void evaluate(Instruction instruction, BatchItem item) {
    List<Literal> operands = new ArrayList<>();
    List<Instruction> parameters = new ArrayList<>();
    Builder builder = new Builder(new Draft(), instruction);
    for (int i = 0; i < item.operands().size(); i++) {
      operands.add(item.operand(i));
      parameters.add(builder.parameter(i, item.operand(i).shape()));
    }
    List<Shape> shapes = item.results().stream().<Shape>map(Shares::shape).toList();
    Shape shape =
        instruction.shape() instanceof TupleShape ? new TupleShape(shapes) : shapes.getFirst();
    List<ArrayLiteral> values =
        evaluator
            .evaluate(instruction.withOperands(parameters).withShape(shape), operands)
            .leaves();
    for (int i = 0; i < values.size(); i++) {
      item.resultData(i).copyFrom(values.get(i).data());
    }
  }
}
