package dev.millrace.hlo.analysis;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import java.math.BigInteger;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/** Recognizes loops that count from one constant to another. */
public final class TripCount {
  /**
   * A variable that takes the values {@code start + n * step} for {@code n} below {@code trips}.
   */
  public record Counter(int variable, BigInteger start, BigInteger step, long trips) {
    BigInteger after(long steps) {
      return start.add(step.multiply(BigInteger.valueOf(steps)));
    }
  }

  private TripCount() {}

  /** How often a while's body runs, if that is known and its condition has no effect. */
  public static OptionalLong of(Instruction whileLoop) {
    WhileLoop loop = WhileLoop.of(whileLoop);
    Counter counter = loop == null ? null : counter(loop);
    return counter == null ? OptionalLong.empty() : OptionalLong.of(counter.trips);
  }

  public static @Nullable Counter counter(WhileLoop loop) {
    Instruction test = loop.condition().root();
    if (loop.condition().hasEffect() || !(test.attributes() instanceof Attributes.Compare how)) {
      return null;
    }
    int side = WhileLoop.variableReadBy(test.operand(0)) >= 0 ? 0 : 1;
    int variable = WhileLoop.variableReadBy(test.operand(side));
    if (variable < 0) {
      return null;
    }
    BigInteger start = Constants.integer(loop.initial().get(variable));
    BigInteger bound = Constants.integer(test.operand(1 - side));
    BigInteger step = step(loop, variable);
    if (start == null || bound == null || step == null || step.signum() == 0) {
      return null;
    }
    // Seen from the left operand: the gap that is left, and how much of it each trip closes.
    BigInteger gap = side == 0 ? bound.subtract(start) : start.subtract(bound);
    BigInteger trips = trips(how.direction(), gap, side == 0 ? step : step.negate());
    if (trips == null || trips.bitLength() >= Long.SIZE) {
      return null;
    }
    Counter counter = new Counter(variable, start, step, trips.longValue());
    Interval representable = Interval.of(test.operand(0).arrayShape().type());
    return representable.contains(Interval.of(counter.after(counter.trips))) ? counter : null;
  }

  /** The constant that each trip adds to an integer variable. */
  public static @Nullable BigInteger step(WhileLoop loop, int variable) {
    Instruction next = loop.next(variable);
    if ((next.opcode() != Opcode.ADD && next.opcode() != Opcode.SUBTRACT)
        || !next.arrayShape().type().isInteger()) {
      return null;
    }
    if (WhileLoop.variableReadBy(next.operand(0)) == variable) {
      BigInteger amount = Constants.integer(next.operand(1));
      return amount == null || next.opcode() == Opcode.ADD ? amount : amount.negate();
    }
    return next.opcode() == Opcode.ADD && WhileLoop.variableReadBy(next.operand(1)) == variable
        ? Constants.integer(next.operand(0))
        : null;
  }

  private static @Nullable BigInteger trips(Direction direction, BigInteger gap, BigInteger step) {
    return switch (direction) {
      case LT -> {
        if (gap.signum() <= 0) {
          yield BigInteger.ZERO;
        }
        yield step.signum() > 0 ? gap.add(step).subtract(BigInteger.ONE).divide(step) : null;
      }
      case LE -> trips(Direction.LT, gap.add(BigInteger.ONE), step);
      case GT -> trips(Direction.LT, gap.negate(), step.negate());
      case GE -> trips(Direction.LE, gap.negate(), step.negate());
      case EQ -> gap.signum() == 0 ? BigInteger.ONE : BigInteger.ZERO;
      case NE ->
          gap.remainder(step).signum() == 0 && gap.signum() * step.signum() >= 0
              ? gap.divide(step)
              : null;
    };
  }
}
