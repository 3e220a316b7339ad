package dev.millrace.compiler.pass.normalize;

import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.Shape;
import org.jspecify.annotations.Nullable;

/**
 * Makes every shape row-major. Once bitcasts are gone, no value depends on a layout.
 *
 * <pre>
 * y = f32[2,3]{0,1} negate(x)      =>   y = f32[2,3]{1,0} negate(x)
 * </pre>
 */
public final class LayoutRemoval {
  public static final Rule RULE = new Rule("layout-removal", LayoutRemoval::rewrite, _ -> true);

  private LayoutRemoval() {}

  private static @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    Shape plain = instruction.shape().withoutLayout();
    return plain.equals(instruction.shape()) ? null : builder.add(instruction.withShape(plain));
  }
}
