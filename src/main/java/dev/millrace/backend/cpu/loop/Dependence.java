package dev.millrace.backend.cpu.loop;

import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Store;
import java.util.List;
import java.util.OptionalLong;

/** Which axes each value of a loop changes along. A set of axes is a {@code long} of bits. */
final class Dependence {
  /** Indices within this of zero leave room for sums and differences in 32 bits. */
  private static final long NARROW_INDEX = 1L << 30;

  private final Loop loop;
  private final long[] axes;

  Dependence(Loop loop) {
    this.loop = loop;
    List<Node> nodes = loop.body().nodes();
    this.axes = new long[nodes.size()];
    for (int id = 0; id < axes.length; id++) {
      Node node = nodes.get(id);
      if (node instanceof Node.Indexed indexed) {
        axes[id] = of(indexed.index());
      } else if (node instanceof Node.Reduced) {
        axes[id] = parallelAxes();
      } else {
        for (NodeValue input : node.inputs()) {
          axes[id] |= axes[input.id()];
        }
      }
    }
  }

  static boolean has(long set, int axis) {
    return axis >= 0 && ((set >> axis) & 1) != 0;
  }

  long parallelAxes() {
    return (1L << loop.parallelRank()) - 1;
  }

  long of(int id) {
    return axes[id];
  }

  long of(Index index) {
    long set = 0;
    for (Index.Term term : index.terms()) {
      set |= of(term.atom());
    }
    return set;
  }

  /** How far an index moves with each step along an axis, if that is always the same. */
  OptionalLong stride(Index index, int axis) {
    for (Index.Term term : index.terms()) {
      if (!(term.atom() instanceof Index.Axis) && has(of(term.atom()), axis)) {
        return OptionalLong.empty();
      }
    }
    return OptionalLong.of(index.stride(axis));
  }

  /** Whether vectors along an axis would have to hold anything of 64 bits. */
  boolean isWideAlong(int axis) {
    List<Node> nodes = loop.body().nodes();
    for (int id = 0; id < axes.length; id++) {
      if (has(axes[id], axis) && isWide(nodes.get(id))) {
        return true;
      }
    }
    for (Store store : loop.writes()) {
      if (has(of(store.index()), axis)
          && (store.value().type().isWide() || isWide(store.index()))) {
        return true;
      }
    }
    return loop.reductions().stream()
        .anyMatch(
            reduction ->
                reduction.inputs().stream().anyMatch(input -> input.type().isWide())
                    || reduction.combiner().body().nodes().stream().anyMatch(Dependence::isWide));
  }

  private long of(Index.Atom atom) {
    return switch (atom) {
      case Index.Axis axis -> 1L << axis.number();
      case Index.Dynamic dynamic -> axes[dynamic.value().id()];
      case Index.Quotient quotient -> of(quotient.dividend());
      case Index.Remainder remainder -> of(remainder.dividend());
    };
  }

  private static boolean isWide(Node node) {
    return node.type().isWide()
        || (node instanceof Node.Indexed indexed
            ? isWide(indexed.index())
            : node.inputs().stream().anyMatch(input -> input.type().isWide()));
  }

  private static boolean isWide(Index index) {
    return index.min() <= -NARROW_INDEX
        || index.max() >= NARROW_INDEX
        || index.terms().stream().map(Index.Term::atom).anyMatch(Dependence::isWide);
  }

  private static boolean isWide(Index.Atom atom) {
    return switch (atom) {
      case Index.Quotient(Index dividend, long by) -> by >= NARROW_INDEX || isWide(dividend);
      case Index.Remainder(Index dividend, long by) -> by >= NARROW_INDEX || isWide(dividend);
      case Index.Axis _, Index.Dynamic _ -> false;
    };
  }
}
