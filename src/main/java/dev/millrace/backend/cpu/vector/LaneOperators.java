package dev.millrace.backend.cpu.vector;

import static dev.millrace.compiler.kernel.ValueType.I64;

import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ValueType;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorOperators.Comparison;
import jdk.incubator.vector.VectorOperators.Operator;
import org.jspecify.annotations.Nullable;

/**
 * The API's names for our operations. It names only what C2 has instructions for on AVX, NEON and
 * SVE alike, since anything else would be far slower than a loop over arrays.
 */
final class LaneOperators {
  private LaneOperators() {}

  static @Nullable Operator of(Op op, ValueType type) {
    return switch (op) {
      case ADD -> VectorOperators.ADD;
      case SUBTRACT -> VectorOperators.SUB;
      case MULTIPLY -> VectorOperators.MUL;
      case MINIMUM -> VectorOperators.MIN;
      case MAXIMUM -> VectorOperators.MAX;
      case AND -> VectorOperators.AND;
      case OR -> VectorOperators.OR;
      case XOR -> VectorOperators.XOR;
      case SHIFT_LEFT -> VectorOperators.LSHL;
      case SHIFT_RIGHT -> VectorOperators.ASHR;
      case SHIFT_RIGHT_UNSIGNED -> VectorOperators.LSHR;
      case NOT -> type == ValueType.BOOL ? null : VectorOperators.NOT;
      case NEGATE -> type.isFloat() ? VectorOperators.NEG : null;
      case ABS -> type == I64 ? null : VectorOperators.ABS;
      case DIVIDE -> type.isFloat() ? VectorOperators.DIV : null;
      case SQRT -> VectorOperators.SQRT;
      case FUSED_MULTIPLY_ADD -> VectorOperators.FMA;
      default -> null;
    };
  }

  static Comparison comparison(Op op) {
    return switch (op) {
      case EQUAL -> VectorOperators.EQ;
      case NOT_EQUAL -> VectorOperators.NE;
      case LESS -> VectorOperators.LT;
      case LESS_EQUAL -> VectorOperators.LE;
      default -> VectorOperators.ULT;
    };
  }

  static boolean isShift(@Nullable Operator op) {
    return VectorOperators.LSHL.equals(op)
        || VectorOperators.ASHR.equals(op)
        || VectorOperators.LSHR.equals(op);
  }
}
