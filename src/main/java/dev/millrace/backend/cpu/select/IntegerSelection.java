package dev.millrace.backend.cpu.select;

import static dev.millrace.backend.cpu.machine.VirtualOperand.immediate;
import static dev.millrace.compiler.kernel.ValueType.I32;
import static dev.millrace.compiler.kernel.ValueType.I64;

import dev.millrace.backend.cpu.machine.MachineInstruction;
import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.machine.RegisterType;
import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.backend.cpu.x86.Mnemonic;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ValueType;
import java.util.OptionalLong;

/** The operations on integers. What the instruction set lacks is made from what it has. */
final class IntegerSelection {
  private final VectorUnit unit;
  private final LaneByLane slow;
  private final boolean hasAvx512;

  IntegerSelection(VectorUnit unit, LaneByLane slow) {
    this.unit = unit;
    this.slow = slow;
    this.hasAvx512 = unit.code.isa() == Isa.AVX512;
  }

  /** Applies an operation; one that has a single argument ignores {@code b}. */
  Reg apply(Op op, ValueType type, Reg a, Reg b) {
    return switch (op) {
      case ADD -> unit.op(Mnemonic.VPADDD, Mnemonic.VPADDQ, type, a, b);
      case SUBTRACT -> unit.op(Mnemonic.VPSUBD, Mnemonic.VPSUBQ, type, a, b);
      case MULTIPLY -> multiply(type, a, b);
      case NEGATE -> apply(Op.SUBTRACT, type, unit.constant(type, 0), a);
      case ABS -> type == I32 ? unit.op(Mnemonic.VPABSD, type, a) : withSignOf(type, a, a);
      case DIVIDE, DIVIDE_UNSIGNED -> divide(op == Op.DIVIDE, type, a, b);
      case REMAINDER, REMAINDER_UNSIGNED ->
          apply(Op.SUBTRACT, type, a, multiply(type, divide(op == Op.REMAINDER, type, a, b), b));
      case MINIMUM, MAXIMUM -> extreme(op == Op.MAXIMUM, type, a, b);
      case AND -> unit.op(Mnemonic.VPAND, type, a, b);
      case OR -> unit.op(Mnemonic.VPOR, type, a, b);
      case XOR -> unit.op(Mnemonic.VPXOR, type, a, b);
      case NOT -> apply(Op.XOR, type, a, -1);
      case SHIFT_LEFT, SHIFT_RIGHT, SHIFT_RIGHT_UNSIGNED -> shift(op, type, a, b);
      case POPULATION_COUNT -> populationCount(type, a);
      case LEADING_ZEROS -> leadingZeros(type, a);
      default -> unit.compareIntegers(op, type, a, b);
    };
  }

  Reg apply(Op op, ValueType type, Reg a, long b) {
    return apply(op, type, a, unit.constant(type, b));
  }

  /** Whether {@link #rotateLeft} can be used. */
  boolean rotates() {
    return hasAvx512;
  }

  /** {@code value << count | value >>> width - count}, which is zero for a count past the width. */
  Reg rotateLeft(ValueType type, Reg value, Reg count) {
    Mnemonic rotate = type.isWide() ? Mnemonic.VPROLVQ : Mnemonic.VPROLVD;
    MachineInstruction rotation = MachineInstruction.of(rotate, unit.registers(type), value, count);
    long known = unit.known(count, type).orElse(-1);
    return unit.code.value(
        known >= 0 && known <= type.bits()
            ? rotation
            : rotation.masked(apply(Op.LESS_UNSIGNED, type, count, type.bits() + 1)));
  }

  /** Divides values from 0 to the largest signed one, or one more, by a positive number. */
  Reg divideNatural(ValueType type, Reg value, long divisor) {
    if (Long.bitCount(divisor) == 1) {
      return apply(Op.SHIFT_RIGHT_UNSIGNED, type, value, Long.numberOfTrailingZeros(divisor));
    }
    if (type.isWide()) {
      return slow.divide(false, value, unit.constant(I64, divisor));
    }
    // The even lanes and the odd ones are multiplied apart, as 64-bit numbers.
    Reciprocal reciprocal = Reciprocal.of((int) divisor);
    Reg factor = unit.constant(I32, reciprocal.factor());
    Reg odd = unit.op(Mnemonic.VPSRLQ, I32, value, immediate(32));
    Reg high = unit.op(Mnemonic.VPMULUDQ, I32, odd, factor);
    Reg low = unit.op(Mnemonic.VPMULUDQ, I32, value, factor);
    high = unit.op(Mnemonic.VPSRLQ, I32, high, immediate(reciprocal.shift()));
    low = unit.op(Mnemonic.VPSRLQ, I32, low, immediate(reciprocal.shift()));
    return apply(Op.OR, I32, low, unit.op(Mnemonic.VPSLLQ, I32, high, immediate(32)));
  }

  private Reg multiply(ValueType type, Reg a, Reg b) {
    long factor = unit.known(b, type).orElse(0);
    if (Long.bitCount(factor) == 1) {
      return apply(Op.SHIFT_LEFT, type, a, Long.numberOfTrailingZeros(factor));
    }
    if (type == I32 || hasAvx512) {
      return unit.op(Mnemonic.VPMULLD, Mnemonic.VPMULLQ, type, a, b);
    }
    Reg highA = unit.op(Mnemonic.VPMULUDQ, I64, apply(Op.SHIFT_RIGHT_UNSIGNED, I64, a, 32), b);
    Reg highB = unit.op(Mnemonic.VPMULUDQ, I64, apply(Op.SHIFT_RIGHT_UNSIGNED, I64, b, 32), a);
    Reg crossed = apply(Op.SHIFT_LEFT, I64, apply(Op.ADD, I64, highA, highB), 32);
    return apply(Op.ADD, I64, crossed, unit.op(Mnemonic.VPMULUDQ, I64, a, b));
  }

  private Reg divide(boolean signed, ValueType type, Reg a, Reg b) {
    long divisor = unit.known(b, type).orElse(0);
    if (divisor > 0 && signed) {
      return withSignOf(type, divideNatural(type, apply(Op.ABS, type, a, a), divisor), a);
    }
    if (divisor > 0 && Long.bitCount(divisor) == 1) {
      return divideNatural(type, a, divisor);
    }
    if (type == I32) {
      return divideAsDoubles(signed, a, b);
    }
    // The scalar instruction traps where the result is unspecified.
    Reg traps = apply(Op.EQUAL, I64, b, 0);
    if (signed) {
      Reg least = apply(Op.EQUAL, I64, a, Long.MIN_VALUE);
      traps = unit.logic(Op.OR, traps, unit.logic(Op.AND, least, apply(Op.EQUAL, I64, b, -1)));
    }
    return slow.divide(signed, a, unit.select(traps, I64, unit.constant(I64, 1), b));
  }

  /** A double has digits enough that its quotient of 32-bit integers truncates to the right one. */
  private Reg divideAsDoubles(boolean signed, Reg a, Reg b) {
    RegisterType whole = a.type();
    if (whole.bytes() < unit.code.isa().vectorBytes()) {
      return divideHalf(signed, a, b);
    }
    RegisterType half = RegisterType.vector(whole.bytes() / 2);
    Mnemonic extract = hasAvx512 ? Mnemonic.VEXTRACTF64X4 : Mnemonic.VEXTRACTF128;
    Reg high =
        divideHalf(
            signed,
            unit.code.value(extract, half, a, immediate(1)),
            unit.code.value(extract, half, b, immediate(1)));
    Reg low = divideHalf(signed, a.as(half), b.as(half)).as(whole);
    Mnemonic insert = hasAvx512 ? Mnemonic.VINSERTF64X4 : Mnemonic.VINSERTF128;
    return unit.code.value(insert, whole, low, high, immediate(1));
  }

  private Reg divideHalf(boolean signed, Reg a, Reg b) {
    VectorUnit half = VectorUnit.of(unit.code, new Lanes(a.type().bytes() / Integer.BYTES, true));
    if (signed) {
      Reg dividend = half.op(Mnemonic.VCVTDQ2PD, I64, a);
      Reg quotient = half.op(Mnemonic.VDIVPD, I64, dividend, half.op(Mnemonic.VCVTDQ2PD, I64, b));
      return half.op(Mnemonic.VCVTTPD2DQ, I32, quotient);
    }
    // The low bits of a double from 2^52 up are the integer by which it exceeds that.
    Reg offset = half.constant(I64, Double.doubleToRawLongBits(0x1p52));
    Reg dividend = half.op(Mnemonic.VPOR, I64, half.op(Mnemonic.VPMOVZXDQ, I64, a), offset);
    Reg divisor = half.op(Mnemonic.VPOR, I64, half.op(Mnemonic.VPMOVZXDQ, I64, b), offset);
    dividend = half.op(Mnemonic.VSUBPD, I64, dividend, offset);
    divisor = half.op(Mnemonic.VSUBPD, I64, divisor, offset);
    Reg quotient = half.op(Mnemonic.VDIVPD, I64, dividend, divisor);
    Reg whole = half.op(Mnemonic.VROUNDPD, I64, quotient, immediate(0b1011));
    return half.truncate(half.op(Mnemonic.VADDPD, I64, whole, offset));
  }

  private Reg extreme(boolean maximum, ValueType type, Reg a, Reg b) {
    if (type == I64 && !hasAvx512) {
      return unit.select(apply(Op.LESS, type, a, b), type, maximum ? b : a, maximum ? a : b);
    }
    return maximum
        ? unit.op(Mnemonic.VPMAXSD, Mnemonic.VPMAXSQ, type, a, b)
        : unit.op(Mnemonic.VPMINSD, Mnemonic.VPMINSQ, type, a, b);
  }

  private Reg shift(Op op, ValueType type, Reg value, Reg count) {
    if (op == Op.SHIFT_RIGHT && type == I64 && !hasAvx512) {
      Reg sign = unit.op(Mnemonic.VPCMPGTQ, I64, unit.constant(I64, 0), value);
      Reg natural = apply(Op.XOR, I64, value, sign);
      return apply(Op.XOR, I64, shift(Op.SHIFT_RIGHT_UNSIGNED, I64, natural, count), sign);
    }
    OptionalLong known = unit.known(count, type);
    if (known.isEmpty()) {
      return switch (op) {
        case SHIFT_LEFT -> unit.op(Mnemonic.VPSLLVD, Mnemonic.VPSLLVQ, type, value, count);
        case SHIFT_RIGHT -> unit.op(Mnemonic.VPSRAVD, Mnemonic.VPSRAVQ, type, value, count);
        default -> unit.op(Mnemonic.VPSRLVD, Mnemonic.VPSRLVQ, type, value, count);
      };
    }
    long bits = known.getAsLong() < 0 ? type.bits() : Math.min(known.getAsLong(), type.bits());
    if (bits == 0) {
      return value;
    }
    return switch (op) {
      case SHIFT_LEFT -> unit.op(Mnemonic.VPSLLD, Mnemonic.VPSLLQ, type, value, immediate(bits));
      case SHIFT_RIGHT -> unit.op(Mnemonic.VPSRAD, Mnemonic.VPSRAQ, type, value, immediate(bits));
      default -> unit.op(Mnemonic.VPSRLD, Mnemonic.VPSRLQ, type, value, immediate(bits));
    };
  }

  /** Negates a value where {@code signed} is negative. */
  private Reg withSignOf(ValueType type, Reg value, Reg signed) {
    Reg sign = apply(Op.SHIFT_RIGHT, type, signed, type.bits() - 1);
    return apply(Op.SUBTRACT, type, apply(Op.XOR, type, value, sign), sign);
  }

  /** Adds neighbouring fields of 1, 2, 4 and more bits. */
  private Reg populationCount(ValueType type, Reg value) {
    Reg counts = value;
    for (int width = 1; width < type.bits(); width *= 2) {
      long lowFields = Long.divideUnsigned(-1, (1L << width) + 1);
      Reg high = apply(Op.SHIFT_RIGHT_UNSIGNED, type, counts, width);
      counts =
          apply(
              Op.ADD,
              type,
              apply(Op.AND, type, counts, lowFields),
              apply(Op.AND, type, high, lowFields));
    }
    return counts;
  }

  private Reg leadingZeros(ValueType type, Reg value) {
    Reg smeared = value;
    for (int width = 1; width < type.bits(); width *= 2) {
      smeared = apply(Op.OR, type, smeared, apply(Op.SHIFT_RIGHT_UNSIGNED, type, smeared, width));
    }
    return populationCount(type, apply(Op.XOR, type, smeared, -1));
  }
}
