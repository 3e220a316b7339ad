package dev.millrace.compiler.pass.simplify;

import static dev.millrace.hlo.Opcode.ADD;
import static dev.millrace.hlo.Opcode.DIVIDE;
import static dev.millrace.hlo.Opcode.MULTIPLY;
import static dev.millrace.hlo.Opcode.RSQRT;
import static dev.millrace.hlo.Opcode.SQRT;

import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.Constants;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Writes a float's power with a small constant exponent as products and roots, which agree with it
 * on NaN, the infinities and both zeros.
 *
 * <pre>
 * power(x, 3)         =>   x * x * x
 * power(x, -1.5)      =>   y = select(x == -inf, inf, x + 0); rsqrt(y) / y
 * </pre>
 */
public final class PowerSimplification {
  public static final Rule RULE =
      Rule.of("power-simplification", PowerSimplification::rewrite, Opcode.POWER);

  private static final Set<Double> ONE_ROUNDING = Set.of(-1.0, 0.0, 1.0, 2.0);
  private static final Set<Double> SEVERAL_ROUNDINGS = Set.of(-1.5, -0.5, 0.5, 1.5, 3.0, 4.0);

  private PowerSimplification() {}

  private static @Nullable Instruction rewrite(Instruction power, Builder builder) {
    ArrayLiteral constant = Constants.uniform(power.operand(1));
    if (constant == null) {
      return null;
    }
    double exponent = constant.getDouble(0);
    boolean isCloseEnough =
        switch (constant.type()) {
          case F16, BF16 -> ONE_ROUNDING.contains(exponent);
          case F32, F64 -> ONE_ROUNDING.contains(exponent) || SEVERAL_ROUNDINGS.contains(exponent);
          default -> false;
        };
    if (!isCloseEnough) {
      return null;
    }
    return exponent == Math.rint(exponent)
        ? whole(power.operand(0), (int) exponent, builder)
        : half(power.operand(0), exponent, builder);
  }

  private static Instruction whole(Instruction x, int exponent, Builder builder) {
    return switch (exponent) {
      case -1 -> builder.apply(DIVIDE, whole(x, 0, builder), x);
      case 0 -> builder.filledWithReal(x.arrayShape(), 1);
      case 1 -> x;
      default ->
          builder.apply(
              MULTIPLY,
              whole(x, exponent - exponent / 2, builder),
              whole(x, exponent / 2, builder));
    };
  }

  private static Instruction half(Instruction x, double exponent, Builder builder) {
    // Unlike a root, such a power ignores the sign of a zero or of an infinity.
    ArrayShape shape = x.arrayShape();
    Instruction base =
        builder.select(
            builder.compare(
                Direction.EQ, x, builder.filledWithReal(shape, Double.NEGATIVE_INFINITY)),
            builder.filledWithReal(shape, Double.POSITIVE_INFINITY),
            builder.apply(ADD, x, builder.zeros(shape)));
    Instruction root = builder.apply(exponent > 0 ? SQRT : RSQRT, base);
    return Math.abs(exponent) < 1
        ? root
        : builder.apply(exponent > 0 ? MULTIPLY : DIVIDE, root, base);
  }
}
