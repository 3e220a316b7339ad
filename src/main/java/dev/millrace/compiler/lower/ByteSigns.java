package dev.millrace.compiler.lower;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.DotSide;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rewriter;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ElementType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Gives a large product of bytes one signed and one unsigned factor, as VNNI needs. Sums wrap, so
 * the result is the same.
 *
 * <pre>
 * s32 dot(s8 a, s8 b)   =>   dot(a, u8 (b + 128)) - 128 * broadcast(sum(a))
 * </pre>
 */
public final class ByteSigns {
  private static final long MIN_WORK = 1 << 16;
  private static final int HALF_RANGE = 128;

  private ByteSigns() {}

  public static HloModule mix(HloModule module) {
    return Rewriter.apply(module, Rule.of("byte-signs", ByteSigns::mix, Opcode.DOT));
  }

  /** Whether this is a product of a signed and an unsigned byte, in {@code s32}. */
  static boolean areMixed(Instruction dot) {
    return dot.arrayShape().type() == ElementType.S32
        && dot.operands().stream().allMatch(ByteSigns::isBytes)
        && dot.operand(0).arrayShape().type() != dot.operand(1).arrayShape().type();
  }

  private static @Nullable Instruction mix(Instruction dot, Builder builder) {
    List<Instruction> factors = dot.operands().stream().map(ByteSigns::beforeWidening).toList();
    if (dot.arrayShape().type() != ElementType.S32
        || areMixed(dot)
        || !factors.stream().allMatch(ByteSigns::isBytes)
        || (double) dot.arrayShape().elementCount() * (double) Folds.length(dot) < MIN_WORK) {
      return null;
    }
    Attributes.Dot numbers = dot.attributes(Attributes.Dot.class);
    Instruction left = factors.getFirst();
    Instruction right = factors.getLast();
    boolean signed = right.arrayShape().type().isSigned();
    if (left.arrayShape().type().isSigned() != signed) {
      return builder.dot(left, right, numbers, ElementType.S32);
    }
    Instruction flipped =
        builder.bitcastConvert(
            builder.apply(Opcode.XOR, right, HALF_RANGE),
            right.arrayShape().withType(signed ? ElementType.U8 : ElementType.S8));
    DotSide side = DotSide.left(left, numbers);
    List<Integer> kept = Axes.join(side.batch(), side.free());
    Instruction sums =
        builder.sum(builder.convert(left, ElementType.S32), Axes.sorted(side.contracting()));
    return builder.apply(
        signed ? Opcode.SUBTRACT : Opcode.ADD,
        builder.dot(left, flipped, numbers, ElementType.S32),
        builder.broadcast(
            builder.apply(Opcode.MULTIPLY, sums, HALF_RANGE),
            Builder.sizesOf(dot),
            Axes.positionsIn(kept, Axes.sorted(kept))));
  }

  private static Instruction beforeWidening(Instruction factor) {
    boolean widened =
        factor.opcode() == Opcode.CONVERT && factor.arrayShape().type() == ElementType.S32;
    return widened ? factor.operand(0) : factor;
  }

  private static boolean isBytes(Instruction factor) {
    ElementType type = factor.arrayShape().type();
    return type == ElementType.S8 || type == ElementType.U8;
  }
}
