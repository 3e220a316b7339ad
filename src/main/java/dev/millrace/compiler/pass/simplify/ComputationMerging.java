package dev.millrace.compiler.pass.simplify;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Draft;
import dev.millrace.hlo.rewrite.Rewriter;
import dev.millrace.tensor.Shape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Uses one computation for all that are equal. JAX writes a new reducer for each sum, which would
 * hide equal sums from each other.
 *
 * <pre>
 * a = reduce(x), to_apply=add.1          a = reduce(x), to_apply=add.1
 * b = reduce(x), to_apply=add.2     =>   b = reduce(x), to_apply=add.1
 * </pre>
 */
public final class ComputationMerging {
  private record Node(
      Opcode opcode, Shape shape, List<Integer> operands, Attributes attributes, boolean isRoot) {}

  private ComputationMerging() {}

  public static HloModule run(HloModule module) {
    Map<List<Node>, Computation> known = new HashMap<>();
    return Rewriter.eachComputation(
        module,
        (original, callees) -> {
          Draft draft = new Draft();
          Computation current = Rewriter.rebuild(original, callees, draft, (_, i) -> draft.add(i));
          // Replicas meet only in the same collective, so two that look alike must stay two.
          return original.equals(module.entry()) || current.hasEffect()
              ? current
              : known.computeIfAbsent(structure(current), _ -> current);
        });
  }

  private static List<Node> structure(Computation computation) {
    Map<Instruction, Integer> positions = new HashMap<>();
    List<Node> nodes = new ArrayList<>();
    for (Instruction instruction : computation.instructions()) {
      positions.put(instruction, nodes.size());
      nodes.add(
          new Node(
              instruction.opcode(),
              instruction.shape(),
              instruction.operands().stream().map(positions::get).toList(),
              instruction.attributes(),
              instruction.equals(computation.root())));
    }
    return nodes;
  }
}
