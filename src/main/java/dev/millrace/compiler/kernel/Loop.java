package dev.millrace.compiler.kernel;

import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;

/**
 * A fusion: one body evaluated at every point of a box.
 *
 * <pre>
 * for each point of the parallel axes, in any order:
 *   for each point of the reduced axes:
 *     write stores; fold the inputs of reductions
 *   write results, which depend on no reduced axis and may read Node.Reduced
 * </pre>
 *
 * <p>Each store and result writes an element at most once. A written operand may share memory with
 * a read one, but then each point reads only the elements that it writes itself. So all of a
 * point's loads must come before its stores, and no point may be computed twice.
 *
 * @param extents the parallel axes, then the reduced ones; there may be none of either
 */
public record Loop(
    List<Long> extents,
    int parallelRank,
    Body body,
    List<Store> stores,
    List<Reduction> reductions,
    List<Store> results)
    implements Operation {
  public Loop {
    extents = List.copyOf(extents);
    stores = List.copyOf(stores);
    reductions = List.copyOf(reductions);
    results = List.copyOf(results);
  }

  /** A loop without reductions. */
  public static Loop map(List<Long> extents, Body body, List<Store> stores) {
    return new Loop(extents, extents.size(), body, stores, List.of(), List.of());
  }

  public int rank() {
    return extents.size();
  }

  public long points() {
    return extents.stream().reduce(1L, Math::multiplyExact);
  }

  /** The stores, then the results. */
  public List<Store> writes() {
    List<Store> writes = new ArrayList<>(stores);
    writes.addAll(results);
    return writes;
  }

  public List<Node.Load> loads() {
    List<Node.Load> loads = new ArrayList<>();
    for (Node node : body.nodes()) {
      if (node instanceof Node.Load load) {
        loads.add(load);
      }
    }
    return loads;
  }

  /** Every index of the body and of the writes. */
  public List<Index> indices() {
    List<Index> indices = new ArrayList<>();
    for (Node node : body.nodes()) {
      if (node instanceof Node.Indexed indexed) {
        indices.add(indexed.index());
      }
    }
    writes().forEach(store -> indices.add(store.index()));
    return indices;
  }

  /** The values that the writes and the reductions read. */
  public List<NodeValue> roots() {
    List<NodeValue> roots = BodyCopy.inputsOf(writes());
    for (Reduction reduction : reductions) {
      roots.addAll(reduction.initial());
      roots.addAll(reduction.inputs());
    }
    return roots;
  }

  /** The same work over other axes, where old axis i is {@code oldAxes.get(i)}. */
  public Loop reindex(List<Long> newExtents, int newParallelRank, List<Index> oldAxes) {
    return copy(newExtents, newParallelRank, oldAxes, BodyBuilder::add);
  }

  /** This loop without its dead nodes, and with each other node as {@code emit} adds it. */
  public Loop rewrite(BiFunction<BodyBuilder, Node, NodeValue> emit) {
    return copy(extents, parallelRank, Index.axes(extents), emit);
  }

  private Loop copy(
      List<Long> newExtents,
      int newParallelRank,
      List<Index> oldAxes,
      BiFunction<BodyBuilder, Node, NodeValue> emit) {
    BodyBuilder builder = new BodyBuilder();
    BodyCopy copy =
        new BodyCopy(
            body, roots(), axis -> oldAxes.get(axis.number()), node -> emit.apply(builder, node));
    return new Loop(
        newExtents,
        newParallelRank,
        builder.build(),
        stores.stream().map(copy::of).toList(),
        reductions.stream().map(copy::of).toList(),
        results.stream().map(copy::of).toList());
  }
}
