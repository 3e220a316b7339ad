package dev.millrace.compiler.kernel;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Builds a {@link Body}. Equal nodes become one, and those whose value is plain are folded. */
public final class BodyBuilder {
  private final List<Node> nodes = new ArrayList<>();
  private final Map<Node, NodeValue> known = new HashMap<>();
  private final Peepholes peepholes = new Peepholes(this);

  public NodeValue add(Node node) {
    return switch (node) {
      case Node.InRange(Index index, long limit) when index.isWithin(limit) -> bool(true);
      case Node.InRange(Index index, long limit) when index.max() < 0 || index.min() >= limit ->
          bool(false);
      case Node.IndexValue(ValueType type, Index index) when index.isConstant() ->
          integer(type, index.constant());
      case Node.Rarely rarely when node(rarely.condition()) instanceof Node.Constant condition ->
          condition.bits() != 0 ? add(rarely.slow()) : rarely.otherwise();
      case Node.Apply apply -> {
        NodeValue simpler = peepholes.simplify(apply);
        yield simpler != null ? simpler : known.computeIfAbsent(node, this::append);
      }
      default -> known.computeIfAbsent(node, this::append);
    };
  }

  /** An operation whose type follows from its arguments. */
  public NodeValue apply(Op op, NodeValue... arguments) {
    return apply(
        op, op.isComparison() ? ValueType.BOOL : arguments[arguments.length - 1].type(), arguments);
  }

  public NodeValue apply(Op op, ValueType type, NodeValue... arguments) {
    return add(new Node.Apply(op, type, List.of(arguments)));
  }

  public NodeValue bool(boolean value) {
    return add(new Node.Constant(ValueType.BOOL, value ? 1 : 0));
  }

  public NodeValue integer(ValueType type, long value) {
    return add(new Node.Constant(type, type.isWide() ? value : (int) value));
  }

  public NodeValue real(ValueType type, double value) {
    return add(new Node.Constant(type, OpEvaluator.bits(type, value)));
  }

  public boolean isConstant(NodeValue value) {
    return node(value) instanceof Node.Constant;
  }

  public Node node(NodeValue value) {
    return nodes.get(value.id());
  }

  public int size() {
    return nodes.size();
  }

  public Body build() {
    return new Body(nodes);
  }

  private NodeValue append(Node node) {
    nodes.add(node);
    return new NodeValue(nodes.size() - 1, node.type());
  }
}
