package dev.millrace.backend.cpu.select;

import static dev.millrace.backend.cpu.machine.RegisterType.XMM;
import static dev.millrace.backend.cpu.machine.RegisterType.YMM;
import static dev.millrace.backend.cpu.machine.VirtualOperand.immediate;
import static dev.millrace.compiler.kernel.ValueType.I32;
import static dev.millrace.compiler.kernel.ValueType.I64;

import dev.millrace.backend.cpu.machine.FunctionBuilder;
import dev.millrace.backend.cpu.machine.MachineInstruction;
import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.machine.VirtualOperand;
import dev.millrace.backend.cpu.x86.Mnemonic;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ValueType;
import java.util.List;
import java.util.Objects;
import java.util.OptionalLong;

/** Vectors whose booleans are all ones or zero, as wide as the loop's widest numbers. */
final class Avx2Unit extends VectorUnit {
  private final ValueType booleanType;

  Avx2Unit(FunctionBuilder code, Lanes lanes) {
    super(code, lanes);
    this.booleanType = lanes.wide() ? I64 : I32;
  }

  @Override
  Reg permute(ValueType type, Reg first, Reg second, int[] origins) {
    int words = bytesOf(type) / Integer.BYTES;
    int fromSecond = 0;
    for (int word = 0; word < origins.length * words; word++) {
      fromSecond |= origins[word / words] * bytesOf(type) >= second.type().bytes() ? 1 << word : 0;
    }
    // Both permutations ignore the bit that tells the two vectors apart.
    Reg low = permute(type, first, origins);
    return op(Mnemonic.VBLENDPS, type, low, permute(type, second, origins), immediate(fromSecond));
  }

  @Override
  Reg booleans(long trueLanes) {
    return laneMask(booleanType, trueLanes);
  }

  @Override
  Reg booleanOf(Reg general) {
    return integerOf(booleanType, general);
  }

  @Override
  Reg integerOf(ValueType type, Reg general) {
    return broadcast(type, code.value(Mnemonic.VMOVQ, XMM, general));
  }

  @Override
  Reg toInteger(Reg condition) {
    return maskFor(I32, condition);
  }

  @Override
  Reg toBoolean(Reg integer) {
    return booleanFrom(I32, integer);
  }

  @Override
  Reg compareFloats(int predicate, ValueType type, Reg left, Reg right) {
    return booleanFrom(
        type, op(Mnemonic.VCMPPS, Mnemonic.VCMPPD, type, left, right, immediate(predicate)));
  }

  @Override
  Reg compareIntegers(Op comparison, ValueType type, Reg left, Reg right) {
    return switch (comparison) {
      case EQUAL -> booleanFrom(type, op(Mnemonic.VPCMPEQD, Mnemonic.VPCMPEQQ, type, left, right));
      case LESS -> booleanFrom(type, op(Mnemonic.VPCMPGTD, Mnemonic.VPCMPGTQ, type, right, left));
      case NOT_EQUAL -> not(compareIntegers(Op.EQUAL, type, left, right));
      case LESS_EQUAL -> not(compareIntegers(Op.LESS, type, right, left));
      case LESS_UNSIGNED ->
          compareIntegers(Op.LESS, type, flipSign(type, left), flipSign(type, right));
      default -> throw new IllegalArgumentException(comparison + " does not compare");
    };
  }

  @Override
  Reg logic(Op op, Reg left, Reg right) {
    Mnemonic mnemonic =
        op == Op.AND ? Mnemonic.VPAND : op == Op.OR ? Mnemonic.VPOR : Mnemonic.VPXOR;
    return op(mnemonic, booleanType, left, right);
  }

  @Override
  Reg select(Reg condition, ValueType type, Reg ifTrue, Reg ifFalse) {
    Reg mask = maskFor(type, condition);
    if (known(ifFalse, type).equals(OptionalLong.of(0))) {
      return op(Mnemonic.VPAND, type, mask, ifTrue);
    }
    if (known(ifTrue, type).equals(OptionalLong.of(0))) {
      return op(Mnemonic.VPANDN, type, mask, ifFalse);
    }
    return op(Mnemonic.VBLENDVPS, type, ifFalse, ifTrue, mask);
  }

  /**
   * The instructions give their second operand for a NaN or a tie, so both orders are tried. The
   * union of their bits is a NaN if either is, and -0 if either is.
   */
  @Override
  Reg extreme(boolean maximum, ValueType type, Reg left, Reg right) {
    Mnemonic narrow = maximum ? Mnemonic.VMAXPS : Mnemonic.VMINPS;
    Mnemonic wide = maximum ? Mnemonic.VMAXPD : Mnemonic.VMINPD;
    Reg one = op(narrow, wide, type, left, right);
    Reg other = op(narrow, wide, type, right, left);
    Reg union = op(Mnemonic.VPOR, type, one, other);
    if (!maximum) {
      return union;
    }
    // They differ by -0 just where the zeros were mixed, and subtracting that gives +0.
    return op(Mnemonic.VSUBPS, Mnemonic.VSUBPD, type, union, op(Mnemonic.VPXOR, type, one, other));
  }

  @Override
  Mnemonic test() {
    return Mnemonic.VPTEST;
  }

  @Override
  Reg truncate(Reg value) {
    // Lanes past the last become zero, which keeps a gather from reading for them.
    Reg high =
        value.type() == XMM
            ? constant(I32, 0)
            : code.value(Mnemonic.VEXTRACTF128, XMM, value, immediate(1));
    return code.value(Mnemonic.VSHUFPS, XMM, value.as(XMM), high, immediate(0b10_00_10_00));
  }

  @Override
  Reg pack(Reg value, int bytes) {
    // The shuffle stays within each half, and the permutation then joins what the halves hold.
    Reg order = constants(value.type(), 1, i -> (i / bytes * Integer.BYTES + i % bytes) & 15);
    Reg halves = op(Mnemonic.VPSHUFB, I32, value, order);
    return value.type() == YMM
        ? permute(I32, halves, bytes == 1 ? new int[] {0, 4} : new int[] {0, 1, 4, 5}).as(XMM)
        : halves;
  }

  @Override
  Reg load(ValueType type, VirtualOperand.Memory from, long chosenLanes) {
    return op(Mnemonic.VMASKMOVPS, type, laneMask(type, chosenLanes), from);
  }

  @Override
  void store(ValueType type, VirtualOperand.Memory to, Reg value, long chosenLanes) {
    code.effect(Mnemonic.VMASKMOVPS, to, laneMask(type, chosenLanes), value);
  }

  @Override
  Reg gather(Mnemonic gather, ValueType type, VirtualOperand.Memory from, Reg active) {
    Reg zero = constant(type, 0);
    Reg mask = maskFor(type, active);
    return code.hoisted(
        List.of(from.base(), Objects.requireNonNull(from.index()), mask),
        () -> {
          Reg consumed = code.valueHere(MachineInstruction.of(Mnemonic.VMOVUPS, mask.type(), mask));
          return code.valueHere(
              MachineInstruction.of(gather, registers(type), from, consumed).startingFrom(zero));
        });
  }

  private Reg laneMask(ValueType type, long trueLanes) {
    return constants(registers(type), bytesOf(type), lane -> -((trueLanes >> lane) & 1));
  }

  private Reg maskFor(ValueType type, Reg condition) {
    return lanes.wide() && !type.isWide() ? truncate(condition) : condition;
  }

  private Reg booleanFrom(ValueType type, Reg mask) {
    return lanes.wide() && !type.isWide() ? op(Mnemonic.VPMOVSXDQ, I64, mask) : mask;
  }

  private Reg flipSign(ValueType type, Reg value) {
    return op(Mnemonic.VPXOR, type, value, constant(type, 1L << (type.bits() - 1)));
  }
}
