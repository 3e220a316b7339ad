package dev.millrace.compiler.kernel;

import java.util.List;
import java.util.Optional;

/**
 * Folds n new values into n old ones. Arguments below n are the old; there are no loads or axes.
 */
public record Combiner(Body body, List<NodeValue> results) {
  /** The combiner {@code op(old, new)}. */
  public static Combiner of(Op op, ValueType type) {
    BodyBuilder body = new BodyBuilder();
    NodeValue result =
        body.apply(op, body.add(new Node.Argument(type, 0)), body.add(new Node.Argument(type, 1)));
    return new Combiner(body.build(), List.of(result));
  }

  /** The operation, if this is nothing but {@code op(old, new)}. */
  public Optional<Op> singleOp() {
    NodeValue result = results.getFirst();
    return body.node(result) instanceof Node.Apply apply
            && apply.arguments().size() == 2
            && equals(of(apply.op(), result.type()))
        ? Optional.of(apply.op())
        : Optional.empty();
  }

  /** Adds this combiner's code to another body. */
  public List<NodeValue> inline(BodyBuilder into, List<NodeValue> arguments) {
    BodyCopy copy =
        new BodyCopy(
            body,
            results,
            Index::of,
            node ->
                node instanceof Node.Argument argument
                    ? arguments.get(argument.number())
                    : into.add(node));
    return results.stream().map(copy::of).toList();
  }
}
