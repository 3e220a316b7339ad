package dev.millrace.compiler.pass.normalize;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayShape;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Leaves no computing on arrays without elements.
 *
 * <pre>
 * y = f32[0,3] add(a, b)                  =>   y = f32[0,3] constant({})
 * y = f32[3] reduce(f32[0,3] x, init)     =>   y = broadcast(init)
 * </pre>
 */
public final class EmptyArrayRemoval {
  public static final Rule RULE =
      new Rule(
          "empty-array-removal",
          EmptyArrayRemoval::rewrite,
          opcode -> opcode.group() != Opcode.Group.STRUCTURE);

  private EmptyArrayRemoval() {}

  private static @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    Opcode opcode = instruction.opcode();
    if (instruction.hasEffect()) {
      return null;
    }
    List<ArrayShape> results = instruction.shape().leaves();
    if (!results.isEmpty() && results.stream().allMatch(leaf -> leaf.elementCount() == 0)) {
      return builder.zeros(instruction.shape());
    }
    List<Instruction> operands = instruction.operands();
    if (operands.stream().noneMatch(EmptyArrayRemoval::isEmpty)) {
      return null;
    }
    int count = results.size();
    return switch (opcode) {
      case DOT, FFT -> builder.zeros(instruction.shape());
      case CONVOLUTION -> ofPaddingAlone(instruction, builder);
      case GATHER -> isEmpty(operands.getFirst()) ? builder.zeros(instruction.shape()) : null;
      case DYNAMIC_UPDATE_SLICE -> operands.getFirst();
      case SCATTER ->
          isEmpty(operands.getLast())
              ? builder.pack(instruction.shape(), operands.subList(0, count))
              : null;
      case SELECT_AND_SCATTER -> builder.splat(operands.getLast(), results.getFirst().dimensions());
      case PAD, REDUCE, REDUCE_WINDOW ->
          builder.pack(
              instruction.shape(),
              operands.subList(count, 2 * count).stream()
                  .map(initial -> builder.splat(initial, results.getFirst().dimensions()))
                  .toList());
      case CONCATENATE ->
          builder.concatenate(
              operands.stream().filter(piece -> !isEmpty(piece)).toList(),
              instruction.attributes(Attributes.Dimension.class).dimension());
      default -> null;
    };
  }

  /** The zeros of the padding still meet the weights, and an infinite one makes NaN of them. */
  private static Instruction ofPaddingAlone(Instruction convolution, Builder builder) {
    ArrayShape result = convolution.arrayShape();
    if (isEmpty(convolution.operand(1)) || !result.type().componentType().isFloat()) {
      return builder.zeros(result);
    }
    Instruction weights = builder.convert(convolution.operand(1), result.type());
    Instruction products = builder.apply(Opcode.MULTIPLY, weights, builder.zeros(weights.shape()));
    int features = result.rank() - 1;
    return builder.broadcast(
        builder.sum(products, Axes.range(features)), result.dimensions(), List.of(features));
  }

  private static boolean isEmpty(Instruction value) {
    return value.shape() instanceof ArrayShape array && array.elementCount() == 0;
  }
}
