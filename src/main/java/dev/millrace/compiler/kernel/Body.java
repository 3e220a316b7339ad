package dev.millrace.compiler.kernel;

import java.util.BitSet;
import java.util.Collection;
import java.util.List;

/** Scalar code in single-assignment form: each node reads only the nodes before it. */
public record Body(List<Node> nodes) {
  public Body {
    nodes = List.copyOf(nodes);
  }

  public Node node(NodeValue value) {
    return nodes.get(value.id());
  }

  public NodeValue value(int id) {
    return new NodeValue(id, nodes.get(id).type());
  }

  /** The ids of the nodes that {@code roots} need, themselves included. */
  public BitSet needed(Collection<NodeValue> roots) {
    BitSet needed = new BitSet();
    roots.forEach(root -> needed.set(root.id()));
    for (int id = needed.length() - 1; id >= 0; id = needed.previousSetBit(id - 1)) {
      nodes.get(id).inputs().forEach(input -> needed.set(input.id()));
    }
    return needed;
  }
}
