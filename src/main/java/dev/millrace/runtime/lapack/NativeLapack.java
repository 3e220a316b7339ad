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
import java.util.function.Supplier;

/** Evaluates an instruction with a library, where one has a routine for it. */
public final class NativeLapack {
  /** LAPACK counts in 32 bits, and its workspace is a few times its matrix. */
  private static final long MAX_ELEMENTS = 1 << 28;

  /**
   * A GPU takes longer than a core over a smaller matrix, which is one short kernel after another.
   */
  private static final int MIN_SIDE_ON_DEVICE = 256;

  private final Evaluator evaluator;
  private final Supplier<Optional<DenseSolver>> onDevice;
  private final Runnable checkpoint;

  /**
   * @param evaluator takes the matrices that are not finite
   * @param onDevice is asked only for large matrices
   * @param checkpoint throws once the run is cancelled
   */
  public NativeLapack(
      Evaluator evaluator, Supplier<Optional<DenseSolver>> onDevice, Runnable checkpoint) {
    this.evaluator = evaluator;
    this.onDevice = onDevice;
    this.checkpoint = checkpoint;
  }

  /** Whether the library is there. The first call loads it. */
  public static boolean isAvailable() {
    return OpenBlas.get().isPresent();
  }

  /**
   * The leaves of an instruction's value, in {@link SpareMemory}. Once it has returned, nothing
   * refers to them or to the operands.
   *
   * @param firstIsRead if false, the first leaf may be left out, as the vectors of an eigenproblem
   */
  public Optional<List<ArrayLiteral>> evaluate(
      Instruction instruction, List<Literal> operands, boolean firstIsRead) {
    return Optional.ofNullable(Routines.of(instruction, firstIsRead))
        .filter(_ -> fits(instruction))
        .flatMap(routine -> bind(routine, instruction.operand(0).arrayShape()))
        .map(routine -> run(routine, instruction, operands));
  }

  private Optional<Consumer<Routines>> bind(Routines.Routine routine, ArrayShape matrices) {
    Optional<OpenBlas> library = OpenBlas.get();
    return switch (routine) {
      case Routines.OfOpenBlas(var body) -> library.map(found -> it -> body.accept(it, found));
      case Routines.OfSolver(var body) -> {
        long side =
            Math.min(matrices.dimension(matrices.rank() - 2), matrices.dimensions().getLast());
        Optional<DenseSolver> solver =
            side >= MIN_SIDE_ON_DEVICE ? onDevice.get() : Optional.empty();
        yield solver
            .or(() -> library.map(HostSolver::new))
            .map(found -> it -> body.accept(it, found));
      }
    };
  }

  private List<ArrayLiteral> run(
      Consumer<Routines> routine, Instruction instruction, List<Literal> operands) {
    List<ArrayLiteral> arrays = operands.stream().map(Literal::asArray).toList();
    List<ArrayLiteral> results =
        instruction.shape().leaves().stream()
            .map(shape -> new ArrayLiteral(shape, SpareMemory.zeroed(shape.byteSize())))
            .toList();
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
            Routines.run(routine, item);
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
