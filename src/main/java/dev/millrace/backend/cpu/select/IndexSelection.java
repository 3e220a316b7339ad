package dev.millrace.backend.cpu.select;

import static dev.millrace.backend.cpu.machine.RegisterType.GENERAL;
import static dev.millrace.compiler.kernel.ValueType.I32;
import static dev.millrace.compiler.kernel.ValueType.I64;

import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.machine.VirtualOperand;
import dev.millrace.backend.cpu.x86.Mnemonic;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ValueType;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.ToIntFunction;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Computes indices. What all lanes share goes to general registers, with the terms that change
 * least added first so that they leave the inner loops; only the rest needs vectors.
 */
final class IndexSelection {
  private record Scaled(Reg register, long factor) {}

  private final Selector selector;
  private final Scalars scalars;
  private final Function<NodeValue, Held> values;
  private final ToIntFunction<NodeValue> lanesInUse;

  IndexSelection(
      Selector selector, Function<NodeValue, Held> values, ToIntFunction<NodeValue> lanesInUse) {
    this.selector = selector;
    this.scalars = selector.scalars;
    this.values = values;
    this.lanesInUse = lanesInUse;
  }

  boolean varies(Index index) {
    for (Index.Term term : index.terms()) {
      if (varies(term.atom())) {
        return true;
      }
    }
    return false;
  }

  /** The constant, and the terms that are the same in all lanes. */
  Index shared(Index index) {
    return part(index, atom -> !varies(atom)).plus(index.constant());
  }

  /** What {@link #shared} leaves. */
  Index varying(Index index) {
    return part(index, this::varies);
  }

  /** The number of lanes in which an index has a meaning. */
  int lanesInUse(Index index) {
    int[] count = {selector.vector.unit.lanes.count()};
    index.forEachAtom(
        atom -> {
          if (atom instanceof Index.Axis(int number, long extent) && number == Selector.LANE_AXIS) {
            count[0] = Math.min(count[0], (int) extent);
          } else if (atom instanceof Index.Dynamic dynamic) {
            count[0] = Math.min(count[0], lanesInUse.applyAsInt(dynamic.value()));
          }
        });
    return count[0];
  }

  /** The varying part of an index in each lane that is in use, if nothing else decides it. */
  long @Nullable [] offsets(Index index) {
    Index varying = varying(index);
    return isOfLaneAlone(varying)
        ? LongStream.range(0, lanesInUse(index)).map(lane -> valueIn(varying, lane)).toArray()
        : null;
  }

  /** The address of an element, whose index is the same in all lanes. */
  VirtualOperand.Memory address(int operand, int elementBytes, Index index) {
    Place place = selector.places.apply(operand);
    List<Scaled> terms = scaled(index, elementBytes);
    long displacement = place.offset() + index.constant() * elementBytes;
    if (terms.isEmpty()) {
      return scalars.memory(place.base(), null, 1, displacement);
    }
    Scaled last = terms.removeLast();
    Reg base = place.base();
    for (Scaled term : terms) {
      base = scalars.plus(base, scalars.times(term.register(), term.factor()));
    }
    long factor = last.factor();
    return factor > 0 && factor <= 8 && Long.bitCount(factor) == 1
        ? scalars.memory(base, last.register(), (int) factor, displacement)
        : scalars.memory(base, scalars.times(last.register(), factor), 1, displacement);
  }

  /** An index that is the same in all lanes, in a general register. */
  Reg general(Index index) {
    Reg sum = null;
    for (Scaled term : scaled(index, 1)) {
      Reg product = scalars.times(term.register(), term.factor());
      sum = sum == null ? product : scalars.plus(sum, product);
    }
    return sum == null ? scalars.constant(index.constant()) : scalars.plus(sum, index.constant());
  }

  /** The low bits of an index in each lane. */
  Reg integer(Arithmetic arithmetic, ValueType type, Index index) {
    VectorUnit unit = arithmetic.unit;
    if (!varies(index)) {
      return index.isConstant()
          ? unit.constant(type, index.constant())
          : unit.integerOf(type, general(index));
    }
    Index fixed = part(index, IndexSelection::isOfLaneAlone).plus(index.constant());
    Reg sum =
        unit.constants(unit.registers(type), VectorUnit.bytesOf(type), i -> valueIn(fixed, i));
    Index shared = part(index, atom -> !varies(atom));
    if (!shared.isConstant()) {
      sum = arithmetic.integers.apply(Op.ADD, type, sum, unit.integerOf(type, general(shared)));
    }
    for (Index.Term term : index.terms()) {
      if (varies(term.atom()) && !isOfLaneAlone(term.atom())) {
        Reg atom = integer(type, term.atom());
        Reg product = arithmetic.integers.apply(Op.MULTIPLY, type, atom, term.coefficient());
        sum = arithmetic.integers.apply(Op.ADD, type, sum, product);
      }
    }
    return sum;
  }

  /** Whether {@code 0 <= index < limit} in each lane. */
  Reg within(Arithmetic arithmetic, Index index, long limit) {
    if (!varies(index)) {
      return arithmetic.unit.booleanOf(scalars.within(general(index), limit));
    }
    if (isOfLaneAlone(index)) {
      return arithmetic.unit.booleans(
          LongStream.range(0, lanesInUse(index))
              .filter(lane -> valueIn(index, lane) >= 0 && valueIn(index, lane) < limit)
              .map(lane -> 1L << lane)
              .sum());
    }
    ValueType type = typeFor(index);
    return arithmetic.integers.apply(
        Op.LESS_UNSIGNED, type, integer(arithmetic, type, index), Math.min(limit, index.max() + 1));
  }

  /** The narrower type that holds an index. A loop that needs the wider has wide lanes. */
  static ValueType typeFor(Index index) {
    return index.min() > Integer.MIN_VALUE && index.max() < Integer.MAX_VALUE ? I32 : I64;
  }

  private Reg integer(ValueType type, Index.Atom atom) {
    Arithmetic vector = selector.vector;
    return switch (atom) {
      case Index.Dynamic(NodeValue value, var _, var _) ->
          vector.apply(Op.CONVERT, value.type(), type, List.of(values.apply(value).register()));
      case Index.Quotient(Index dividend, long divisor) -> quotient(type, dividend, divisor);
      case Index.Remainder(Index dividend, long divisor) -> {
        Reg multiple =
            vector.integers.apply(Op.MULTIPLY, type, quotient(type, dividend, divisor), divisor);
        yield vector.integers.apply(Op.SUBTRACT, type, integer(vector, type, dividend), multiple);
      }
      case Index.Axis _ -> throw new IllegalArgumentException("the lanes are constants");
    };
  }

  private Reg quotient(ValueType type, Index dividend, long divisor) {
    Arithmetic vector = selector.vector;
    long least = Math.min(0, Math.floorDiv(dividend.min(), divisor));
    Index natural = dividend.plus(-least * divisor);
    ValueType exact = typeFor(natural);
    Reg quotient = vector.integers.divideNatural(exact, integer(vector, exact, natural), divisor);
    Reg converted = vector.apply(Op.CONVERT, exact, type, List.of(quotient));
    return least == 0 ? converted : vector.integers.apply(Op.ADD, type, converted, least);
  }

  private List<Scaled> scaled(Index index, int unit) {
    List<Scaled> terms = new ArrayList<>();
    for (Index.Term term : index.terms()) {
      terms.add(new Scaled(general(term.atom()), term.coefficient() * unit));
    }
    terms.sort(Comparator.comparingLong(term -> selector.code.recency(term.register())));
    return terms;
  }

  private Reg general(Index.Atom atom) {
    return switch (atom) {
      case Index.Axis axis -> selector.counter(axis.number());
      case Index.Dynamic(NodeValue value, long min, var _) -> {
        Mnemonic move = value.type().isWide() ? Mnemonic.VMOVQ : Mnemonic.VMOVD;
        Reg bits = selector.code.value(move, GENERAL, values.apply(value).register());
        yield min < 0 && value.type() == I32
            ? selector.code.value(Mnemonic.MOVSXD, GENERAL, bits)
            : bits;
      }
      case Index.Quotient(Index dividend, long divisor) -> general(dividend, divisor);
      case Index.Remainder(Index dividend, long divisor) ->
          scalars.plus(general(dividend), scalars.times(general(dividend, divisor), -divisor));
    };
  }

  private Reg general(Index dividend, long divisor) {
    long least = Math.min(0, Math.floorDiv(dividend.min(), divisor));
    Index natural = dividend.plus(-least * divisor);
    return scalars.plus(scalars.quotient(general(natural), natural.max(), divisor), least);
  }

  private boolean varies(Index.Atom atom) {
    return switch (atom) {
      case Index.Axis axis -> axis.number() == Selector.LANE_AXIS;
      case Index.Dynamic dynamic -> values.apply(dynamic.value()).varies();
      case Index.Quotient quotient -> varies(quotient.dividend());
      case Index.Remainder remainder -> varies(remainder.dividend());
    };
  }

  private static Index part(Index index, Predicate<Index.Atom> chosen) {
    List<Index.Term> terms = new ArrayList<>(index.terms());
    terms.removeIf(term -> !chosen.test(term.atom()));
    return new Index(terms, 0);
  }

  private static boolean isOfLaneAlone(Index index) {
    return index.terms().stream().allMatch(term -> isOfLaneAlone(term.atom()));
  }

  private static boolean isOfLaneAlone(Index.Atom atom) {
    return switch (atom) {
      case Index.Axis axis -> axis.number() == Selector.LANE_AXIS;
      case Index.Dynamic _ -> false;
      case Index.Quotient quotient -> isOfLaneAlone(quotient.dividend());
      case Index.Remainder remainder -> isOfLaneAlone(remainder.dividend());
    };
  }

  private static long valueIn(Index ofLaneAlone, long lane) {
    long value = ofLaneAlone.constant();
    for (Index.Term term : ofLaneAlone.terms()) {
      value +=
          term.coefficient()
              * switch (term.atom()) {
                case Index.Quotient q -> Math.floorDiv(valueIn(q.dividend(), lane), q.divisor());
                case Index.Remainder r -> Math.floorMod(valueIn(r.dividend(), lane), r.divisor());
                case Index.Axis _, Index.Dynamic _ -> lane;
              };
    }
    return value;
  }
}
