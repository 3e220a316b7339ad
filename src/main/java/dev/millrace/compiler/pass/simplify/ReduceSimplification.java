package dev.millrace.compiler.pass.simplify;

import static dev.millrace.hlo.build.Builder.dimensionsOf;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Lifting;
import dev.millrace.tensor.TupleShape;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Reduces an array where it lies, and only once for rows that repeat.
 *
 * <pre>
 * reduce(x, init), dimensions={}      =>   reducer(broadcast(init), x)
 * reduce(transpose(x))                =>   transpose(reduce(x))
 * reduce(broadcast(x))                =>   broadcast(reduce(x)), for the dimensions that are kept
 * </pre>
 */
public final class ReduceSimplification {
  private ReduceSimplification() {}

  public static @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    if (!(instruction.attributes() instanceof Attributes.Reduce reduce)) {
      return null;
    }
    List<Instruction> operands = instruction.operands();
    if (reduce.dimensions().isEmpty() && Lifting.isPossible(reduce.reducer())) {
      int count = operands.size() / 2;
      List<Instruction> initial =
          operands.subList(count, 2 * count).stream()
              .map(scalar -> builder.splat(scalar, sizesOf(operands.getFirst())))
              .toList();
      return Lifting.apply(
          builder, reduce.reducer(), Axes.join(initial, operands.subList(0, count)));
    }
    if (operands.size() != 2 || instruction.shape() instanceof TupleShape) {
      return null;
    }
    Instruction input = operands.getFirst();
    List<Integer> reduced = Axes.sorted(reduce.dimensions());
    List<Integer> kept = Axes.except(sizesOf(input).size(), reduced);
    if (input.opcode() == Opcode.TRANSPOSE
        && Axes.isSorted(Axes.pick(dimensionsOf(input), reduced))) {
      List<Integer> keptBefore = Axes.pick(dimensionsOf(input), kept);
      return builder.transpose(
          reduceAgain(
              instruction, input.operand(0), Axes.pick(dimensionsOf(input), reduced), builder),
          Axes.positionsIn(Axes.sorted(keptBefore), keptBefore));
    }
    if (input.opcode() == Opcode.BROADCAST && !dimensionsOf(input).containsAll(kept)) {
      List<Integer> needed =
          Axes.join(dimensionsOf(input), reduced).stream().distinct().sorted().toList();
      Instruction smaller =
          builder.broadcast(
              input.operand(0),
              Axes.pick(sizesOf(input), needed),
              Axes.positionsIn(needed, dimensionsOf(input)));
      return builder.broadcast(
          reduceAgain(instruction, smaller, Axes.positionsIn(needed, reduced), builder),
          sizesOf(instruction),
          Axes.positionsIn(kept, needed));
    }
    return null;
  }

  private static Instruction reduceAgain(
      Instruction reduce, Instruction input, List<Integer> dimensions, Builder builder) {
    return builder
        .reduce(
            List.of(input),
            List.of(reduce.operand(1)),
            dimensions,
            reduce.attributes(Attributes.Reduce.class).reducer())
        .getFirst();
  }
}
