package dev.millrace.backend.cpu.select;

import static dev.millrace.compiler.kernel.ValueType.BOOL;

import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ValueType;
import java.util.List;

/** Every primitive operation on vectors of one shape. */
final class Arithmetic {
  final VectorUnit unit;
  final IntegerSelection integers;
  final FloatSelection floats;
  private final ConversionSelection conversions;

  Arithmetic(VectorUnit unit) {
    LaneByLane slow = new LaneByLane(unit);
    this.unit = unit;
    this.integers = new IntegerSelection(unit, slow);
    this.floats = new FloatSelection(unit, slow);
    this.conversions = new ConversionSelection(unit, slow);
  }

  /** Applies an operation whose last argument has the type {@code from}. */
  Reg apply(Op op, ValueType from, ValueType to, List<Reg> arguments) {
    Reg first = arguments.getFirst();
    Reg last = arguments.getLast();
    return switch (op) {
      case SELECT -> select(first, to, arguments.get(1), last);
      case BITCAST -> first;
      case CONVERT -> conversions.convert(first, from, to);
      case FROM_HALF -> conversions.fromHalf(first);
      case TO_HALF -> conversions.toHalf(first);
      case NOT -> from == BOOL ? unit.not(first) : integers.apply(op, from, first, last);
      default -> {
        if (from == BOOL) {
          yield unit.logic(op, first, last);
        }
        yield from.isFloat()
            ? floats.apply(op, from, arguments)
            : integers.apply(op, from, first, last);
      }
    };
  }

  Reg select(Reg condition, ValueType type, Reg ifTrue, Reg ifFalse) {
    if (type != BOOL) {
      return unit.select(condition, type, ifTrue, ifFalse);
    }
    Reg change = unit.logic(Op.AND, condition, unit.logic(Op.XOR, ifTrue, ifFalse));
    return unit.logic(Op.XOR, ifFalse, change);
  }
}
