package dev.millrace.compiler.pass.simplify;

import dev.millrace.hlo.Computation;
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
 * Inlines the branch that a constant selects. An index out of range selects the last.
 *
 * <pre>
 * y = conditional(constant(true), a, b), branches f and g      =>   y = f(a)
 * </pre>
 */
public final class ConditionalSimplification {
  public static final Rule RULE =
      Rule.of("conditional-simplification", ConditionalSimplification::rewrite, Opcode.CONDITIONAL);

  private ConditionalSimplification() {}

  private static @Nullable Instruction rewrite(Instruction conditional, Builder builder) {
    List<Computation> branches = conditional.attributes().computations();
    Instruction selector = conditional.operand(0);
    BigInteger value = branches.size() == 1 ? BigInteger.ZERO : Constants.integer(selector);
    if (value == null) {
      return null;
    }
    long index =
        selector.arrayShape().type() == ElementType.PRED
            ? 1 - value.longValue()
            : value.longValue();
    int taken = index < 0 || index >= branches.size() ? branches.size() - 1 : (int) index;
    return builder.inline(branches.get(taken), List.of(conditional.operand(1 + taken)));
  }
}
