package dev.millrace.backend.cpu.select;

import static dev.millrace.backend.cpu.machine.VirtualOperand.immediate;

import dev.millrace.backend.cpu.machine.MachineInstruction;
import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.backend.cpu.x86.Mnemonic;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ValueType;
import java.util.List;
import java.util.OptionalLong;

/** The operations on floats. */
final class FloatSelection {
  /** Added to a rounding mode, it keeps the instruction from reporting an inexact result. */
  private static final int QUIETLY = 8;

  private final VectorUnit unit;
  private final LaneByLane slow;

  FloatSelection(VectorUnit unit, LaneByLane slow) {
    this.unit = unit;
    this.slow = slow;
  }

  Reg apply(Op op, ValueType type, List<Reg> arguments) {
    Reg a = arguments.getFirst();
    Reg b = arguments.getLast();
    long sign = 1L << (type.bits() - 1);
    return switch (op) {
      case ADD -> unit.op(Mnemonic.VADDPS, Mnemonic.VADDPD, type, a, b);
      case SUBTRACT -> unit.op(Mnemonic.VSUBPS, Mnemonic.VSUBPD, type, a, b);
      case MULTIPLY -> multiply(type, a, b);
      case DIVIDE -> divide(type, a, b);
      case NEGATE -> unit.op(Mnemonic.VPXOR, type, a, unit.constant(type, sign));
      case ABS -> unit.op(Mnemonic.VPAND, type, a, unit.constant(type, sign - 1));
      case MINIMUM, MAXIMUM -> extreme(op == Op.MAXIMUM, type, a, b);
      case EQUAL -> unit.compareFloats(VectorUnit.EQUAL, type, a, b);
      case NOT_EQUAL -> unit.compareFloats(VectorUnit.NOT_EQUAL, type, a, b);
      case LESS -> unit.compareFloats(VectorUnit.LESS, type, a, b);
      case LESS_EQUAL -> unit.compareFloats(VectorUnit.LESS_EQUAL, type, a, b);
      case FUSED_MULTIPLY_ADD -> multiplyAdd(type, a, arguments.get(1), b);
      case SQRT -> unit.op(Mnemonic.VSQRTPS, Mnemonic.VSQRTPD, type, a);
      case RSQRT ->
          type == ValueType.F32 && unit.code.isa() == Isa.AVX512
              ? refinedInverseRoot(a)
              : divide(type, constant(type, 1), apply(Op.SQRT, type, arguments));
      case CBRT -> cubeRoot(type, a);
      case ROUND_EVEN -> round(type, a, 0);
      case FLOOR -> round(type, a, 1);
      case CEIL -> round(type, a, 2);
      case TRUNCATE -> round(type, a, 3);
      default -> slow.libraryCall(op, type, a, b);
    };
  }

  /** {@code a < b ? a : b}, or {@code a > b ? a : b}, which is what the instructions compute. */
  Reg firstIfBeyond(boolean above, ValueType type, Reg a, Reg b) {
    return above
        ? unit.op(Mnemonic.VMAXPS, Mnemonic.VMAXPD, type, a, b)
        : unit.op(Mnemonic.VMINPS, Mnemonic.VMINPD, type, a, b);
  }

  private Reg multiply(ValueType type, Reg a, Reg b) {
    return unit.op(Mnemonic.VMULPS, Mnemonic.VMULPD, type, a, b);
  }

  private Reg divide(ValueType type, Reg a, Reg b) {
    double size = Math.abs(known(b, type));
    boolean hasExactInverse =
        size >= 0x1p-126 && size <= 0x1p126 && size == Math.scalb(1.0, Math.getExponent(size));
    return hasExactInverse
        ? multiply(type, a, constant(type, 1 / known(b, type)))
        : unit.op(Mnemonic.VDIVPS, Mnemonic.VDIVPD, type, a, b);
  }

  /** One Newton step from 14 bits: within one unit in the last place, and several times as fast. */
  private Reg refinedInverseRoot(Reg value) {
    ValueType type = ValueType.F32;
    Reg estimate = unit.op(Mnemonic.VRSQRT14PS, type, value);
    Reg negatedHalf = multiply(type, estimate, constant(type, -0.5));
    Reg shortfall =
        multiplyAdd(type, multiply(type, value, estimate), negatedHalf, constant(type, 0.5));
    return refinedOrExact(type, multiplyAdd(type, shortfall, estimate, estimate), estimate);
  }

  /** The C library's cube root may be three units off in the last place; a Newton step mends it. */
  private Reg cubeRoot(ValueType type, Reg value) {
    Reg estimate = slow.libraryCall(Op.CBRT, type, value, value);
    Reg other = divide(type, value, multiply(type, estimate, estimate));
    Reg gap = apply(Op.SUBTRACT, type, List.of(other, estimate));
    return refinedOrExact(
        type, multiplyAdd(type, gap, constant(type, 1.0 / 3), estimate), estimate);
  }

  /** For zero and infinity an estimate is exact, and a Newton step makes a NaN of it. */
  private Reg refinedOrExact(ValueType type, Reg refined, Reg estimate) {
    Reg failed = unit.compareFloats(VectorUnit.UNORDERED, type, refined, refined);
    return unit.select(failed, type, estimate, refined);
  }

  private Reg extreme(boolean maximum, ValueType type, Reg a, Reg b) {
    boolean firstIsKnown = !Double.isNaN(known(a, type));
    Reg bound = firstIsKnown ? a : b;
    double value = known(bound, type);
    if (Double.isNaN(value)) {
      return unit.extreme(maximum, type, a, b);
    }
    // A NaN or a tie gives the second operand, which is wrong only for the other zero.
    Reg result = firstIfBeyond(maximum, type, bound, firstIsKnown ? b : a);
    boolean isPositiveZero = Double.doubleToRawLongBits(value) == 0;
    if (value != 0 || isPositiveZero != maximum) {
      return result;
    }
    return maximum
        ? apply(Op.ADD, type, List.of(result, bound))
        : unit.op(Mnemonic.VPOR, type, result, bound);
  }

  /** The instruction overwrites an operand, and the newest is the likeliest to be done with. */
  private Reg multiplyAdd(ValueType type, Reg a, Reg b, Reg addend) {
    boolean firstIsNewer = recency(a, type) > recency(b, type);
    Reg newer = firstIsNewer ? a : b;
    Reg older = firstIsNewer ? b : a;
    if (recency(addend, type) > recency(newer, type)) {
      Mnemonic form = type.isWide() ? Mnemonic.VFMADD231PD : Mnemonic.VFMADD231PS;
      return unit.code.value(
          MachineInstruction.of(form, unit.registers(type), newer, older).startingFrom(addend));
    }
    Mnemonic form = type.isWide() ? Mnemonic.VFMADD213PD : Mnemonic.VFMADD213PS;
    return unit.code.value(
        MachineInstruction.of(form, unit.registers(type), older, addend).startingFrom(newer));
  }

  private long recency(Reg value, ValueType type) {
    return unit.known(value, type).isPresent() ? -1 : unit.code.recency(value);
  }

  private Reg round(ValueType type, Reg value, int mode) {
    return unit.op(Mnemonic.VROUNDPS, Mnemonic.VROUNDPD, type, value, immediate(mode + QUIETLY));
  }

  private Reg constant(ValueType type, double value) {
    return unit.constant(
        type,
        type.isWide() ? Double.doubleToRawLongBits(value) : Float.floatToRawIntBits((float) value));
  }

  /** The value of a constant, and NaN for anything else. */
  private double known(Reg value, ValueType type) {
    OptionalLong bits = unit.known(value, type);
    if (bits.isEmpty()) {
      return Double.NaN;
    }
    return type.isWide()
        ? Double.longBitsToDouble(bits.getAsLong())
        : Float.intBitsToFloat((int) bits.getAsLong());
  }
}
