package dev.millrace.backend.cpu.select;

import static dev.millrace.backend.cpu.machine.RegisterType.XMM;
import static dev.millrace.backend.cpu.machine.RegisterType.ZMM;
import static dev.millrace.backend.cpu.machine.VirtualOperand.immediate;
import static dev.millrace.compiler.kernel.ValueType.BOOL;
import static dev.millrace.compiler.kernel.ValueType.I32;

import dev.millrace.backend.cpu.machine.FunctionBuilder;
import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.machine.RegisterType;
import dev.millrace.backend.cpu.machine.VirtualOperand;
import dev.millrace.backend.cpu.x86.Mnemonic;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ValueType;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.HashMap;
import java.util.Map;
import java.util.OptionalLong;
import java.util.function.IntToLongFunction;

/**
 * Vectors of one shape on one instruction set. The subclasses hold what AVX2 and AVX-512 do
 * differently, which is mostly how they keep booleans. A set of lanes is a {@code long} with bit i
 * for lane i.
 */
abstract sealed class VectorUnit permits Avx2Unit, Avx512Unit {
  /** The predicates of {@code vcmpps}; none of these signals. */
  static final int EQUAL = 0x00;

  static final int UNORDERED = 0x03;
  static final int NOT_EQUAL = 0x04;
  static final int LESS = 0x11;
  static final int LESS_EQUAL = 0x12;

  final FunctionBuilder code;
  final Lanes lanes;
  private final Map<Reg, Long> constants = new HashMap<>();

  VectorUnit(FunctionBuilder code, Lanes lanes) {
    this.code = code;
    this.lanes = lanes;
  }

  static VectorUnit of(FunctionBuilder code, Lanes lanes) {
    return switch (code.isa()) {
      case AVX2 -> new Avx2Unit(code, lanes);
      case AVX512 -> new Avx512Unit(code, lanes);
    };
  }

  static long firstLanes(int count) {
    return (1L << count) - 1;
  }

  static int bytesOf(ValueType number) {
    return number.isWide() ? Long.BYTES : Integer.BYTES;
  }

  /** The registers that hold numbers of a type. */
  final RegisterType registers(ValueType number) {
    return RegisterType.vector(lanes.count() * bytesOf(number));
  }

  /** An instruction that gives numbers of a type. */
  final Reg op(Mnemonic mnemonic, ValueType type, VirtualOperand... sources) {
    return code.value(mnemonic, registers(type), sources);
  }

  /** The instruction for 32 bits or the one for 64, as the type asks. */
  final Reg op(Mnemonic narrow, Mnemonic wide, ValueType type, VirtualOperand... sources) {
    return op(type.isWide() ? wide : narrow, type, sources);
  }

  /** The same bits in every lane. */
  final Reg constant(ValueType type, long bits) {
    if (type == BOOL) {
      return booleans(bits == 0 ? 0 : -1);
    }
    Reg constant = constants(registers(type), bytesOf(type), _ -> bits);
    constants.put(constant, type.isWide() ? bits : bits << 32 | (bits & 0xFFFF_FFFFL));
    return constant;
  }

  final Reg constants(RegisterType register, int elementBytes, IntToLongFunction elements) {
    ByteBuffer data = ByteBuffer.allocate(register.bytes()).order(ByteOrder.LITTLE_ENDIAN);
    for (int i = 0; data.hasRemaining(); i++) {
      long element = elements.applyAsLong(i);
      switch (elementBytes) {
        case 1 -> data.put((byte) element);
        case 4 -> data.putInt((int) element);
        default -> data.putLong(element);
      }
    }
    return code.value(register.move(), register, code.data(data.array()));
  }

  /** The bits of a {@link #constant}, sign-extended. */
  final OptionalLong known(Reg value, ValueType type) {
    Long bits = constants.get(value);
    if (bits == null || (!type.isWide() && bits.intValue() != (int) (bits >> 32))) {
      return OptionalLong.empty();
    }
    return OptionalLong.of(type.isWide() ? bits : bits.intValue());
  }

  /** The first element of a vector, or the one in memory, in every lane. */
  final Reg broadcast(ValueType type, VirtualOperand element) {
    return op(Mnemonic.VPBROADCASTD, Mnemonic.VPBROADCASTQ, type, element);
  }

  /** A boolean as the integers -1 and 0. */
  Reg toInteger(Reg condition) {
    return select(condition, I32, constant(I32, -1), constant(I32, 0));
  }

  /** The inverse of {@link #toInteger}. */
  Reg toBoolean(Reg integer) {
    return compareIntegers(Op.LESS, I32, integer, constant(I32, 0));
  }

  /** Exchanges each lane with the one {@code distance} away, which is a power of two. */
  final Reg exchange(ValueType type, Reg value, int distance) {
    if (type == BOOL) {
      return toBoolean(exchange(I32, toInteger(value), distance));
    }
    VirtualOperand swapHalves = immediate(0b01_00_11_10);
    return switch (distance * bytesOf(type)) {
      case 4 -> op(Mnemonic.VPSHUFD, type, value, immediate(0b10_11_00_01));
      case 8 -> op(Mnemonic.VPSHUFD, type, value, swapHalves);
      case 16 -> op(Mnemonic.VPERMQ, type, value, swapHalves);
      default -> code.value(Mnemonic.VSHUFF32X4, ZMM, value, value, swapHalves);
    };
  }

  /** Gives each lane the element of {@code value} that {@code origins} names for it. */
  final Reg permute(ValueType type, Reg value, int[] origins) {
    Reg words = wordOrigins(type, origins);
    return registers(type) == XMM
        ? op(Mnemonic.VPERMILPS, type, value, words)
        : op(Mnemonic.VPERMPS, type, words, value);
  }

  /** The lanes' origins as those of their 32-bit words. */
  final Reg wordOrigins(ValueType type, int[] origins) {
    int words = bytesOf(type) / Integer.BYTES;
    return constants(
        registers(type),
        Integer.BYTES,
        i -> i / words < origins.length ? (long) origins[i / words] * words + i % words : 0);
  }

  /** As {@link #permute}, where the elements of {@code second} count on from those of the first. */
  abstract Reg permute(ValueType type, Reg first, Reg second, int[] origins);

  /** A boolean that is true in the given lanes. */
  abstract Reg booleans(long trueLanes);

  /** A boolean for all lanes, from a general register of all ones or zero. */
  abstract Reg booleanOf(Reg general);

  /** The integer in a general register, in every lane. */
  abstract Reg integerOf(ValueType type, Reg general);

  abstract Reg compareFloats(int predicate, ValueType type, Reg left, Reg right);

  abstract Reg compareIntegers(Op comparison, ValueType type, Reg left, Reg right);

  /** {@code AND}, {@code OR} or {@code XOR} of booleans. */
  abstract Reg logic(Op op, Reg left, Reg right);

  final Reg not(Reg condition) {
    return logic(Op.XOR, condition, booleans(-1));
  }

  /** Chooses between numbers. */
  abstract Reg select(Reg condition, ValueType type, Reg ifTrue, Reg ifFalse);

  /** The minimum or the maximum of floats, where NaN wins and -0 is below +0. */
  abstract Reg extreme(boolean maximum, ValueType type, Reg left, Reg right);

  /** The instruction that sets the zero flag if two booleans are nowhere both true. */
  abstract Mnemonic test();

  /** The low halves of 64-bit integers. */
  abstract Reg truncate(Reg value);

  /** The low 1 or 2 bytes of each 32-bit integer, side by side. */
  abstract Reg pack(Reg value, int bytes);

  /** Reads the given lanes only; the others become zero. */
  abstract Reg load(ValueType type, VirtualOperand.Memory from, long chosenLanes);

  abstract void store(ValueType type, VirtualOperand.Memory to, Reg value, long chosenLanes);

  /** Reads from an address with a vector index, in the lanes where {@code active} holds. */
  abstract Reg gather(Mnemonic gather, ValueType type, VirtualOperand.Memory from, Reg active);
}
