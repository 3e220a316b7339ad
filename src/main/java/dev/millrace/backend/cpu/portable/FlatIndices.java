package dev.millrace.backend.cpu.portable;

import static dev.millrace.compiler.kernel.ValueType.I64;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.compiler.scalar.Expression;
import java.util.ArrayList;
import java.util.List;

/**
 * Leaves each index with multiples of axes and at most one {@code I64} value. Its divisions become
 * ordinary nodes, which are then shared and hoisted like any other.
 */
record FlatIndices(BodyBuilder body) {
  NodeValue add(Node node) {
    return switch (node) {
      case Node.InRange test when test.index().isAffine() -> body.add(test);
      case Node.InRange(Index index, long limit) -> {
        Expression value = value(index);
        yield value.apply(Op.LESS_UNSIGNED, value.integer(limit)).value();
      }
      case Node.IndexValue(ValueType type, Index index) -> value(index).convert(type).value();
      default -> body.add(node.map(value -> value, this::flatten));
    };
  }

  Store flatten(Store store) {
    return new Store(store.operand(), store.storage(), flatten(store.index()), store.value());
  }

  private Index flatten(Index index) {
    List<Index.Term> affine = new ArrayList<>();
    List<Index.Term> others = new ArrayList<>();
    index.terms().forEach(term -> (term.atom() instanceof Index.Axis ? affine : others).add(term));
    if (others.isEmpty()) {
      return index;
    }
    Expression sum = new Expression(body, body.integer(I64, 0));
    for (Index.Term term : others) {
      sum = sum.plus(value(term.atom()).times(sum.integer(term.coefficient())));
    }
    Index rest = new Index(others, 0);
    affine.add(new Index.Term(new Index.Dynamic(sum.value(), rest.min(), rest.max()), 1));
    return new Index(List.copyOf(affine), index.constant());
  }

  private Expression value(Index index) {
    return new Expression(body, body.add(new Node.IndexValue(I64, flatten(index))));
  }

  private Expression value(Index.Atom atom) {
    return switch (atom) {
      case Index.Axis axis -> value(Index.of(axis));
      case Index.Dynamic dynamic -> new Expression(body, dynamic.value()).convert(I64);
      case Index.Quotient(Index dividend, long divisor) -> quotient(dividend, divisor);
      case Index.Remainder(Index dividend, long divisor) -> {
        Expression quotient = quotient(dividend, divisor);
        yield value(dividend).minus(quotient.times(quotient.integer(divisor)));
      }
    };
  }

  private Expression quotient(Index dividend, long divisor) {
    long lowest = Math.floorDiv(dividend.min(), divisor);
    Index natural = dividend.plus(-lowest * divisor);
    Expression x = value(natural);
    Expression quotient;
    if (Math.max(natural.max(), divisor) <= Integer.MAX_VALUE && Long.bitCount(divisor) > 1) {
      int shift = Integer.SIZE - 1 + Long.SIZE - Long.numberOfLeadingZeros(divisor);
      quotient = x.times(x.integer(Math.ceilDiv(1L << shift, divisor))).shiftRightUnsigned(shift);
    } else {
      quotient = x.apply(Op.DIVIDE_UNSIGNED, x.integer(divisor));
    }
    return quotient.plus(x.integer(lowest));
  }
}
