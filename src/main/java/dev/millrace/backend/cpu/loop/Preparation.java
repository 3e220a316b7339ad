package dev.millrace.backend.cpu.loop;

import dev.millrace.backend.cpu.math.MathExpansion;
import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.kernel.ValueType;
import java.util.List;
import java.util.Set;

/** Leaves in a loop only what instruction selection knows, in the narrowest types. */
final class Preparation {
  /** Selection has better ways to these than their general expansions. */
  private static final Set<Op> SELECTED_DIRECTLY =
      Set.of(
          Op.DIVIDE,
          Op.REMAINDER,
          Op.DIVIDE_UNSIGNED,
          Op.REMAINDER_UNSIGNED,
          Op.MINIMUM,
          Op.MAXIMUM,
          Op.RSQRT);

  private Preparation() {}

  static Loop prepare(Loop loop) {
    Loop expanded = loop.rewrite(Preparation::add);
    List<Reduction> reductions = expanded.reductions().stream().map(Preparation::expand).toList();
    return new Loop(
            expanded.extents(),
            expanded.parallelRank(),
            expanded.body(),
            expanded.stores(),
            reductions,
            expanded.results())
        .rewrite(BodyBuilder::add);
  }

  private static Reduction expand(Reduction reduction) {
    return new Reduction(
        MathExpansion.expand(reduction.combiner()),
        reduction.initial(),
        reduction.inputs(),
        reduction.reorderable());
  }

  private static NodeValue add(BodyBuilder body, Node node) {
    if (node instanceof Node.Apply(Op op, ValueType type, List<NodeValue> arguments)) {
      if (op == Op.CONVERT
          && type == ValueType.I32
          && arguments.getFirst().type() == ValueType.I64) {
        return new Narrowing(body).lowHalf(arguments.getFirst());
      }
      if (SELECTED_DIRECTLY.contains(op)) {
        return body.add(node);
      }
    }
    return MathExpansion.expand(body, node);
  }
}
