package dev.millrace.backend.cpu.portable;

import dev.millrace.compiler.kernel.Body;
import dev.millrace.compiler.kernel.Combiner;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.OpEvaluator;
import dev.millrace.compiler.kernel.Operation;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.kernel.RowGroup;
import dev.millrace.compiler.kernel.Scatter;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.function.ToLongFunction;
import java.util.stream.LongStream;

/** Runs an operation exactly as its definition reads. Temporaries must hold {@code I32}. */
final class PointByPoint {
  private final List<ArrayLiteral> operands;
  private long[] position = {};

  PointByPoint(List<ArrayLiteral> operands) {
    this.operands = new ArrayList<>(operands);
  }

  void run(Operation operation) {
    switch (operation) {
      case Loop loop -> run(loop);
      case Scatter scatter -> run(scatter);
      case RowGroup group -> {
        for (long bytes : group.temporaryRowBytes()) {
          operands.add(
              ArrayLiteral.allocate(ArrayShape.of(ElementType.S32, group.rows(), bytes / 4)));
        }
        group.stages().forEach(this::run);
      }
      default -> throw new IllegalArgumentException(operation.toString());
    }
  }

  private void run(Loop loop) {
    long inner = count(loop.extents().subList(loop.parallelRank(), loop.rank()));
    long[][] totals = new long[loop.reductions().size()][];
    for (long point = 0; point < loop.points(); point++) {
      seek(loop.extents(), point);
      long[] values = evaluate(loop.body(), _ -> 0);
      for (int r = 0; r < totals.length; r++) {
        Reduction reduction = loop.reductions().get(r);
        long[] old = point % inner == 0 ? pick(values, reduction.initial()) : totals[r];
        totals[r] = combine(reduction.combiner(), old, pick(values, reduction.inputs()));
      }
      if (point % inner == inner - 1) {
        long[] late =
            evaluate(
                loop.body(),
                node ->
                    totals[((Node.Reduced) node).reduction()][((Node.Reduced) node).position()]);
        loop.results().forEach(result -> write(result, late, late[result.value().id()]));
      }
      loop.stores().forEach(store -> write(store, values, values[store.value().id()]));
    }
  }

  private void run(Scatter scatter) {
    List<Store> updates = scatter.updates();
    for (long point = 0; point < count(scatter.extents()); point++) {
      seek(scatter.extents(), point);
      long[] values = evaluate(scatter.body(), _ -> 0);
      if (values[scatter.guard().id()] != 0) {
        long[] old =
            updates.stream().mapToLong(u -> read(u.operand(), at(u.index(), values))).toArray();
        long[] added = pick(values, updates.stream().map(Store::value).toList());
        long[] combined = combine(scatter.combiner(), old, added);
        for (int u = 0; u < combined.length; u++) {
          write(updates.get(u), values, combined[u]);
        }
      }
    }
  }

  private long[] combine(Combiner combiner, long[] old, long[] added) {
    long[] arguments = LongStream.concat(LongStream.of(old), LongStream.of(added)).toArray();
    return pick(
        evaluate(combiner.body(), node -> arguments[((Node.Argument) node).number()]),
        combiner.results());
  }

  private long[] evaluate(Body body, ToLongFunction<Node> given) {
    long[] values = new long[body.nodes().size()];
    for (int id = 0; id < values.length; id++) {
      Node node = body.nodes().get(id);
      values[id] =
          switch (node) {
            case Node.Constant constant -> constant.bits();
            case Node.Argument _, Node.Reduced _ -> given.applyAsLong(node);
            case Node.Apply apply -> evaluate(apply, values);
            case Node.Rarely rarely ->
                values[rarely.condition().id()] != 0
                    ? evaluate(rarely.slow(), values)
                    : values[rarely.otherwise().id()];
            case Node.IndexValue(ValueType type, Index index) ->
                type.isWide() ? at(index, values) : (int) at(index, values);
            case Node.InRange(Index index, long limit) ->
                Long.compareUnsigned(at(index, values), limit) < 0 ? 1 : 0;
            case Node.Load load ->
                Long.compareUnsigned(at(load.index(), values), load.limit()) < 0
                    ? read(load.operand(), at(load.index(), values))
                    : 0;
          };
    }
    return values;
  }

  private static long evaluate(Node.Apply apply, long[] values) {
    List<NodeValue> arguments = apply.arguments();
    return OpEvaluator.evaluate(
        apply.op(),
        apply.type(),
        arguments.getFirst().type(),
        values[arguments.getFirst().id()],
        values[arguments.get(arguments.size() / 2).id()],
        values[arguments.getLast().id()]);
  }

  private long at(Index index, long[] values) {
    long sum = index.constant();
    for (Index.Term term : index.terms()) {
      long atom =
          switch (term.atom()) {
            case Index.Axis axis -> position[axis.number()];
            case Index.Dynamic dynamic -> values[dynamic.value().id()];
            case Index.Quotient q -> Math.floorDiv(at(q.dividend(), values), q.divisor());
            case Index.Remainder r -> Math.floorMod(at(r.dividend(), values), r.divisor());
          };
      sum += term.coefficient() * atom;
    }
    return sum;
  }

  private long read(int operand, long element) {
    ArrayLiteral array = operands.get(operand);
    return array.type().bytes() == Long.BYTES
        ? array.getLong(element)
        : (int) array.getLong(element);
  }

  private void write(Store store, long[] values, long bits) {
    operands.get(store.operand()).setLong(at(store.index(), values), bits);
  }

  private void seek(List<Long> extents, long point) {
    position = new long[extents.size()];
    long rest = point;
    for (int axis = position.length - 1; axis >= 0; axis--) {
      position[axis] = rest % extents.get(axis);
      rest /= extents.get(axis);
    }
  }

  private static long[] pick(long[] values, List<NodeValue> wanted) {
    return wanted.stream().mapToLong(value -> values[value.id()]).toArray();
  }

  static long count(List<Long> extents) {
    return extents.stream().reduce(1L, Math::multiplyExact);
  }
}
