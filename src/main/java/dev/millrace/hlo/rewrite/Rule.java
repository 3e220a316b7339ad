package dev.millrace.hlo.rewrite;

import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.build.Builder;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A local rewrite. It is tried again on whatever it builds, so its output must not match it. */
@FunctionalInterface
public interface Rule {
  /** A replacement of the same shape, or null. The operands have already been rewritten. */
  @Nullable Instruction rewrite(Instruction instruction, Builder builder);

  /** Takes the first replacement that any of the rules offers. */
  static Rule firstOf(List<Rule> rules) {
    return (instruction, builder) -> {
      for (Rule rule : rules) {
        Instruction replacement = rule.rewrite(instruction, builder);
        if (replacement != null) {
          return replacement;
        }
      }
      return null;
    };
  }
}
