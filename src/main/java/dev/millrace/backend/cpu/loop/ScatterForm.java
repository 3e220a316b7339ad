package dev.millrace.backend.cpu.loop;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.BodyCopy;
import dev.millrace.compiler.kernel.Combiner;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.LoopAxes;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.kernel.Scatter;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.kernel.ValueType;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;

/**
 * A scatter, written as a loop so that the same rewrites apply: the axes along which points never
 * collide are its parallel ones, the updates are its stores, and its one reduction only carries the
 * combiner and the guard.
 */
record ScatterForm(Loop loop) {
  /** A loop that computes what a simpler scatter then reads. */
  record Staged(Loop first, ScatterForm then) {}

  static ScatterForm of(Scatter scatter) {
    int rank = scatter.extents().size();
    List<Integer> order =
        IntStream.range(0, rank)
            .boxed()
            .sorted(Comparator.comparing(axis -> !isIndependent(scatter, axis)))
            .toList();
    List<Long> extents = order.stream().map(scatter.extents()::get).toList();
    List<Index> axes = Index.axes(extents);
    List<Reduction> carrier = carrier(scatter.combiner(), scatter.guard());
    Loop loop =
        new Loop(scatter.extents(), 0, scatter.body(), scatter.updates(), carrier, List.of())
            .reindex(
                extents,
                (int) order.stream().filter(axis -> isIndependent(scatter, axis)).count(),
                IntStream.range(0, rank).mapToObj(axis -> axes.get(order.indexOf(axis))).toList());
    return new ScatterForm(LoopAxes.simplify(Preparation.prepare(loop), 0));
  }

  NodeValue guard() {
    return loop.reductions().getFirst().inputs().getFirst();
  }

  Combiner combiner() {
    return loop.reductions().getFirst().combiner();
  }

  /**
   * Adds a leading axis of owners, each of which walks all the updates and applies those to its own
   * rows. Every element still gets its updates in order, however many owners there are.
   */
  ScatterForm withOwners(Index row, int owners) {
    List<Long> extents = new ArrayList<>(loop.extents());
    extents.addFirst((long) owners);
    List<Index> axes = Index.axes(extents);
    BodyBuilder body = new BodyBuilder();
    BodyCopy copy =
        new BodyCopy(loop.body(), loop.roots(), a -> axes.get(a.number() + 1), body::add);
    long share = Math.ceilDiv(row.max() - row.min() + 1, owners);
    Index inShare = copy.of(row).plus(-row.min()).plus(axes.getFirst().times(-share));
    NodeValue owned =
        body.apply(Op.AND, body.add(new Node.InRange(inShare, share)), copy.of(guard()));
    List<Store> updates = loop.stores().stream().map(copy::of).toList();
    return new ScatterForm(
        new Loop(
            extents,
            loop.parallelRank() + 1,
            body.build(),
            updates,
            carrier(combiner(), owned),
            List.of()));
  }

  /** Whether {@link #staged} applies: there is one target, and 32 bits can address it. */
  boolean canBeStaged() {
    return loop.stores().size() == 1
        && loop.stores().getFirst().index().isWithin(Integer.MAX_VALUE);
  }

  /**
   * Moves the arithmetic into a loop, which has vectors and threads. That leaves each point's
   * target, or -1 where the guard fails, and its value unless that costs nothing to get again.
   */
  Staged staged(Temporaries temporaries) {
    Store update = loop.stores().getFirst();
    Index point = Index.flatten(Index.axes(loop.extents()), loop.extents());
    BodyBuilder first = new BodyBuilder();
    BodyCopy computed = new BodyCopy(loop.body(), loop.roots(), Index::of, first::add);
    NodeValue target = first.add(new Node.IndexValue(ValueType.I32, computed.of(update.index())));
    NodeValue guarded =
        first.apply(Op.SELECT, computed.of(guard()), target, first.integer(ValueType.I32, -1));
    List<Store> handed = new ArrayList<>();
    handed.add(handOver(guarded, Storage.I32, point, temporaries));

    BodyBuilder then = new BodyBuilder();
    NodeValue position = then.add(takeOver(handed.getFirst()));
    Node value = loop.body().node(update.value());
    if (!value.inputs().isEmpty()) {
      handed.add(handOver(computed.of(update.value()), update.storage(), point, temporaries));
      value = takeOver(handed.getLast());
    }
    long last = update.index().max();
    NodeValue valid =
        then.add(new Node.InRange(Index.of(new Index.Dynamic(position, -1, last)), last + 1));
    Index index = Index.of(new Index.Dynamic(position, 0, last));
    Store simple = new Store(update.operand(), update.storage(), index, then.add(value));
    return new Staged(
        Loop.map(loop.extents(), first.build(), handed).rewrite(BodyBuilder::add),
        new ScatterForm(
            new Loop(
                loop.extents(),
                loop.parallelRank(),
                then.build(),
                List.of(simple),
                carrier(combiner(), valid),
                List.of())));
  }

  private Store handOver(NodeValue value, Storage storage, Index point, Temporaries temporaries) {
    return new Store(temporaries.add(loop.points() * storage.bytes()), storage, point, value);
  }

  private Node takeOver(Store store) {
    return new Node.Load(store.operand(), store.storage(), store.index(), loop.points());
  }

  private static List<Reduction> carrier(Combiner combiner, NodeValue guard) {
    return List.of(new Reduction(combiner, List.of(), List.of(guard), false));
  }

  private static boolean isIndependent(Scatter scatter, int axis) {
    return scatter.unique() || scatter.independentAxes().contains(axis);
  }
}
