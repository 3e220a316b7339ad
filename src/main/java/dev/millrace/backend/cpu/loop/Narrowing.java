package dev.millrace.backend.cpu.loop;

import static dev.millrace.compiler.kernel.ValueType.I32;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Computes the low half of a 64-bit integer in 32 bits. One 64-bit value halves the lanes of a
 * whole loop, and random-number generators count in 64 bits only to split the count in two.
 */
final class Narrowing {
  private static final int MAX_DEPTH = 8;
  private static final long UNBOUNDED = 1L << 31;

  private final BodyBuilder body;

  Narrowing(BodyBuilder body) {
    this.body = body;
  }

  NodeValue lowHalf(NodeValue wide) {
    NodeValue narrow = narrow(wide, MAX_DEPTH);
    return narrow != null ? narrow : body.apply(Op.CONVERT, I32, wide);
  }

  private @Nullable NodeValue narrow(NodeValue wide, int depth) {
    return switch (body.node(wide)) {
      case Node.Constant constant -> body.integer(I32, constant.bits());
      case Node.IndexValue value -> body.add(new Node.IndexValue(I32, value.index()));
      case Node.Apply apply when depth > 0 -> narrow(apply.op(), apply.arguments(), depth - 1);
      default -> null;
    };
  }

  private @Nullable NodeValue narrow(Op op, List<NodeValue> arguments, int depth) {
    NodeValue first = arguments.getFirst();
    return switch (op) {
      case CONVERT -> first.type() == I32 ? first : null;
      case ADD, SUBTRACT, MULTIPLY, AND, OR, XOR -> {
        NodeValue left = narrow(first, depth);
        NodeValue right = left == null ? null : narrow(arguments.getLast(), depth);
        yield left == null || right == null ? null : body.apply(op, left, right);
      }
      case SHIFT_RIGHT, SHIFT_RIGHT_UNSIGNED ->
          body.node(arguments.getLast()) instanceof Node.Constant count
                  && count.bits() >= Integer.SIZE
                  && largest(first, depth) < UNBOUNDED
              ? body.integer(I32, 0)
              : null;
      default -> null;
    };
  }

  /** An upper bound on a value that is never negative, or else {@link #UNBOUNDED}. */
  private long largest(NodeValue value, int depth) {
    long bound =
        switch (body.node(value)) {
          case Node.Constant constant when constant.bits() >= 0 -> constant.bits();
          case Node.IndexValue known when known.index().min() >= 0 -> known.index().max();
          case Node.Apply(Op op, var _, List<NodeValue> arguments)
              when depth > 0 && (op == Op.ADD || op == Op.MULTIPLY) -> {
            long left = largest(arguments.getFirst(), depth - 1);
            long right = largest(arguments.getLast(), depth - 1);
            yield op == Op.ADD ? left + right : left * right;
          }
          default -> UNBOUNDED;
        };
    return Math.min(bound, UNBOUNDED);
  }
}
