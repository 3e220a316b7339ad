package dev.millrace.compiler.pass.loop;

import dev.millrace.compiler.pass.normalize.Inlining;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.build.Rewrite;
import dev.millrace.hlo.rewrite.Rule;

/**
 * Bounds the copying of loop bodies and branches in one compilation. Many instructions may share a
 * body that itself has such instructions, so a copy for each could take exponential space.
 */
public final class Growth {
  private static final long ALLOWED_ANYWAY = 20_000;
  private static final long ALLOWED_PER_INSTRUCTION = 64;

  private long left;

  public Growth(HloModule module) {
    long size = module.computations().stream().mapToLong(c -> c.instructions().size()).sum();
    left = Math.min(ALLOWED_ANYWAY + ALLOWED_PER_INSTRUCTION * size, Inlining.MAX_INSTRUCTIONS);
  }

  /** A rule that makes up to so many copies of what an instruction calls, while there is room. */
  public Rule limit(int copies, Rule rule) {
    return new Rule(rule.name(), limit(copies, rule.rewrite()), rule.matches());
  }

  Rewrite limit(int copies, Rewrite rewrite) {
    return (instruction, builder) -> {
      long cost = copies * sizeOfBodies(instruction);
      if (cost == 0 || cost > left) {
        return null;
      }
      left -= cost;
      Instruction replacement = rewrite.apply(instruction, builder);
      left += replacement == null ? cost : 0;
      return replacement;
    };
  }

  private static long sizeOfBodies(Instruction instruction) {
    return switch (instruction.opcode()) {
      case WHILE, CONDITIONAL ->
          instruction.attributes().computations().stream()
              .mapToLong(body -> body.instructions().size())
              .sum();
      default -> 0;
    };
  }
}
