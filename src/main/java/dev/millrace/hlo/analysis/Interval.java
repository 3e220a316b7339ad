package dev.millrace.hlo.analysis;

import static java.math.BigInteger.ONE;
import static java.math.BigInteger.ZERO;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ElementType;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.LongSummaryStatistics;
import org.jspecify.annotations.Nullable;

/** The integers from {@code low} to {@code high}, both included. */
public record Interval(BigInteger low, BigInteger high) {
  private static final int MAX_DEPTH = 7;
  private static final int MAX_SCANNED_ELEMENTS = 256;

  /** Every value of an integer or predicate type. */
  public static Interval of(ElementType type) {
    BigInteger end = ONE.shiftLeft(type.isSigned() ? type.bits() - 1 : type.bits());
    return new Interval(type.isSigned() ? end.negate() : ZERO, end.subtract(ONE));
  }

  static Interval of(BigInteger value) {
    return new Interval(value, value);
  }

  /** Bounds on the elements of an integer or predicate array, from its nearest producers. */
  public static Interval of(Instruction value) {
    return of(value, MAX_DEPTH);
  }

  private static Interval of(Instruction value, int depth) {
    ElementType type = value.arrayShape().type();
    Interval whole = of(type);
    BigInteger constant = Constants.integer(value);
    if (constant != null) {
      return of(constant);
    }
    Interval exact = depth == 0 || !type.isInteger() ? null : unwrapped(value, depth - 1);
    return exact != null && whole.contains(exact) ? exact : whole;
  }

  /** The bounds that would hold if the type never overflowed. */
  private static @Nullable Interval unwrapped(Instruction value, int depth) {
    return switch (value.opcode()) {
      case IOTA -> {
        int dimension = value.attributes(Attributes.Dimension.class).dimension();
        yield new Interval(ZERO, BigInteger.valueOf(value.arrayShape().dimension(dimension) - 1));
      }
      case CONSTANT -> scan(value.attributes(Attributes.Constant.class).value().asArray());
      case BROADCAST, RESHAPE, TRANSPOSE, SLICE, REVERSE -> of(value.operand(0), depth);
      case CONVERT ->
          value.operand(0).arrayShape().type().isInteger() ? of(value.operand(0), depth) : null;
      case ADD -> of(value.operand(0), depth).minus(of(value.operand(1), depth).negated());
      case SUBTRACT -> of(value.operand(0), depth).minus(of(value.operand(1), depth));
      case MULTIPLY, AND, REMAINDER, SHIFT_RIGHT_LOGICAL -> ofNaturals(value, depth);
      default -> null;
    };
  }

  private static @Nullable Interval ofNaturals(Instruction value, int depth) {
    Interval left = of(value.operand(0), depth);
    Interval right = of(value.operand(1), depth);
    if (!left.isNatural() || !right.isNatural()) {
      return null;
    }
    return switch (value.opcode()) {
      case MULTIPLY -> new Interval(left.low.multiply(right.low), left.high.multiply(right.high));
      case AND -> new Interval(ZERO, left.high.min(right.high));
      case REMAINDER ->
          new Interval(ZERO, right.low.signum() > 0 ? right.high.subtract(ONE) : left.high);
      default ->
          new Interval(
              ZERO, left.high.shiftRight(right.low.min(BigInteger.valueOf(Long.SIZE)).intValue()));
    };
  }

  private static @Nullable Interval scan(ArrayLiteral literal) {
    if (literal.positions() == 0 || literal.positions() > MAX_SCANNED_ELEMENTS) {
      return null;
    }
    // A u64 past the signed range reads as negative, and so falls outside its type.
    LongSummaryStatistics values = Arrays.stream(literal.toLongs()).summaryStatistics();
    return new Interval(BigInteger.valueOf(values.getMin()), BigInteger.valueOf(values.getMax()));
  }

  public Interval minus(Interval other) {
    return new Interval(low.subtract(other.high), high.subtract(other.low));
  }

  private Interval negated() {
    return new Interval(high.negate(), low.negate());
  }

  public boolean contains(Interval other) {
    return low.compareTo(other.low) <= 0 && other.high.compareTo(high) <= 0;
  }

  public boolean isPoint() {
    return low.equals(high);
  }

  public boolean isNatural() {
    return low.signum() >= 0;
  }
}
