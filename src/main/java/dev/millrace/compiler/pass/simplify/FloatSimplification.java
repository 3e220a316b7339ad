package dev.millrace.compiler.pass.simplify;

import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.Constants;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.FloatFormat;
import java.util.EnumSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The identities of float arithmetic that also hold for NaN, the infinities and both zeros. So
 * {@code x * 0}, {@code x - x} and {@code x + 0} all stay as they are.
 *
 * <pre>
 * x * 1, x + -0, x - 0, maximum(x, -inf)      =>   x
 * x / 8                                       =>   x * 0.125
 * </pre>
 */
public final class FloatSimplification {
  public static final Rule RULE =
      Rule.of(
          "float-identity",
          FloatSimplification::rewrite,
          Opcode.ADD,
          Opcode.SUBTRACT,
          Opcode.MULTIPLY,
          Opcode.DIVIDE,
          Opcode.MAXIMUM,
          Opcode.MINIMUM);

  private static final Set<ElementType> TYPES =
      EnumSet.of(ElementType.F16, ElementType.BF16, ElementType.F32, ElementType.F64);

  private FloatSimplification() {}

  private static @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    if (!TYPES.contains(instruction.arrayShape().type())) {
      return null;
    }
    Instruction x = instruction.operand(0);
    ArrayLiteral constant = Constants.uniform(instruction.operand(1));
    if (constant == null) {
      return null;
    }
    double value = constant.getDouble(0);
    return switch (instruction.opcode()) {
      case ADD -> Double.compare(value, -0.0) == 0 ? x : null;
      case SUBTRACT -> Double.compare(value, 0.0) == 0 ? x : null;
      case MULTIPLY -> value == 1 ? x : null;
      case MAXIMUM -> value == Double.NEGATIVE_INFINITY ? x : null;
      case MINIMUM -> value == Double.POSITIVE_INFINITY ? x : null;
      case DIVIDE ->
          hasExactReciprocal(value, constant.type())
              ? builder.apply(Opcode.MULTIPLY, x, builder.filledWithReal(x.arrayShape(), 1 / value))
              : null;
      default -> null;
    };
  }

  /** Powers of two far from the subnormals, which some devices flush to zero. */
  private static boolean hasExactReciprocal(double value, ElementType type) {
    int exponent = Math.getExponent(value);
    int limit = type == ElementType.F16 ? FloatFormat.of(type).bias() - 1 : -Float.MIN_EXPONENT;
    return Math.abs(exponent) <= limit && Math.abs(value) == Math.scalb(1.0, exponent);
  }
}
