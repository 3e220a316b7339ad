package dev.millrace.compiler.kernel;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collection;
import java.util.List;
import java.util.function.Function;

/** Copies what is needed of a body into a builder, rewriting it on the way. */
public final class BodyCopy {
  private final NodeValue[] copies;
  private final Function<Index.Axis, Index> axes;

  /**
   * Makes the copy.
   *
   * @param axes what each axis becomes
   * @param emit adds a node, which already refers to the new values and axes, or its replacement
   */
  public BodyCopy(
      Body body,
      Collection<NodeValue> roots,
      Function<Index.Axis, Index> axes,
      Function<Node, NodeValue> emit) {
    this.copies = new NodeValue[body.nodes().size()];
    this.axes = axes;
    BitSet needed = body.needed(roots);
    for (int id = needed.nextSetBit(0); id >= 0; id = needed.nextSetBit(id + 1)) {
      copies[id] = emit.apply(body.nodes().get(id).map(this::of, this::of));
    }
  }

  /** The values that stores read, for their data or their address. */
  public static List<NodeValue> inputsOf(List<Store> stores) {
    List<NodeValue> inputs = new ArrayList<>();
    for (Store store : stores) {
      inputs.add(store.value());
      inputs.addAll(new Node.IndexValue(ValueType.I64, store.index()).inputs());
    }
    return inputs;
  }

  public NodeValue of(NodeValue value) {
    return copies[value.id()];
  }

  public Index of(Index index) {
    return index.substitute(axes, this::of);
  }

  public Store of(Store store) {
    return new Store(store.operand(), store.storage(), of(store.index()), of(store.value()));
  }

  public Reduction of(Reduction reduction) {
    return new Reduction(
        reduction.combiner(),
        reduction.initial().stream().map(this::of).toList(),
        reduction.inputs().stream().map(this::of).toList(),
        reduction.reorderable());
  }
}
