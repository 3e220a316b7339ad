package dev.millrace.compiler.pass.simplify;

import static dev.millrace.hlo.build.Builder.dimensionsOf;
import static dev.millrace.hlo.build.Builder.sizesOf;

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
 * Moves a transpose past the instructions that can work in any order of dimensions, until it meets
 * another transpose or a dot. So a channels-first network runs channels-last from end to end.
 *
 * <pre>
 * maximum(transpose(x), broadcast(b))      =>   transpose(maximum(x, broadcast(b)))
 * reduce-window(transpose(x))              =>   transpose(reduce-window(x))
 * </pre>
 */
public final class TransposeSinking {
  public static final Rule RULE =
      new Rule("transpose-sinking", TransposeSinking::rewrite, TransposeSinking::worksInAnyOrder);

  private TransposeSinking() {}

  private static @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    if (!(instruction.shape() instanceof ArrayShape)
        || (instruction.opcode() == Opcode.BITCAST_CONVERT && !instruction.isElementwise())) {
      return null;
    }
    List<Instruction> arrays =
        instruction.operands().stream().filter(operand -> !sizesOf(operand).isEmpty()).toList();
    List<Integer> permutation =
        arrays.stream()
            .filter(TransposeSinking::isWorthMoving)
            .findFirst()
            .map(Builder::dimensionsOf)
            .orElse(null);
    if (permutation == null || !arrays.stream().allMatch(a -> isFreeToUndo(a, permutation))) {
      return null;
    }
    List<Integer> undo = Axes.inverse(permutation);
    Instruction moved =
        builder.make(
            instruction.opcode(),
            Builder.resized(instruction, Axes.pick(sizesOf(instruction), undo)),
            instruction.operands().stream()
                .map(o -> sizesOf(o).isEmpty() ? o : builder.transpose(o, undo))
                .toList(),
            reordered(instruction.attributes(), permutation, undo));
    return builder.transpose(moved, permutation);
  }

  private static boolean worksInAnyOrder(Opcode opcode) {
    return switch (opcode) {
      case BITCAST_CONVERT, CONCATENATE, PAD, REDUCE_WINDOW, SLICE -> true;
      default -> opcode.isElementwise();
    };
  }

  /** A dot writes its result transposed at no cost, so that transpose stays beside it. */
  private static boolean isWorthMoving(Instruction value) {
    return value.opcode() == Opcode.TRANSPOSE && value.operand(0).opcode() != Opcode.DOT;
  }

  private static boolean isFreeToUndo(Instruction array, List<Integer> permutation) {
    return switch (array.opcode()) {
      case TRANSPOSE -> dimensionsOf(array).equals(permutation);
      case BROADCAST -> Axes.isSorted(Axes.pick(permutation, dimensionsOf(array)));
      default -> false;
    };
  }

  private static Attributes reordered(
      Attributes attributes, List<Integer> permutation, List<Integer> undo) {
    return switch (attributes) {
      case Attributes.Dimension(int joined) -> new Attributes.Dimension(permutation.get(joined));
      case Attributes.Pad(var paddings) -> new Attributes.Pad(Axes.pick(paddings, undo));
      case Attributes.Slice(var ranges) -> new Attributes.Slice(Axes.pick(ranges, undo));
      case Attributes.ReduceWindow(var window, var reducer) ->
          new Attributes.ReduceWindow(Axes.pick(window, undo), reducer);
      default -> attributes;
    };
  }
}
