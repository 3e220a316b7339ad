package dev.millrace.compiler.pass.normalize;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Lifting;
import dev.millrace.hlo.rewrite.Rule;
import org.jspecify.annotations.Nullable;

/**
 * Turns a map of scalar arithmetic into the same arithmetic on arrays. Any other map stays.
 *
 * <pre>
 * f { ROOT s = f32[] add(a, b) }
 * z = f32[8] map(x, y), to_apply=f      =>   z = f32[8] add(x, y)
 * </pre>
 */
public final class MapExpansion {
  public static final Rule RULE = Rule.of("map-expansion", MapExpansion::rewrite, Opcode.MAP);

  private MapExpansion() {}

  private static @Nullable Instruction rewrite(Instruction map, Builder builder) {
    if (map.operands().isEmpty()) {
      return null;
    }
    Computation callee = map.attributes(Attributes.Call.class).callee();
    return Lifting.isPossible(callee) ? Lifting.apply(builder, callee, map.operands()) : null;
  }
}
