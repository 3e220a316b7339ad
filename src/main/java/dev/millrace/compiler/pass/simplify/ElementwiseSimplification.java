package dev.millrace.compiler.pass.simplify;

import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.Constants;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ElementType;
import java.math.BigInteger;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Identities that hold for every type. Constants move to the right, where other rules look.
 *
 * <pre>
 * 2 * x                        =>   x * 2
 * select(true, a, b)           =>   a
 * select(not(p), a, b)         =>   select(p, b, a)
 * real(complex(a, b))          =>   a
 * </pre>
 */
public final class ElementwiseSimplification {
  public static final Rule RULE =
      Rule.firstOf(
          "elementwise-simplification",
          Rule.of("not-of-not", (it, _) -> inside(it, Opcode.NOT, 0), Opcode.NOT),
          Rule.of("negated-twice", (it, _) -> negatedTwice(it), Opcode.NEGATE),
          Rule.of("real-of-complex", (it, _) -> inside(it, Opcode.COMPLEX, 0), Opcode.REAL),
          Rule.of("imag-of-complex", (it, _) -> inside(it, Opcode.COMPLEX, 1), Opcode.IMAG),
          Rule.of("decided-select", ElementwiseSimplification::select, Opcode.SELECT),
          new Rule(
              "constant-last",
              ElementwiseSimplification::constantLast,
              opcode -> opcode.group() == Opcode.Group.BINARY));

  private ElementwiseSimplification() {}

  private static @Nullable Instruction negatedTwice(Instruction negate) {
    // This format has no sign, so negating gives NaN.
    return negate.arrayShape().type() == ElementType.F8E8M0FNU
        ? null
        : inside(negate, Opcode.NEGATE, 0);
  }

  private static @Nullable Instruction inside(Instruction outer, Opcode inner, int operand) {
    return outer.operand(0).opcode() == inner ? outer.operand(0).operand(operand) : null;
  }

  private static @Nullable Instruction constantLast(Instruction instruction, Builder builder) {
    Instruction left = instruction.operand(0);
    Instruction right = instruction.operand(1);

    return instruction.commutes()
            && Constants.uniform(left) != null
            && Constants.uniform(right) == null
        ? builder.add(instruction.withOperands(List.of(right, left)))
        : null;
  }

  private static @Nullable Instruction select(Instruction select, Builder builder) {
    Instruction predicate = select.operand(0);
    Instruction onTrue = select.operand(1);
    Instruction onFalse = select.operand(2);
    BigInteger known = Constants.integer(predicate);
    if (known != null) {
      return known.signum() != 0 ? onTrue : onFalse;
    }
    if (onTrue.equals(onFalse)) {
      return onTrue;
    }
    if (select.shape().equals(predicate.shape())
        && BigInteger.ONE.equals(Constants.integer(onTrue))
        && BigInteger.ZERO.equals(Constants.integer(onFalse))) {
      return predicate;
    }
    return predicate.opcode() == Opcode.NOT
        ? builder.select(predicate.operand(0), select.operand(2), select.operand(1))
        : null;
  }
}
