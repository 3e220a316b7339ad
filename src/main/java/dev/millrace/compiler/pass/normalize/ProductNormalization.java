package dev.millrace.compiler.pass.normalize;

import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.WorkingType;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ElementType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Makes every dot and convolution give its {@link WorkingType}. An operand keeps another type only
 * if it is of the same kind, and a kernel that widens it cannot change the result.
 *
 * <pre>
 * s32 dot(bf16 a, bf16 b)   =>   s32 convert(bf16 dot(a, b))
 * f32 dot(s32 a, bf16 b)    =>   f32 dot(f32 convert(a), b)
 * </pre>
 */
public final class ProductNormalization {
  public static final Rule RULE =
      Rule.of(
          "product-normalization", ProductNormalization::rewrite, Opcode.DOT, Opcode.CONVOLUTION);

  private ProductNormalization() {}

  private static @Nullable Instruction rewrite(Instruction product, Builder builder) {

    ElementType working = WorkingType.of(product);
    ElementType result = product.arrayShape().type();
    List<Instruction> factors =
        product.operands().stream()
            .map(
                factor ->
                    widensExactly(factor.arrayShape().type(), working)
                        ? factor
                        : builder.convert(factor, working))
            .toList();
    if (working == result && factors.equals(product.operands())) {
      return null;
    }
    return builder.convert(
        builder.add(
            product.withOperands(factors).withShape(product.arrayShape().withType(working))),
        result);
  }

  /** Sums and products of integers wrap alike, whenever they are converted. */
  private static boolean widensExactly(ElementType from, ElementType to) {
    if (from.isInteger() && to.isInteger()) {
      return true;
    }
    boolean fitsHalves = from.bits() <= Byte.SIZE && from != ElementType.F8E8M0FNU;
    return from.isFloat()
        && to.isFloat()
        && (to.bits() >= Float.SIZE || (to.bits() == Short.SIZE && fitsHalves));
  }
}
