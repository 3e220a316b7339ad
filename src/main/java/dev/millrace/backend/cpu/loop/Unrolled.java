package dev.millrace.backend.cpu.loop;

import dev.millrace.compiler.kernel.Body;
import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Store;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.function.ToIntBiFunction;

/**
 * A body at several points, as one body. The copies are interleaved node by node, what they have in
 * common appears once, and what their positions settle is folded away.
 */
final class Unrolled {
  private final List<Point> points;
  private final List<NodeValue> roots;
  private final NodeValue[][] copies;
  private final Body body;

  /**
   * Unrolls what {@code roots} need.
   *
   * @param argument the number of the argument that a point is given a finished reduction in
   */
  Unrolled(
      Body original,
      List<NodeValue> roots,
      List<Point> points,
      ToIntBiFunction<Point, Node.Reduced> argument) {
    this.points = points;
    this.roots = roots;
    this.copies = new NodeValue[points.size()][original.nodes().size()];
    BodyBuilder builder = new BodyBuilder();
    BitSet needed = original.needed(roots);
    for (int id = needed.nextSetBit(0); id >= 0; id = needed.nextSetBit(id + 1)) {
      Node node = original.nodes().get(id);
      for (int copy = 0; copy < points.size(); copy++) {
        int at = copy;
        copies[copy][id] =
            builder.add(
                node instanceof Node.Reduced reduced
                    ? new Node.Argument(node.type(), argument.applyAsInt(points.get(at), reduced))
                    : node.map(value -> of(at, value), index -> of(at, index)));
      }
    }
    this.body = builder.build();
  }

  /** Unrolls what reads no finished reduction. */
  Unrolled(Body original, List<NodeValue> roots, List<Point> points) {
    this(
        original,
        roots,
        points,
        (_, reduced) -> {
          throw new IllegalArgumentException(reduced + " is read before it is finished");
        });
  }

  Body body() {
    return body;
  }

  /** The roots of all copies. */
  List<NodeValue> roots() {
    List<NodeValue> all = new ArrayList<>();
    for (NodeValue[] copy : copies) {
      roots.forEach(root -> all.add(copy[root.id()]));
    }
    return all;
  }

  NodeValue of(int copy, NodeValue value) {
    return copies[copy][value.id()];
  }

  Store of(int copy, Store store) {
    return new Store(
        store.operand(), store.storage(), of(copy, store.index()), of(copy, store.value()));
  }

  private Index of(int copy, Index index) {
    List<Index> axes = points.get(copy).axes();
    return index.substitute(axis -> axes.get(axis.number()), value -> of(copy, value));
  }
}
