package dev.millrace.compiler.kernel;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;

/** One step of a {@link Body}. Nodes have no effects, so any that is not needed may be skipped. */
public sealed interface Node {
  ValueType type();

  /** The values that this node reads, including those inside its index. */
  default List<NodeValue> inputs() {
    List<NodeValue> inputs = new ArrayList<>();
    switch (this) {
      case Constant _, Argument _, Reduced _ -> {}
      case Apply apply -> inputs.addAll(apply.arguments());
      case Rarely rarely -> {
        inputs.addAll(rarely.slow().arguments());
        inputs.add(rarely.condition());
        inputs.add(rarely.otherwise());
      }
      case Indexed indexed ->
          indexed
              .index()
              .forEachAtom(
                  atom -> {
                    if (atom instanceof Index.Dynamic dynamic) {
                      inputs.add(dynamic.value());
                    }
                  });
    }
    return inputs;
  }

  /** This node over other values and axes. */
  default Node map(UnaryOperator<NodeValue> values, UnaryOperator<Index> indices) {
    return switch (this) {
      case Constant _, Argument _, Reduced _ -> this;
      case Apply n -> {
        NodeValue[] arguments = new NodeValue[n.arguments().size()];
        Arrays.setAll(arguments, i -> values.apply(n.arguments().get(i)));
        yield new Apply(n.op(), n.type(), List.of(arguments));
      }
      case Rarely n ->
          new Rarely(
              values.apply(n.condition()),
              (Apply) n.slow().map(values, indices),
              values.apply(n.otherwise()));
      case IndexValue n -> new IndexValue(n.type(), indices.apply(n.index()));
      case InRange n -> new InRange(indices.apply(n.index()), n.limit());
      case Load n -> new Load(n.operand(), n.storage(), indices.apply(n.index()), n.limit());
    };
  }

  /** A node that depends on the point of the iteration space. */
  sealed interface Indexed extends Node {
    Index index();
  }

  /** Raw bits; those of a 32-bit type are sign-extended, and true is 1. */
  record Constant(ValueType type, long bits) implements Node {}

  /** An argument of a {@link Combiner}. */
  record Argument(ValueType type, int number) implements Node {}

  /** One accumulator of a finished {@link Reduction}. */
  record Reduced(ValueType type, int reduction, int position) implements Node {}

  /** A primitive operation. */
  record Apply(Op op, ValueType type, List<NodeValue> arguments) implements Node {}

  /** A select whose true side is costly and seldom taken, and so is worth a branch. */
  record Rarely(NodeValue condition, Apply slow, NodeValue otherwise) implements Node {
    @Override
    public ValueType type() {
      return otherwise.type();
    }
  }

  /** An index as an {@code I32} or {@code I64}. */
  record IndexValue(ValueType type, Index index) implements Indexed {}

  /** Whether {@code 0 <= index < limit}. */
  record InRange(Index index, long limit) implements Indexed {
    @Override
    public ValueType type() {
      return ValueType.BOOL;
    }
  }

  /**
   * Reads an operand of {@code limit} elements. Padding and concatenation read outside it and then
   * discard the value: such a read may give anything, but must not fault.
   */
  record Load(int operand, Storage storage, Index index, long limit) implements Indexed {
    @Override
    public ValueType type() {
      return storage.valueType();
    }

    public boolean mayStray() {
      return !index.isWithin(limit);
    }
  }
}
