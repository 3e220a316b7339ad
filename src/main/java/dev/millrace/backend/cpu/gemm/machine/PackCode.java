package dev.millrace.backend.cpu.gemm.machine;

import static dev.millrace.backend.cpu.x86.Gpr.R10;
import static dev.millrace.backend.cpu.x86.Gpr.R11;
import static dev.millrace.backend.cpu.x86.Gpr.R12;
import static dev.millrace.backend.cpu.x86.Gpr.R8;
import static dev.millrace.backend.cpu.x86.Gpr.R9;
import static dev.millrace.backend.cpu.x86.Gpr.RAX;
import static dev.millrace.backend.cpu.x86.Gpr.RBX;
import static dev.millrace.backend.cpu.x86.Gpr.RCX;
import static dev.millrace.backend.cpu.x86.Gpr.RDI;
import static dev.millrace.backend.cpu.x86.Gpr.RDX;
import static dev.millrace.backend.cpu.x86.Gpr.RSI;
import static dev.millrace.backend.cpu.x86.Mnemonic.MOV;
import static dev.millrace.backend.cpu.x86.Mnemonic.PREFETCHT0;
import static dev.millrace.backend.cpu.x86.Mnemonic.VINSERTF128;
import static dev.millrace.backend.cpu.x86.Mnemonic.VMOVUPS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VUNPCKHPD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VUNPCKHPS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VUNPCKLPD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VUNPCKLPS;

import dev.millrace.backend.cpu.gemm.PackShape;
import dev.millrace.backend.cpu.x86.Address;
import dev.millrace.backend.cpu.x86.Assembler;
import dev.millrace.backend.cpu.x86.CodeUnit;
import dev.millrace.backend.cpu.x86.Immediate;
import dev.millrace.backend.cpu.x86.Loops;
import dev.millrace.backend.cpu.x86.NativeFunction;
import dev.millrace.backend.cpu.x86.Vec;
import dev.millrace.compiler.kernel.RightFactor;
import java.util.function.IntConsumer;

/** A function that copies a matrix, at its first argument, into panels at its second. */
final class PackCode {
  private static final int LANE_BYTES = 16;
  private static final int TRANSPOSED_BYTES = 2 * LANE_BYTES;
  private static final int PREFETCHED_ROWS = 6;
  private static final int CACHE_LINE = 64;

  private final Assembler code;
  private final PackShape shape;

  private PackCode(Assembler code, PackShape shape) {
    this.code = code;
    this.shape = shape;
  }

  static NativeFunction function(CodeUnit unit, PackShape shape) {
    return unit.function(shape, code -> new PackCode(code, shape).emit());
  }

  private void emit() {
    code.enter(0);
    RightFactor layout = shape.source().layout();
    if (layout.isScaled()) {
      Loops.repeat(
          code,
          R12,
          shape.depth() / layout.groupRows(),
          () -> {
            Loops.advance(code, RDI, shape.source().headerBytes());
            code.emit(MOV, R10, -shape.source().headerBytes());
            copyRows(layout.groupRows());
          });
    } else if (shape.source().hasAdjacentColumns() || shape.width() == 1) {
      copyRows(shape.depth());
    } else {
      eachPanel(this::transposePanel);
    }
    code.leave();
  }

  /** R10 keeps the distance from a row back to the header of its group, if it has one. */
  private void copyRows(long count) {
    Loops.repeat(
        code,
        RCX,
        count,
        () -> {
          eachPanel(this::copyRow);
          Loops.advance(code, RDI, shape.depthStride());
          Loops.advance(code, RSI, shape.rowBytes());
          Loops.advance(code, R10, shape.source().layout().isScaled() ? -shape.depthStride() : 0);
        });
  }

  /** Emits {@code body} for each panel, given its width, with R8 and R9 at its two ends. */
  private void eachPanel(IntConsumer body) {
    code.emit(MOV, R8, RDI);
    code.emit(MOV, R9, RSI);
    Loops.repeat(
        code,
        RDX,
        shape.width() / shape.panelWidth(),
        () -> {
          body.accept(shape.panelWidth());
          Loops.advance(code, R8, shape.source().offset(shape.panelWidth()));
          Loops.advance(code, R9, shape.panelBytes());
        });
    if (shape.width() % shape.panelWidth() > 0) {
      body.accept((int) (shape.width() % shape.panelWidth()));
    }
  }

  private void copyRow(int width) {
    Vec value = new Vec(0, code.isa().vectorBytes());
    for (int at = 0; at < width * shape.elementBytes(); at += value.bytes()) {
      long column = at / shape.elementBytes();
      long offset = shape.source().offset(column);
      if (offset % CACHE_LINE == 0) {
        code.emit(PREFETCHT0, Address.at(R8, offset + PREFETCHED_ROWS * shape.depthStride()));
      }
      WideningCode.emit(
          code, shape.source(), value, Address.at(R8, 0), Address.at(R8, R10, 1, 0), column);
      code.emit(VMOVUPS, Address.at(R9, at), value);
    }
  }

  /** Eight f32 columns at a time, since more streams than that would evict each other from L1. */
  private void transposePanel(int width) {
    int group = TRANSPOSED_BYTES / shape.elementBytes();
    code.emit(MOV, R10, R8);
    code.emit(MOV, R11, R9);
    Loops.repeat(
        code,
        R12,
        width / group,
        () -> {
          transposeColumns(group);
          Loops.advance(code, R10, group * shape.source().step());
          Loops.advance(code, R11, TRANSPOSED_BYTES);
        });
    if (width % group > 0) {
      transposeColumns(width % group);
    }
  }

  private void transposeColumns(int columns) {
    int perLane = LANE_BYTES / shape.elementBytes();
    code.emit(MOV, RAX, R10);
    code.emit(MOV, RBX, R11);
    Loops.repeat(
        code,
        RCX,
        Math.ceilDiv(shape.depth(), perLane),
        () -> {
          for (int i = 0; i < perLane; i++) {
            // Past the last column there may be no memory, so that one is read again.
            code.emit(
                VMOVUPS,
                half(i).as(LANE_BYTES),
                Address.at(RAX, Math.min(i, columns - 1) * shape.source().step()));
            code.emit(
                VINSERTF128,
                half(i),
                half(i),
                Address.at(RAX, Math.min(i + perLane, columns - 1) * shape.source().step()),
                new Immediate(1));
          }
          int first = transposeLanes(perLane);
          for (int i = 0; i < perLane; i++) {
            code.emit(VMOVUPS, Address.at(RBX, i * shape.rowBytes()), half(first + i));
          }
          Loops.advance(code, RAX, LANE_BYTES);
          Loops.advance(code, RBX, perLane * shape.rowBytes());
        });
  }

  /** Transposes each lane of the first registers, and gives the first register of the result. */
  private int transposeLanes(int perLane) {
    if (perLane == 2) {
      interleave(true, 0, 1, 2);
      return 2;
    }
    interleave(false, 0, 1, 4);
    interleave(false, 2, 3, 6);
    interleave(true, 4, 6, 0);
    interleave(true, 5, 7, 2);
    return 0;
  }

  private void interleave(boolean wide, int left, int right, int into) {
    code.emit(wide ? VUNPCKLPD : VUNPCKLPS, half(into), half(left), half(right));
    code.emit(wide ? VUNPCKHPD : VUNPCKHPS, half(into + 1), half(left), half(right));
  }

  private static Vec half(int number) {
    return new Vec(number, TRANSPOSED_BYTES);
  }
}
