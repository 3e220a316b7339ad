package dev.millrace.compiler.pass.simplify;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.Constants;
import dev.millrace.hlo.analysis.Interval;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ElementType;
import java.math.BigInteger;
import org.jspecify.annotations.Nullable;

/**
 * The identities of wrapping integer arithmetic and of logic, and what follows from the range of a
 * value.
 *
 * <pre>
 * x + 0, x * 1, x and -1                 =>   x
 * (x + broadcast(a)) + broadcast(b)      =>   x + broadcast(a + b)
 * compare(iota, 0), direction=LT         =>   false
 * x / 8, where x is not negative         =>   x >> 3
 * </pre>
 */
public final class IntegerSimplification {
  public static final Rule RULE =
      Rule.firstOf(
          "integer-simplification",
          Rule.of("decided-compare", IntegerSimplification::compare, Opcode.COMPARE),
          new Rule(
              "integer-identity",
              IntegerSimplification::withConstant,
              opcode -> opcode.group() == Opcode.Group.BINARY),
          Rule.of(
              "reassociation", IntegerSimplification::reassociate, Opcode.ADD, Opcode.MULTIPLY));

  private IntegerSimplification() {}

  private static boolean isExact(Instruction binary) {
    ElementType type = binary.operand(0).arrayShape().type();
    return !type.isFloat() && !type.isComplex();
  }

  private static @Nullable Instruction withConstant(Instruction instruction, Builder builder) {
    BigInteger constant = isExact(instruction) ? Constants.integer(instruction.operand(1)) : null;
    if (constant == null) {
      return null;
    }
    Instruction x = instruction.operand(0);
    Instruction same = instruction.operand(1);
    ElementType type = x.arrayShape().type();
    boolean zero = constant.signum() == 0;
    boolean one = constant.equals(BigInteger.ONE);
    boolean allOnes = constant.longValue() == type.wrap(-1);
    return switch (instruction.opcode()) {
      case ADD, SUBTRACT, XOR, SHIFT_LEFT, SHIFT_RIGHT_ARITHMETIC -> zero ? x : null;
      case MULTIPLY -> either(one, x, zero, same);
      case AND -> either(allOnes, x, zero, same);
      case OR -> either(zero, x, allOnes, same);
      case SHIFT_RIGHT_LOGICAL -> zero ? x : soleValue(instruction, builder);
      case DIVIDE ->
          isPowerOfTwo(constant) && Interval.of(x).isNatural()
              ? builder.apply(Opcode.SHIFT_RIGHT_LOGICAL, x, constant.getLowestSetBit())
              : null;
      case REMAINDER ->
          isPowerOfTwo(constant) && Interval.of(x).isNatural()
              ? builder.apply(Opcode.AND, x, constant.longValue() - 1)
              : null;
      default -> null;
    };
  }

  private static @Nullable Instruction either(
      boolean isNeutral, Instruction operand, boolean absorbs, Instruction constant) {
    if (isNeutral) {
      return operand;
    }
    return absorbs ? constant : null;
  }

  private static @Nullable Instruction soleValue(Instruction instruction, Builder builder) {
    Interval range = Interval.of(instruction);
    return range.isPoint()
        ? builder.filled(instruction.arrayShape(), range.low().longValue())
        : null;
  }

  private static boolean isPowerOfTwo(BigInteger value) {
    return value.signum() > 0 && value.bitCount() == 1;
  }

  private static @Nullable Instruction reassociate(Instruction outer, Builder builder) {
    Opcode opcode = outer.opcode();
    Instruction inner = outer.operand(0);
    if (!isExact(outer)
        || outer.arrayShape().type() == ElementType.PRED
        || inner.opcode() != opcode
        || !isCheapToCombine(inner.operand(1))
        || !isCheapToCombine(outer.operand(1))) {
      return null;
    }
    Instruction combined = builder.apply(opcode, inner.operand(1), outer.operand(1));
    return builder.apply(opcode, inner.operand(0), combined);
  }

  private static boolean isCheapToCombine(Instruction value) {
    return Constants.uniform(value) != null
        || (value.opcode() == Opcode.BROADCAST && Builder.dimensionsOf(value).isEmpty());
  }

  private static @Nullable Instruction compare(Instruction instruction, Builder builder) {
    if (!isExact(instruction)) {
      return null;
    }
    Attributes.Compare compare = instruction.attributes(Attributes.Compare.class);
    Interval difference =
        Interval.of(instruction.operand(0)).minus(Interval.of(instruction.operand(1)));
    int lowest = difference.low().signum();
    int highest = difference.high().signum();
    boolean outcome = holds(compare, lowest);
    for (int sign = lowest + 1; sign <= highest; sign++) {
      if (holds(compare, sign) != outcome) {
        return null;
      }
    }
    return builder.filled(instruction.arrayShape(), outcome ? 1 : 0);
  }

  private static boolean holds(Attributes.Compare compare, int sign) {
    return switch (compare.direction()) {
      case EQ -> sign == 0;
      case NE -> sign != 0;
      case LT -> sign < 0;
      case LE -> sign <= 0;
      case GT -> sign > 0;
      case GE -> sign >= 0;
    };
  }
}
