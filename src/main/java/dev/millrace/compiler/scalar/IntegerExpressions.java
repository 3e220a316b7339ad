package dev.millrace.compiler.scalar;

import static dev.millrace.compiler.kernel.ValueType.I32;
import static dev.millrace.compiler.kernel.ValueType.I64;

import dev.millrace.compiler.kernel.Op;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ElementType;

/** The opcodes on integers of one type. Nothing traps, and results wrap to the type's width. */
record IntegerExpressions(ElementType type) {
  private static final long LOW_HALF = 0xFFFF_FFFFL;

  /** Extends the lowest bits of {@code x} as {@code type} demands. */
  static Expression wrap(ElementType type, Expression x) {
    return type.isSigned() ? signExtend(x, type.bits()) : zeroExtend(x, type.bits());
  }

  static Expression signExtend(Expression x, int bits) {
    int unused = x.type().bits() - bits;
    return x.shiftLeft(unused).shiftRight(unused);
  }

  static Expression zeroExtend(Expression x, int bits) {
    return x.and(-1L >>> (Long.SIZE - bits));
  }

  Expression unary(Opcode opcode, Expression x) {
    return switch (opcode) {
      case ABS -> type.isSigned() ? wrap(type, x.abs()) : x;
      case NEGATE -> wrap(type, x.negate());
      case NOT -> type.isSigned() ? x.not() : wrap(type, x.not());
      case SIGN ->
          type.isSigned()
              ? x.apply(Op.MINIMUM, x.integer(1)).apply(Op.MAXIMUM, x.integer(-1))
              : x.isNot(0).count(x.type());
      case POPCNT -> wrap(type, unsigned(x).apply(Op.POPULATION_COUNT));
      case COUNT_LEADING_ZEROS ->
          wrap(type, unsigned(x).apply(Op.LEADING_ZEROS).minus(x.type().bits() - type.bits()));
      default -> throw Elements.undefined(opcode, type);
    };
  }

  Expression binary(Opcode opcode, Expression x, Expression y) {
    return switch (opcode) {
      case ADD -> wrap(type, x.plus(y));
      case SUBTRACT -> wrap(type, x.minus(y));
      case MULTIPLY -> wrap(type, x.times(y));
      case MULHI -> multiplyHigh(x, y);
      case DIVIDE -> wrap(type, y.is(0).select(-1, quotient(x, y)));
      case REMAINDER -> y.is(0).select(x, remainder(x, y));
      case POWER -> wrap(type, power(x, y));
      case MINIMUM -> usesTopBit() ? less(x, y).select(x, y) : x.apply(Op.MINIMUM, y);
      case MAXIMUM -> usesTopBit() ? less(x, y).select(y, x) : x.apply(Op.MAXIMUM, y);
      case AND -> x.and(y);
      case OR -> x.or(y);
      case XOR -> x.xor(y);
      case SHIFT_LEFT -> wrap(type, x.apply(Op.SHIFT_LEFT, y));
      case SHIFT_RIGHT_LOGICAL -> {
        Expression shifted = unsigned(x).apply(Op.SHIFT_RIGHT_UNSIGNED, y);
        yield type.isSigned() ? wrap(type, shifted) : shifted;
      }
      case SHIFT_RIGHT_ARITHMETIC ->
          type.isSigned()
              ? x.apply(Op.SHIFT_RIGHT, y)
              : wrap(type, signExtend(x, type.bits()).apply(Op.SHIFT_RIGHT, y));
      default -> throw Elements.undefined(opcode, type);
    };
  }

  Expression less(Expression x, Expression y) {
    return x.apply(usesTopBit() ? Op.LESS_UNSIGNED : Op.LESS, y);
  }

  Expression lessOrEqual(Expression x, Expression y) {
    return usesTopBit() ? less(y, x).not() : x.apply(Op.LESS_EQUAL, y);
  }

  Expression orderKey(Expression x) {
    return usesTopBit() ? x.xor(x.topBit()) : x;
  }

  /** Whether signed operations would misread large values. */
  private boolean usesTopBit() {
    return type == ElementType.U32 || type == ElementType.U64;
  }

  private Expression unsigned(Expression x) {
    return type.isSigned() ? zeroExtend(x, type.bits()) : x;
  }

  private Expression quotient(Expression x, Expression y) {
    return type.isSigned()
        ? y.is(-1).select(x.negate(), x.over(y))
        : x.apply(Op.DIVIDE_UNSIGNED, y);
  }

  private Expression remainder(Expression x, Expression y) {
    return type.isSigned()
        ? y.is(-1).select(0, x.apply(Op.REMAINDER, y))
        : x.apply(Op.REMAINDER_UNSIGNED, y);
  }

  private Expression power(Expression base, Expression exponent) {
    Expression result = base.integer(1);
    Expression square = base;
    for (int bit = 0; bit < type.bits(); bit++) {
      result = exponent.and(1L << bit).is(0).select(result, result.times(square));
      square = square.squared();
    }
    // The negative powers of all but 1 and -1 truncate to zero.
    return type.isSigned() ? exponent.below(0).and(base.abs().isNot(1)).select(0, result) : result;
  }

  private Expression multiplyHigh(Expression x, Expression y) {
    if (type.bits() < Integer.SIZE) {
      return wrap(type, x.times(y).shiftRight(type.bits()));
    }
    if (type.bits() == Integer.SIZE) {
      Expression product =
          Conversions.convert(x, type, ElementType.S64)
              .times(Conversions.convert(y, type, ElementType.S64));
      return upperHalf(product).convert(I32);
    }
    Expression low = x.and(LOW_HALF).times(y.and(LOW_HALF));
    Expression middle = upperHalf(x).times(y.and(LOW_HALF)).plus(upperHalf(low));
    Expression crossed = x.and(LOW_HALF).times(upperHalf(y)).plus(middle.and(LOW_HALF));
    Expression high =
        upperHalf(x).times(upperHalf(y)).plus(upperHalf(middle)).plus(upperHalf(crossed));
    int top = I64.bits() - 1;
    return type.isSigned()
        ? high.minus(x.shiftRight(top).and(y)).minus(y.shiftRight(top).and(x))
        : high;
  }

  private static Expression upperHalf(Expression x) {
    return x.shiftRightUnsigned(Integer.SIZE);
  }
}
