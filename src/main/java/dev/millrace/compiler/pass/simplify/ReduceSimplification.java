package dev.millrace.compiler.pass.simplify;

import static dev.millrace.hlo.build.Builder.dimensionsOf;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Lifting;
import dev.millrace.hlo.rewrite.Rule;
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
  public static final Rule RULE =
      Rule.firstOf(
          "reduce-simplification",
          Rule.of("reduce-over-nothing", ReduceSimplification::overNothing, Opcode.REDUCE),
          Rule.of("reduce-of-transpose", ReduceSimplification::ofTranspose, Opcode.REDUCE),
          Rule.of("reduce-of-broadcast", ReduceSimplification::ofBroadcast, Opcode.REDUCE));

  private ReduceSimplification() {}

  private static @Nullable Instruction overNothing(Instruction reduce, Builder builder) {
    Computation reducer = reduce.attributes(Attributes.Reduce.class).reducer();
    if (!reduced(reduce).isEmpty() || !Lifting.isPossible(reducer)) {
      return null;
    }
    List<Instruction> operands = reduce.operands();
    int count = operands.size() / 2;
    List<Instruction> initial =
        operands.subList(count, 2 * count).stream()
            .map(scalar -> builder.splat(scalar, sizesOf(operands.getFirst())))
            .toList();
    return Lifting.apply(builder, reducer, Axes.join(initial, operands.subList(0, count)));
  }

  private static @Nullable Instruction ofTranspose(Instruction reduce, Builder builder) {
    if (!hasOneInput(reduce, Opcode.TRANSPOSE)) {
      return null;
    }
    Instruction input = reduce.operand(0);
    List<Integer> reduced = Axes.pick(dimensionsOf(input), reduced(reduce));
    List<Integer> kept = Axes.pick(dimensionsOf(input), kept(reduce));
    return Axes.isSorted(reduced)
        ? builder.transpose(
            reduceAgain(reduce, input.operand(0), reduced, builder),
            Axes.positionsIn(Axes.sorted(kept), kept))
        : null;
  }

  private static @Nullable Instruction ofBroadcast(Instruction reduce, Builder builder) {
    Instruction input = reduce.operand(0);
    if (!hasOneInput(reduce, Opcode.BROADCAST) || dimensionsOf(input).containsAll(kept(reduce))) {
      return null;
    }
    List<Integer> needed =
        Axes.join(dimensionsOf(input), reduced(reduce)).stream().distinct().sorted().toList();
    Instruction smaller =
        builder.broadcast(
            input.operand(0),
            Axes.pick(sizesOf(input), needed),
            Axes.positionsIn(needed, dimensionsOf(input)));
    return builder.broadcast(
        reduceAgain(reduce, smaller, Axes.positionsIn(needed, reduced(reduce)), builder),
        sizesOf(reduce),
        Axes.positionsIn(kept(reduce), needed));
  }

  private static boolean hasOneInput(Instruction reduce, Opcode input) {
    return !(reduce.shape() instanceof TupleShape) && reduce.operand(0).opcode() == input;
  }

  private static List<Integer> reduced(Instruction reduce) {
    return Axes.sorted(reduce.attributes(Attributes.Reduce.class).dimensions());
  }

  private static List<Integer> kept(Instruction reduce) {
    return Axes.except(sizesOf(reduce.operand(0)).size(), reduced(reduce));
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
