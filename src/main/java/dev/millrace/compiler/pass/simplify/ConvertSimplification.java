package dev.millrace.compiler.pass.simplify;

import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.Interval;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ElementType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Drops conversions that lose nothing, and does index arithmetic in the width that is kept. A round
 * trip through a narrower type stays: its rounding is the point.
 *
 * <pre>
 * bf16 convert(f32 convert(bf16 x))         =>   x
 * u32 convert(u64 add(iota, constant))      =>   u32 add(iota, constant)
 * </pre>
 */
public final class ConvertSimplification {
  public static final Rule RULE =
      Rule.firstOf(
          "convert-simplification",
          Rule.of("bitcast-round-trip", (it, _) -> undone(it), Opcode.BITCAST_CONVERT),
          Rule.of("lossless-convert", ConvertSimplification::skipLossless, Opcode.CONVERT),
          Rule.of("narrow-index", ConvertSimplification::narrowIndex, Opcode.CONVERT));

  private static final int MAX_INDEX_DEPTH = 8;

  private ConvertSimplification() {}

  private static @Nullable Instruction undone(Instruction bitcast) {
    Instruction operand = bitcast.operand(0);
    return operand.opcode() == Opcode.BITCAST_CONVERT
            && operand.operand(0).shape().equals(bitcast.shape())
        ? operand.operand(0)
        : null;
  }

  private static @Nullable Instruction skipLossless(Instruction convert, Builder builder) {
    Instruction inner = convert.operand(0);
    return inner.opcode() == Opcode.CONVERT
            && isLossless(inner.operand(0).arrayShape().type(), inner.arrayShape().type())
        ? builder.convert(inner.operand(0), convert.arrayShape().type())
        : null;
  }

  private static @Nullable Instruction narrowIndex(Instruction convert, Builder builder) {
    Instruction operand = convert.operand(0);
    ElementType from = operand.arrayShape().type();
    ElementType to = convert.arrayShape().type();
    boolean narrows = from.isInteger() && to.isInteger() && to.bits() < from.bits();
    return narrows && isIndexArithmetic(operand, MAX_INDEX_DEPTH)
        ? narrow(operand, to, builder)
        : null;
  }

  private static boolean isLossless(ElementType from, ElementType to) {
    if (from.isInteger() && to.isInteger()) {
      return Interval.of(to).contains(Interval.of(from));
    }
    return from.isFloat()
        && from.bits() < to.bits()
        && (to == ElementType.F32 || to == ElementType.F64);
  }

  private static boolean isIndexArithmetic(Instruction value, int depth) {
    return switch (value.opcode()) {
      case IOTA, CONSTANT -> true;
      case ADD, SUBTRACT, MULTIPLY, BROADCAST, RESHAPE ->
          depth > 0 && value.operands().stream().allMatch(o -> isIndexArithmetic(o, depth - 1));
      default -> false;
    };
  }

  private static @Nullable Instruction narrow(Instruction value, ElementType to, Builder builder) {
    boolean overflows =
        value.opcode() == Opcode.IOTA && !Interval.of(to).contains(Interval.of(value));
    if (value.opcode() == Opcode.CONSTANT || overflows) {
      return null;
    }
    List<Instruction> operands =
        value.operands().stream().map(o -> builder.convert(o, to)).toList();
    return builder.make(
        value.opcode(), value.arrayShape().withType(to), operands, value.attributes());
  }
}
