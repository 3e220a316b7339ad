package dev.millrace.backend.cpu.gemm;

import static dev.millrace.backend.cpu.task.RawMemory.ALL;
import static dev.millrace.backend.cpu.x86.Mnemonic.VCVTDQ2PS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VCVTPH2PS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VMOVUPS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VMULPS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VPMOVSXBD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VPMOVZXBD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VPMOVZXWD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VPSLLD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VPSRAD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VPSRLD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VSUBPS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.millrace.backend.cpu.x86.Address;
import dev.millrace.backend.cpu.x86.Assembler;
import dev.millrace.backend.cpu.x86.Immediate;
import dev.millrace.backend.cpu.x86.Vec;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.tensor.ElementType;

/**
 * Where the columns of a row of B are, and how they are widened.
 *
 * @param step the distance to the next panel if B is packed, and else to the next column
 */
record RightMatrix(RightFactor layout, long step) {
  private static final int NIBBLE = 4;

  /** A matrix of so many rows, with {@code columnStride} elements between columns if unpacked. */
  static RightMatrix of(RightFactor layout, long depth, long columnStride) {
    return new RightMatrix(
        layout, layout.bytes(layout.isPacked() ? layout.panelElements(depth) : columnStride));
  }

  boolean isPacked() {
    return layout.isPacked();
  }

  boolean isNarrow() {
    return layout.type().bits() < Float.SIZE;
  }

  /** Whether its elements are words of four bytes. */
  boolean hasWords() {
    return layout.type().isInteger() && !isNarrow();
  }

  long headerBytes() {
    return layout.bytes((long) layout.headerRows() * layout.panelColumns());
  }

  boolean hasAdjacentColumns() {
    return isPacked() || step == layout.type().bytes();
  }

  /** The byte that holds a column, from the start of its row. */
  long offset(long column) {
    if (!isPacked()) {
      return column * step;
    }
    int width = layout.panelColumns();
    return column / width * step
        + (layout.hasNibbles() ? column % (width / 2) : layout.bytes(column % width));
  }

  /** Loads a vector of columns as floats. The addresses are at the start of a panel. */
  void emitLoad(Assembler code, Vec into, Address row, Address header, long column) {
    Address from = row.plus(offset(column));
    ElementType type = layout.type();
    switch (type) {
      case BF16 -> {
        code.emit(VPMOVZXWD, into, from);
        code.emit(VPSLLD, into, into, new Immediate(Short.SIZE));
      }
      case F16 -> code.emit(VCVTPH2PS, into, from);
      case S8, U8, S4, U4 -> {
        code.emit(type.isSigned() ? VPMOVSXBD : VPMOVZXBD, into, from);
        if (layout.hasNibbles()) {
          int shift = isHighNibble(column) ? NIBBLE : Integer.SIZE - NIBBLE;
          if (!isHighNibble(column)) {
            code.emit(VPSLLD, into, into, new Immediate(shift));
          }
          code.emit(type.isSigned() ? VPSRAD : VPSRLD, into, into, new Immediate(shift));
        }
        code.emit(VCVTDQ2PS, into, into);
        if (layout.hasZeroPoints()) {
          code.emit(VSUBPS, into, into, header.plus(zeroPoint(column)));
        }
        if (layout.isScaled()) {
          code.emit(VMULPS, into, into, header.plus(scale(column)));
        }
      }
      default -> code.emit(VMOVUPS, into, from);
    }
  }

  /** The same for one element, in Java, at a step of the depth whose row is without any header. */
  float read(long row, long depthStep, long column) {
    if (!layout.isScaled()) {
      return widened(row, column);
    }
    long header = row - layout.bytes(depthStep % layout.groupRows() * layout.panelColumns());
    float zero =
        layout.hasZeroPoints() ? ALL.get(JAVA_FLOAT_UNALIGNED, header + zeroPoint(column)) : 0;
    return (widened(row + headerBytes(), column) - zero)
        * ALL.get(JAVA_FLOAT_UNALIGNED, header + scale(column));
  }

  private long scale(long column) {
    return column / layout.panelColumns() * step + column % layout.panelColumns() * Float.BYTES;
  }

  private long zeroPoint(long column) {
    return scale(column) + (long) layout.panelColumns() * Float.BYTES;
  }

  private float widened(long row, long column) {
    long at = row + offset(column);
    return switch (layout.type()) {
      case BF16 -> Float.intBitsToFloat(ALL.get(JAVA_SHORT_UNALIGNED, at) << Short.SIZE);
      case F16 -> Float.float16ToFloat(ALL.get(JAVA_SHORT_UNALIGNED, at));
      case S8, U8, S4, U4 -> {
        int shift = layout.hasNibbles() && isHighNibble(column) ? NIBBLE : 0;
        yield (float) layout.type().wrap(ALL.get(JAVA_BYTE, at) >> shift);
      }
      default -> ALL.get(JAVA_FLOAT_UNALIGNED, at);
    };
  }

  private boolean isHighNibble(long column) {
    return column % layout.panelColumns() >= layout.panelColumns() / 2;
  }
}
