package dev.millrace.hlo.build;

import dev.millrace.hlo.Instruction;
import org.jspecify.annotations.Nullable;

/** Replaces one instruction. It meets whatever it builds again, so that must not match it. */
@FunctionalInterface
public interface Rewrite {
  /** A replacement of the same shape, or null. The operands have already been rewritten. */
  @Nullable Instruction apply(Instruction instruction, Builder builder);
}
