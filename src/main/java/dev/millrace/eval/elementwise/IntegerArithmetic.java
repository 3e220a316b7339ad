package dev.millrace.eval.elementwise;

import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ElementType;
import java.util.function.LongBinaryOperator;

/** Arithmetic on integers and predicates. Results wrap to their width, and nothing traps. */
final class IntegerArithmetic {
  private IntegerArithmetic() {}

  static ScalarOperation of(Opcode opcode, ElementType type, Instruction at) {
    boolean signed = type.isSigned();
    int bits = type.bits();
    int unused = Long.SIZE - bits;
    LongBinaryOperator unwrapped =
        switch (opcode) {
          case ABS -> (a, _) -> signed ? Math.abs(a) : a;
          case NEGATE -> (a, _) -> -a;
          case NOT -> (a, _) -> ~a;
          case SIGN -> (a, _) -> a == 0 ? 0 : signed && a < 0 ? -1 : 1;
          case POPCNT -> (a, _) -> Long.bitCount(a << unused);
          case COUNT_LEADING_ZEROS ->
              (a, _) -> Math.min(bits, Long.numberOfLeadingZeros(a << unused));
          case ADD -> (a, b) -> type == ElementType.PRED ? a | b : a + b;
          case SUBTRACT -> (a, b) -> a - b;
          case MULTIPLY -> (a, b) -> a * b;
          case MULHI ->
              (a, b) ->
                  signed
                      ? Math.multiplyHigh(a << unused, b)
                      : Math.unsignedMultiplyHigh(a << unused, b);
          case DIVIDE -> (a, b) -> b == 0 ? -1 : signed ? a / b : Long.divideUnsigned(a, b);
          case REMAINDER -> (a, b) -> b == 0 ? a : signed ? a % b : Long.remainderUnsigned(a, b);
          case POWER -> (a, b) -> signed && b < 0 && Math.abs(a) != 1 ? 0 : power(a, b);
          case MAXIMUM -> (a, b) -> Comparison.ofIntegers(type, a, b) >= 0 ? a : b;
          case MINIMUM -> (a, b) -> Comparison.ofIntegers(type, a, b) <= 0 ? a : b;
          case AND -> (a, b) -> a & b;
          case OR -> (a, b) -> a | b;
          case XOR -> (a, b) -> a ^ b;
          case SHIFT_LEFT -> (a, b) -> b < 0 || b >= bits ? 0 : a << b;
          case SHIFT_RIGHT_LOGICAL ->
              (a, b) -> b < 0 || b >= bits ? 0 : (a << unused) >>> (unused + b);
          case SHIFT_RIGHT_ARITHMETIC ->
              (a, b) -> (a << unused) >> (b < 0 || b >= bits ? Long.SIZE - 1 : unused + b);
          default -> throw ScalarOperation.undefined(at);
        };
    return (a, b, _) -> type.wrap(unwrapped.applyAsLong(a, b));
  }

  private static long power(long base, long unsignedExponent) {
    long result = 1;
    long square = base;
    for (long rest = unsignedExponent; rest != 0; rest >>>= 1) {
      result *= (rest & 1) == 0 ? 1 : square;
      square *= square;
    }
    return result;
  }
}
