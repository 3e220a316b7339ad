package dev.millrace.backend.cpu.select;

import static dev.millrace.backend.cpu.machine.RegisterType.MASK;
import static dev.millrace.backend.cpu.machine.VirtualOperand.immediate;
import static dev.millrace.compiler.kernel.ValueType.I32;

import dev.millrace.backend.cpu.machine.FunctionBuilder;
import dev.millrace.backend.cpu.machine.MachineInstruction;
import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.machine.RegisterType;
import dev.millrace.backend.cpu.machine.VirtualOperand;
import dev.millrace.backend.cpu.x86.Mnemonic;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ValueType;
import java.util.List;
import java.util.Objects;

/** Vectors whose booleans are bits in mask registers. */
final class Avx512Unit extends VectorUnit {
  Avx512Unit(FunctionBuilder code, Lanes lanes) {
    super(code, lanes);
  }

  @Override
  Reg permute(ValueType type, Reg first, Reg second, int[] origins) {
    Reg words = wordOrigins(type, origins);
    return code.value(
        MachineInstruction.of(Mnemonic.VPERMT2PS, registers(type), words, second)
            .startingFrom(first));
  }

  @Override
  Reg booleans(long trueLanes) {
    byte[] bits = {(byte) trueLanes, (byte) (trueLanes >> 8)};
    return code.value(Mnemonic.KMOVW, MASK, code.data(bits));
  }

  @Override
  Reg booleanOf(Reg general) {
    return code.value(Mnemonic.KMOVW, MASK, general);
  }

  @Override
  Reg integerOf(ValueType type, Reg general) {
    return broadcast(type, general);
  }

  @Override
  Reg compareFloats(int predicate, ValueType type, Reg left, Reg right) {
    Mnemonic compare = type.isWide() ? Mnemonic.VCMPPD : Mnemonic.VCMPPS;
    return code.value(compare, MASK, left, right, immediate(predicate));
  }

  @Override
  Reg compareIntegers(Op comparison, ValueType type, Reg left, Reg right) {
    Mnemonic signed = type.isWide() ? Mnemonic.VPCMPQ : Mnemonic.VPCMPD;
    Mnemonic unsigned = type.isWide() ? Mnemonic.VPCMPUQ : Mnemonic.VPCMPUD;
    int predicate =
        switch (comparison) {
          case EQUAL -> 0;
          case LESS, LESS_UNSIGNED -> 1;
          case LESS_EQUAL -> 2;
          case NOT_EQUAL -> 4;
          default -> throw new IllegalArgumentException(comparison + " does not compare");
        };
    return code.value(
        comparison == Op.LESS_UNSIGNED ? unsigned : signed,
        MASK,
        left,
        right,
        immediate(predicate));
  }

  @Override
  Reg logic(Op op, Reg left, Reg right) {
    Mnemonic mnemonic =
        op == Op.AND ? Mnemonic.KANDW : op == Op.OR ? Mnemonic.KORW : Mnemonic.KXORW;
    return code.value(mnemonic, MASK, left, right);
  }

  @Override
  Reg select(Reg condition, ValueType type, Reg ifTrue, Reg ifFalse) {
    Mnemonic blend = type.isWide() ? Mnemonic.VBLENDMPD : Mnemonic.VBLENDMPS;
    return code.value(
        MachineInstruction.of(blend, registers(type), ifFalse, ifTrue).masked(condition));
  }

  @Override
  Reg extreme(boolean maximum, ValueType type, Reg left, Reg right) {
    // This orders the zeros, but prefers a number to a quiet NaN.
    VirtualOperand which = immediate(maximum ? 0b01_01 : 0b01_00);
    Reg ordered = op(Mnemonic.VRANGEPS, Mnemonic.VRANGEPD, type, left, right, which);
    long notANumber = type.isWide() ? 0x7FF8L << 48 : 0x7FC0L << 16;
    return select(
        compareFloats(UNORDERED, type, left, right), type, constant(type, notANumber), ordered);
  }

  @Override
  Mnemonic test() {
    return Mnemonic.KTESTW;
  }

  @Override
  Reg truncate(Reg value) {
    return op(Mnemonic.VPMOVQD, I32, value);
  }

  @Override
  Reg pack(Reg value, int bytes) {
    RegisterType packed = RegisterType.vector(lanes.count() * bytes);
    return code.value(bytes == 1 ? Mnemonic.VPMOVDB : Mnemonic.VPMOVDW, packed, value);
  }

  @Override
  Reg load(ValueType type, VirtualOperand.Memory from, long chosenLanes) {
    return code.value(
        MachineInstruction.of(move(type), registers(type), from).masked(booleans(chosenLanes)));
  }

  @Override
  void store(ValueType type, VirtualOperand.Memory to, Reg value, long chosenLanes) {
    code.effect(MachineInstruction.effect(move(type), to, value).masked(booleans(chosenLanes)));
  }

  @Override
  Reg gather(Mnemonic gather, ValueType type, VirtualOperand.Memory from, Reg active) {
    Reg zero = constant(type, 0);
    return code.hoisted(
        List.of(from.base(), Objects.requireNonNull(from.index()), active),
        () -> {
          Reg consumed = code.valueHere(MachineInstruction.of(Mnemonic.KMOVW, MASK, active));
          return code.valueHere(
              MachineInstruction.of(gather, registers(type), from)
                  .startingFrom(zero)
                  .masked(consumed));
        });
  }

  private static Mnemonic move(ValueType type) {
    return type.isWide() ? Mnemonic.VMOVUPD : Mnemonic.VMOVUPS;
  }
}
