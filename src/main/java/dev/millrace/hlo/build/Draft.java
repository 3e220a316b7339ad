package dev.millrace.hlo.build;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Interruption;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.Shape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** A computation in the making. Each instruction passes through a rewrite on its way in. */
public final class Draft {
  /** Rules build instructions, which meet the rules again; this bounds that recursion. */
  private static final int MAX_DEPTH = 24;

  private record Expression(
      Opcode opcode, Shape shape, List<Instruction> operands, Attributes attributes) {
    Expression swapped() {
      return new Expression(opcode, shape, operands.reversed(), attributes);
    }
  }

  private final Rewrite rewrite;
  private final boolean mergesDuplicates;
  private final List<Instruction> instructions = new ArrayList<>();
  private final Map<Expression, Instruction> known = new HashMap<>();
  private final Map<Instruction, Integer> uses = new HashMap<>();
  private int depth;

  public Draft() {
    this((_, _) -> null, false);
  }

  public Draft(Rewrite rewrite, boolean mergesDuplicates) {
    this.rewrite = rewrite;
    this.mergesDuplicates = mergesDuplicates;
  }

  /** Adds an instruction, and returns the one that stands for its value. */
  public Instruction add(Instruction instruction) {
    Interruption.check();
    if (!mergesDuplicates || instruction.hasEffect()) {
      return rewriteAndAdd(instruction);
    }
    Expression expression =
        new Expression(
            instruction.opcode(),
            instruction.shape(),
            instruction.operands(),
            instruction.attributes());
    Instruction value = known.get(expression);
    if (value == null && instruction.commutes()) {
      value = known.get(expression.swapped());
    }
    if (value == null) {
      value = rewriteAndAdd(instruction);
      known.put(expression, value);
    }
    return value;
  }

  private Instruction rewriteAndAdd(Instruction instruction) {
    if (depth < MAX_DEPTH) {
      depth++;
      Instruction replacement = rewrite.apply(instruction, new Builder(this, instruction));
      depth--;
      if (replacement != null) {
        return replacement;
      }
    }
    instructions.add(instruction);
    return instruction;
  }

  public void expectUses(Instruction instruction, int count) {
    uses.merge(instruction, count, Integer::sum);
  }

  /** Whether several users are expected. It is an estimate: only speed may depend on it. */
  boolean isShared(Instruction instruction) {
    return uses.getOrDefault(instruction, 0) > 1;
  }

  /** The computation with all that was added, so that the verifier sees what is unused too. */
  public Computation finishWhole(String name, Instruction root) {
    return new Computation(name, instructions, root);
  }

  /** The computation, without whatever neither the root nor an effect needs. */
  public Computation finish(String name, Instruction root) {
    Set<Instruction> needed = new HashSet<>(List.of(root));
    List<Instruction> kept = new ArrayList<>();
    for (Instruction instruction : instructions.reversed()) {
      if (needed.contains(instruction)
          || instruction.opcode() == Opcode.PARAMETER
          || instruction.hasEffect()) {
        kept.add(instruction);
        needed.addAll(instruction.operands());
      }
    }
    return new Computation(name, kept.reversed(), root);
  }
}
