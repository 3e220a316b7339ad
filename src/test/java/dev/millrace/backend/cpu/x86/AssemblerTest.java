package dev.millrace.backend.cpu.x86;

import static dev.millrace.backend.cpu.x86.Gpr.R12;
import static dev.millrace.backend.cpu.x86.Gpr.R13;
import static dev.millrace.backend.cpu.x86.Gpr.RAX;
import static dev.millrace.backend.cpu.x86.Gpr.RDI;
import static dev.millrace.backend.cpu.x86.Gpr.RSI;
import static dev.millrace.backend.cpu.x86.Gpr.RSP;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import java.util.HexFormat;
import org.junit.jupiter.api.Test;

class AssemblerTest {
  /** The expected bytes are those that the GNU assembler gives. */
  @Test
  void encodesTheAwkwardCorners() {
    Vec zmm30 = new Vec(30, 64);
    Vec ymm9 = new Vec(9, 32);
    assertEncodes("498b0424", Mnemonic.MOV, RAX, Address.at(R12, 0));
    assertEncodes("498b4500", Mnemonic.MOV, RAX, Address.at(R13, 0));
    assertEncodes("49bd0000000001000000", Mnemonic.MOV, R13, new Immediate(1L << 32));
    assertEncodes("408837", Mnemonic.MOV8, Address.at(RDI, 0), RSI);
    assertEncodes("c534584c2440", Mnemonic.VADDPS, ymm9, ymm9, Address.at(RSP, 64));
    assertEncodes("62610c4058742401", Mnemonic.VADDPS, zmm30, zmm30, Address.at(RSP, 64));
    assertEncodes(
        "62610cd358742410",
        Mnemonic.VADDPS,
        zmm30.zeroing(new Mask(3)),
        zmm30,
        Address.at(RSP, 64).broadcasting());
    assertEncodes(
        "62b27d419014b7",
        Mnemonic.VPGATHERDD,
        new Operand.Masked(new Vec(2, 64), new Mask(1), false),
        Address.at(RDI, zmm30, 4, 0));
  }

  @Test
  void refusesWhatTheTargetLacks() {
    Vec high = new Vec(16, 32);
    Assembler assembler = new Assembler(Isa.AVX2, null);

    assertThatThrownBy(() -> assembler.emit(Mnemonic.VADDPS, high, high, high))
        .hasMessage("no AVX2 encoding of vaddps ymm16, ymm16, ymm16");
    assertThatThrownBy(() -> assembler.emit(Mnemonic.ADD, RAX, 1L << 31))
        .hasMessage("no encoding of add rax, 2147483648");
  }

  @Test
  void runsALoopOverConstantsUntilItsUnitIsClosed() {
    assumeFalse(Isa.available().isEmpty());
    CodeUnit unit = new CodeUnit(Isa.AVX2, null);
    NativeFunction timesSeven =
        unit.function(
            code -> {
              Label again = code.newLabel();
              code.enter(0);
              code.emit(Mnemonic.MOV, RAX, 0);
              code.align(32);
              code.bind(again);
              code.emit(Mnemonic.ADD, RAX, code.constantWords(1, 0, 7, 0).plus(8));
              code.emit(Mnemonic.SUB, RDI, 1);
              code.emit(Mnemonic.JNE, again);
              code.leave();
            });
    unit.install();

    assertThat(timesSeven.call(6, 0, 0, 0)).isEqualTo(42);
    unit.close();
    assertThatThrownBy(() -> timesSeven.call(6, 0, 0, 0)).hasMessageContaining("not installed");
  }

  private static void assertEncodes(String expected, Mnemonic mnemonic, Operand... operands) {
    Assembler assembler = new Assembler(Isa.AVX512, null);
    Label end = assembler.newLabel();
    assembler.emit(mnemonic, operands);
    assembler.bind(end);
    assertThat(HexFormat.of().formatHex(assembler.finish(), 0, assembler.position(end)))
        .isEqualTo(expected);
  }
}
