package dev.millrace.backend.cpu.portable;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.scalar.Expression;
import java.util.List;

/** The JIT vectorizes a minimum or a maximum, but not the comparison and select of a clamp. */
final class Clamps {
  private Clamps() {}

  /** Turns {@code x < limit ? limit : x} into a maximum, and its mirror image into a minimum. */
  static Node asExtreme(BodyBuilder body, Node node) {
    if (!(node instanceof Node.Apply select && select.op() == Op.SELECT)) {
      return node;
    }
    NodeValue limit = select.arguments().get(1);
    NodeValue x = select.arguments().get(2);
    // A zero limit would tell the two zeros apart, which the comparison does not.
    if (Math.abs(new Expression(body, limit).knownReal().orElse(0)) > 0
        && body.node(select.arguments().getFirst()) instanceof Node.Apply test
        && test.op() == Op.LESS
        && test.arguments().containsAll(List.of(x, limit))) {
      Op op = test.arguments().getFirst().equals(x) ? Op.MAXIMUM : Op.MINIMUM;
      return new Node.Apply(op, x.type(), List.of(x, limit));
    }
    return node;
  }
}
