package dev.millrace.backend.cuda.codegen;

import dev.millrace.compiler.kernel.Body;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.Storage;
import java.util.BitSet;

/** The neighbouring points along one axis that a thread computes together. */
final class ThreadPoints {
  static final ThreadPoints ONE = new ThreadPoints(-1, 1, new BitSet());

  private final int axis;
  private final int count;
  private final BitSet varying;

  private ThreadPoints(int axis, int count, BitSet varying) {
    this.axis = axis;
    this.count = count;
    this.varying = varying;
  }

  static ThreadPoints along(Body body, int axis, int count) {
    ThreadPoints lanes = new ThreadPoints(axis, count, new BitSet());
    for (int id = 0; id < body.nodes().size(); id++) {
      Node node = body.nodes().get(id);
      lanes.varying.set(
          id,
          node instanceof Node.Reduced
              || (node instanceof Node.Indexed indexed && lanes.varies(indexed.index()))
              || node.inputs().stream().anyMatch(input -> lanes.varies(input.id())));
    }
    return lanes;
  }

  int axis() {
    return axis;
  }

  int count() {
    return count;
  }

  /** Whether a node's value may differ between lanes. */
  boolean varies(int id) {
    return varying.get(id);
  }

  boolean varies(Index index) {
    return index.terms().stream().anyMatch(term -> varies(term.atom()));
  }

  private boolean varies(Index.Atom atom) {
    return switch (atom) {
      case Index.Axis found -> found.number() == axis;
      case Index.Dynamic dynamic -> varies(dynamic.value().id());
      case Index.Quotient quotient -> varies(quotient.dividend());
      case Index.Remainder remainder -> varies(remainder.dividend());
    };
  }

  /** Whether an index changes between lanes by its stride along the axis and by nothing else. */
  boolean isStrided(Index index) {
    return index.terms().stream()
        .allMatch(term -> term.atom() instanceof Index.Axis || !varies(term.atom()));
  }

  /** Whether one aligned access serves all lanes. */
  boolean packs(Index index, Storage storage, KernelOperand operand) {
    return count > 1
        && index.stride(axis) == 1
        && isStrided(index)
        && operand.alignment() >= Math.min(KernelOperand.WIDEST_ACCESS, count * storage.bytes())
        && index.constant() % count == 0
        && index.terms().stream()
            .allMatch(term -> varies(term.atom()) || term.coefficient() % count == 0);
  }

  boolean packs(Node.Load load, KernelOperand operand) {
    return packs(load.index(), load.storage(), operand)
        && (!load.mayStray() || load.limit() % count == 0);
  }
}
