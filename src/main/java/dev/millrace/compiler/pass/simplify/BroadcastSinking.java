package dev.millrace.compiler.pass.simplify;

import static dev.millrace.hlo.build.Builder.dimensionsOf;

import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Computes before broadcasting, on only the dimensions along which some operand varies.
 *
 * <pre>
 * y = f32[8,4] add(broadcast(f32[8] a), broadcast(f32[] b))
 *   =>   y = broadcast(f32[8] add(a, broadcast(b)))
 * </pre>
 */
public final class BroadcastSinking {
  public static final Rule RULE =
      new Rule(
          "broadcast-sinking",
          BroadcastSinking::rewrite,
          opcode -> opcode.isElementwise() || opcode == Opcode.BITCAST_CONVERT);

  private BroadcastSinking() {}

  private static @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    List<Instruction> operands = instruction.operands();
    if (!instruction.isElementwise()
        || operands.stream().anyMatch(operand -> operand.opcode() != Opcode.BROADCAST)) {
      return null;
    }
    List<Long> sizes = Builder.sizesOf(instruction);
    List<Integer> varying =
        operands.stream().flatMap(o -> dimensionsOf(o).stream()).distinct().sorted().toList();
    if (varying.size() == sizes.size()) {
      return null;
    }
    List<Instruction> smaller =
        operands.stream()
            .map(
                operand ->
                    builder.broadcast(
                        operand.operand(0),
                        Axes.pick(sizes, varying),
                        Axes.positionsIn(varying, dimensionsOf(operand))))
            .toList();
    return builder.broadcast(builder.repeat(instruction, smaller), sizes, varying);
  }
}
