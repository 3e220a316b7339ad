package dev.millrace.compiler.pass.normalize;

import static dev.millrace.hlo.build.Builder.dimensionsOf;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Leaves broadcasts that only add dimensions, and none that are implicit.
 *
 * <pre>
 * y = f32[8] clamp(f32[] a, x, f32[] b)      =>   y = clamp(broadcast(a), x, broadcast(b))
 * y = broadcast(x), dimensions={2,0}         =>   y = broadcast(transpose(x)), dimensions={0,2}
 * y = f32[8] broadcast(f32[1] x)             =>   y = broadcast(f32[] reshape(x))
 * </pre>
 */
public final class BroadcastNormalization {
  public static final Rule RULE =
      Rule.firstOf(
          "broadcast-normalization",
          Rule.of("ascending-broadcast", BroadcastNormalization::broadcast, Opcode.BROADCAST),
          Rule.of(
              "spread-scalar-operands",
              BroadcastNormalization::scalarOperands,
              Opcode.CLAMP,
              Opcode.SELECT));

  private BroadcastNormalization() {}

  private static @Nullable Instruction broadcast(Instruction broadcast, Builder builder) {
    List<Integer> dimensions = dimensionsOf(broadcast);
    List<Long> from = sizesOf(broadcast.operand(0));
    List<Long> to = sizesOf(broadcast);
    if (Axes.isSorted(dimensions) && Axes.pick(to, dimensions).equals(from)) {
      return null;
    }
    List<Integer> kept =
        Axes.range(from.size()).stream()
            .filter(d -> from.get(d).equals(to.get(dimensions.get(d))))
            .toList();
    Instruction operand = builder.reshape(broadcast.operand(0), Axes.pick(from, kept));
    return builder.broadcast(operand, to, Axes.pick(dimensions, kept));
  }

  private static @Nullable Instruction scalarOperands(Instruction ternary, Builder builder) {
    List<Long> sizes = sizesOf(ternary);
    List<Instruction> operands =
        ternary.operands().stream()
            .map(operand -> sizesOf(operand).isEmpty() ? builder.splat(operand, sizes) : operand)
            .toList();
    return operands.equals(ternary.operands()) ? null : builder.add(ternary.withOperands(operands));
  }
}
