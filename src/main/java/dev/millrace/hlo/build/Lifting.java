package dev.millrace.hlo.build;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Applies a computation on scalars, such as a reducer or a comparator, to whole arrays. */
public final class Lifting {
  private Lifting() {}

  /** Whether the computation is straight-line arithmetic on scalars. */
  public static boolean isPossible(Computation scalar) {
    return scalar.instructions().stream().allMatch(Lifting::isLiftable);
  }

  private static boolean isLiftable(Instruction instruction) {
    boolean structural =
        switch (instruction.opcode()) {
          case PARAMETER, CONSTANT, TUPLE, GET_TUPLE_ELEMENT, BITCAST_CONVERT, RESHAPE, BROADCAST ->
              true;
          default -> false;
        };
    return (structural || instruction.opcode().isElementwise())
        && instruction.shape().leaves().stream().allMatch(leaf -> leaf.rank() == 0);
  }

  /** The computation's result for arguments that all have the same dimensions. */
  public static Instruction apply(
      Builder builder, Computation scalar, List<Instruction> arguments) {
    return valueOf(scalar.root(), builder, scalar, arguments);
  }

  /** The same for any one instruction of the computation. */
  public static Instruction valueOf(
      Instruction wanted, Builder builder, Computation scalar, List<Instruction> arguments) {
    List<Long> sizes = Builder.sizesOf(arguments.getFirst());
    Map<Instruction, Instruction> lifted = new HashMap<>();
    for (Instruction original : scalar.instructions()) {
      List<Instruction> operands =
          original.operands().stream().map(o -> lifted.getOrDefault(o, o)).toList();
      lifted.put(
          original,
          switch (original.opcode()) {
            case PARAMETER ->
                arguments.get(original.attributes(Attributes.Parameter.class).number());
            case CONSTANT -> builder.splat(builder.copy(original, lifted), sizes);
            case TUPLE -> builder.tuple(operands);
            case GET_TUPLE_ELEMENT -> builder.copy(original, lifted);
            case RESHAPE, BROADCAST -> operands.getFirst();
            default -> builder.repeat(original, operands);
          });
    }
    return Objects.requireNonNull(lifted.get(wanted));
  }
}
