package dev.millrace.hlo.rewrite;

import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Rewrite;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One local rewrite, with its name and the opcodes that it is offered. */
public record Rule(String name, Rewrite rewrite, Predicate<Opcode> matches) implements Rewrite {
  private static final Logger log = LoggerFactory.getLogger(Rule.class);

  public static Rule of(String name, Rewrite rewrite, Opcode... matched) {
    return new Rule(name, rewrite, Set.of(matched)::contains);
  }

  /** Takes the first replacement that any of the rules offers, so that they share one walk. */
  public static Rule firstOf(String name, Rule... rules) {
    Map<Opcode, List<Rule>> byOpcode = new EnumMap<>(Opcode.class);
    for (Opcode opcode : Opcode.values()) {
      byOpcode.put(opcode, Stream.of(rules).filter(rule -> rule.matches.test(opcode)).toList());
    }
    byOpcode.values().removeIf(List::isEmpty);
    Rewrite first =
        (instruction, builder) -> {
          for (Rule rule : byOpcode.getOrDefault(instruction.opcode(), List.of())) {
            Instruction replacement = rule.rewrite.apply(instruction, builder);
            if (replacement != null) {
              log.trace("{} rewrote a {}", rule.name, instruction.opcode());
              return replacement;
            }
          }
          return null;
        };
    return new Rule(name, first, byOpcode::containsKey);
  }

  @Override
  public @Nullable Instruction apply(Instruction instruction, Builder builder) {
    return matches.test(instruction.opcode()) ? rewrite.apply(instruction, builder) : null;
  }
}
