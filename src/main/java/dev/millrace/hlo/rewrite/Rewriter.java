package dev.millrace.hlo.rewrite;

import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.analysis.Users;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import dev.millrace.hlo.build.Rewrite;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/**
 * Walks a module once, callees before callers and operands before users. Whatever does not change
 * keeps its identity, so a pass that did nothing returns an equal module.
 */
public final class Rewriter {
  private Rewriter() {}

  /** Applies a rule to what it matches. A computation with nothing of that is not walked. */
  public static HloModule apply(HloModule module, Rule rule) {
    if (!module.entry().uses(rule.matches())) {
      return module;
    }
    return eachComputation(
        module,
        (computation, callees) -> {
          if (!computation.uses(rule.matches())) {
            return computation;
          }
          Draft draft = new Draft(rule, false);
          return rebuild(computation, callees, draft, (_, current) -> draft.add(current));
        });
  }

  /** Applies a rule to every instruction, and computes equal expressions once. */
  public static HloModule applyAndMerge(HloModule module, Rewrite rule) {
    return eachComputation(
        module,
        (computation, callees) -> {
          Draft draft = new Draft(rule, true);
          Users users = new Users(computation);
          return rebuild(
              computation,
              callees,
              draft,
              (original, current) -> {
                Instruction value = draft.add(current);
                draft.expectUses(value, users.of(original).size());
                return value;
              });
        });
  }

  /**
   * For rewrites that depend on an instruction's users: {@code analysis} looks at a whole
   * computation, and gives the rule for each of its instructions. What a rule builds meets no rule
   * again.
   */
  public static HloModule applyKnowing(
      HloModule module, Function<Computation, Function<Instruction, Rewrite>> analysis) {
    return eachComputation(
        module,
        (computation, callees) -> {
          Draft draft = new Draft();
          Function<Instruction, Rewrite> rules = analysis.apply(computation);
          return rebuild(
              computation,
              callees,
              draft,
              (original, current) -> {
                Instruction value =
                    rules.apply(original).apply(current, new Builder(draft, current));
                return value == null ? draft.add(current) : value;
              });
        });
  }

  /** Replaces each computation, given how those that it calls were replaced. */
  public static HloModule eachComputation(
      HloModule module, BiFunction<Computation, UnaryOperator<Computation>, Computation> replace) {
    Map<Computation, Computation> replaced = new HashMap<>();
    UnaryOperator<Computation> lookUp = callee -> replaced.getOrDefault(callee, callee);
    for (Computation computation : module.computations()) {
      Computation replacement = replace.apply(computation, lookUp);
      if (!replacement.equals(computation)) {
        replaced.put(computation, replacement);
      }
    }
    return module.withEntry(lookUp.apply(module.entry()));
  }

  /**
   * Rebuilds a computation in a draft. {@code place} gets each original instruction and its copy
   * with current operands and callees, and returns the draft's instruction for that value.
   */
  public static Computation rebuild(
      Computation computation,
      UnaryOperator<Computation> callees,
      Draft draft,
      BiFunction<Instruction, Instruction, Instruction> place) {
    Map<Instruction, Instruction> replaced = new HashMap<>();
    boolean calleesChange =
        computation.callees().stream().anyMatch(it -> !callees.apply(it).equals(it));
    for (Instruction original : computation.instructions()) {
      Instruction current = replaced.isEmpty() ? original : withOperandsFrom(replaced, original);
      if (calleesChange) {
        current = current.withAttributes(current.attributes().mapComputations(callees));
      }
      Instruction value = place.apply(original, current);
      if (!value.equals(original)) {
        replaced.put(original, value);
      }
    }
    Instruction root = computation.root();
    return replaced.isEmpty()
        ? computation
        : draft.finish(computation.name(), replaced.getOrDefault(root, root));
  }

  public static Instruction withOperandsFrom(
      Map<Instruction, Instruction> replaced, Instruction instruction) {
    List<Instruction> operands = new ArrayList<>(instruction.operands());
    operands.replaceAll(operand -> replaced.getOrDefault(operand, operand));
    return instruction.withOperands(operands);
  }
}
