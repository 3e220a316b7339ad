package dev.millrace.compiler.lower;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rewriter;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ElementType;
import java.util.function.BinaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Makes a large complex product of real ones, for a target whose product kernels are real.
 *
 * <pre>
 * dot(a, b)   =>   complex(dot(a.re, b.re) - dot(a.im, b.im), dot(a.re, b.im) + dot(a.im, b.re))
 * </pre>
 */
public final class ComplexProducts {
  private static final long MIN_WORK = 1 << 14;

  /** With fewer rows, columns or terms, taking the parts apart costs more than the kernel saves. */
  private static final int MIN_SIDE = 8;

  private ComplexProducts() {}

  public static HloModule split(HloModule module) {
    return Rewriter.apply(module, Rule.of("complex-products", ComplexProducts::split, Opcode.DOT));
  }

  private static @Nullable Instruction split(Instruction dot, Builder builder) {
    ElementType type = dot.arrayShape().type();
    Attributes.Dot numbers = dot.attributes(Attributes.Dot.class);
    if (!type.isComplex()
        || dot.operands().stream().anyMatch(factor -> factor.arrayShape().type() != type)) {
      return null;
    }
    DotFactor left = DotFactor.of(dot.operand(0), numbers.lhsBatch(), numbers.lhsContracting());
    DotFactor right = DotFactor.of(dot.operand(1), numbers.rhsBatch(), numbers.rhsContracting());
    long depth = Folds.length(dot);
    if (Math.min(depth, Math.min(left.free(), right.free())) < MIN_SIDE
        || (double) dot.arrayShape().elementCount() * (double) depth < MIN_WORK) {
      return null;
    }
    Instruction a = builder.apply(Opcode.REAL, dot.operand(0));
    Instruction b = builder.apply(Opcode.IMAG, dot.operand(0));
    Instruction c = builder.apply(Opcode.REAL, dot.operand(1));
    Instruction d = builder.apply(Opcode.IMAG, dot.operand(1));
    BinaryOperator<Instruction> times = (x, y) -> builder.dot(x, y, numbers, type.componentType());
    return builder.apply(
        Opcode.COMPLEX,
        builder.apply(Opcode.SUBTRACT, times.apply(a, c), times.apply(b, d)),
        builder.apply(Opcode.ADD, times.apply(a, d), times.apply(b, c)));
  }
}
