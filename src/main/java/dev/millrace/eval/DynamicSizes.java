package dev.millrace.eval;

import dev.millrace.eval.array.Application;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.eval.array.View;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.IntStream;

/**
 * Bounded dynamic dimensions. A literal has its actual sizes, so an instruction on such literals is
 * the static one whose shapes are those sizes.
 */
final class DynamicSizes {
  private DynamicSizes() {}

  /** The instructions that read and set sizes. Elements that a larger size uncovers are zero. */
  static ArrayLiteral evaluate(Application operation) {
    ArrayLiteral operand = operation.operand(0);
    if (operation.opcode() == Opcode.DYNAMIC_RESHAPE) {
      long[] sizes =
          IntStream.range(0, operation.shape().rank())
              .mapToLong(d -> checkedSize(operation, d + 1, d))
              .toArray();
      Set<Integer> marks = new HashSet<>(Axes.range(sizes.length));
      marks.removeIf(d -> isBound(operation, d + 1, d));
      return DynamicMarks.set(reshape(operation, ArrayShape.of(operand.type(), sizes)), marks);
    }
    int dimension = operation.attributes(Attributes.Dimension.class).dimension();
    if (operation.opcode() == Opcode.GET_DIMENSION_SIZE) {
      return ArrayLiteral.ofLongs(operation.shape(), operand.shape().dimension(dimension));
    }
    long[] sizes = ElementAccess.sizes(operand.shape());
    sizes[dimension] = checkedSize(operation, 1, dimension);
    Set<Integer> marks = new HashSet<>(DynamicMarks.of(operand));
    marks.add(dimension);
    marks.removeIf(d -> d == dimension && isBound(operation, 1, d));
    return DynamicMarks.set(View.resize(operand, sizes, operation.pacer()), marks);
  }

  /** Computes an operation by a definition that knows only static shapes. */
  static Literal compute(Application operation, Function<Application, Literal> definition) {
    if (isStatic(operation) && !hasMarks(operation)) {
      return definition.apply(operation);
    }
    ActualSizes actual = new ActualSizes(operation);
    Literal result = definition.apply(resolve(operation, actual));
    Shape declared = operation.instruction().shape();
    List<ArrayLiteral> marked = new ArrayList<>();
    for (ArrayLiteral leaf : result.leaves()) {
      ArrayShape bounds = declared.leaves().get(marked.size());
      marked.add(DynamicMarks.set(leaf, actual.dynamicDimensions(leaf.shape(), bounds)));
    }
    return operation.assemble(marked);
  }

  private static boolean hasMarks(Application operation) {
    for (ArrayLiteral operand : operation.operands()) {
      if (!DynamicMarks.of(operand).isEmpty()) {
        return true;
      }
    }
    return false;
  }

  /** Whether a size is the constant bound, which makes its dimension static. */
  private static boolean isBound(Application operation, int operand, int dimension) {
    return operation.instruction().operand(operand).opcode() == Opcode.CONSTANT
        && operation.operand(operand).getLong(0) == operation.shape().dimension(dimension);
  }

  private static Application resolve(Application operation, ActualSizes actual) {
    List<ArrayLiteral> operands =
        IntStream.range(0, operation.operands().size())
            .mapToObj(i -> View.fit(operation.operand(i), actual.operand(i), operation.pacer()))
            .map(operand -> DynamicMarks.set(operand, Set.of()))
            .toList();
    Instruction instruction = operation.instruction();
    Shape shape = instruction.shape();
    Shape resolved =
        shape instanceof TupleShape tuple
            ? new TupleShape(
                IntStream.range(0, tuple.elements().size())
                    .<Shape>mapToObj(i -> actual.result(i, tuple.elements().get(i).asArray()))
                    .toList())
            : actual.result(0, shape.asArray());
    return new Application(instruction.withShape(resolved), operands, operation.pacer());
  }

  static void requireStatic(Application operation) {
    if (!isStatic(operation)) {
      throw new HloException(
          Fault.UNSUPPORTED, operation.instruction(), "it cannot take dynamic dimensions");
    }
  }

  private static boolean isStatic(Application operation) {
    Instruction instruction = operation.instruction();
    for (int i = 0; i < operation.operands().size(); i++) {
      List<Long> declared = instruction.operand(i).arrayShape().dimensions();
      if (!declared.equals(operation.operand(i).shape().dimensions())) {
        return false;
      }
    }
    return instruction.shape() instanceof ArrayShape array
        ? array.dynamicDimensions().isEmpty()
        : instruction.shape().leaves().stream().allMatch(s -> s.dynamicDimensions().isEmpty());
  }

  private static ArrayLiteral reshape(Application operation, ArrayShape shape) {
    ArrayLiteral operand = operation.operand(0);
    if (shape.elementCount() != operand.shape().elementCount()) {
      throw new HloException(
          Fault.INVALID_ARGUMENT,
          operation.instruction(),
          "%s does not have as many elements as %s".formatted(shape, operand.shape()));
    }
    return new ArrayLiteral(shape, operand.data());
  }

  private static long checkedSize(Application operation, int operand, int dimension) {
    long size = operation.operand(operand).getLong(0);
    long bound = operation.shape().dimension(dimension);
    if (size < 0 || size > bound) {
      throw new HloException(
          Fault.INVALID_ARGUMENT,
          operation.instruction(),
          "the size of dimension %d must be from 0 to %d, not %d"
              .formatted(dimension, bound, size));
    }
    return size;
  }
}
