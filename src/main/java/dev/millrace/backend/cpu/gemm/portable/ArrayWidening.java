package dev.millrace.backend.cpu.gemm.portable;

import static dev.millrace.device.host.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.millrace.compiler.kernel.RightFactor;
import java.lang.foreign.MemorySegment;

/** Reads a row of a panel of B as floats, whatever its type. It belongs to one thread. */
final class ArrayWidening {
  private final short[] shorts = new short[ArrayBlock.COLUMNS];
  private final byte[] bytes = new byte[ArrayBlock.COLUMNS];
  private final float[] factors = new float[ArrayBlock.COLUMNS];
  private final float[] copied = new float[ArrayBlock.COLUMNS];

  void copy(RightFactor layout, long row, long header, long target, int columns) {
    read(layout, row, header, copied, columns);
    MemorySegment.copy(copied, 0, ALL, JAVA_FLOAT_UNALIGNED, target, columns);
  }

  void read(RightFactor layout, long row, long header, float[] into, int columns) {
    switch (layout.type()) {
      case BF16 -> {
        MemorySegment.copy(ALL, JAVA_SHORT_UNALIGNED, row, shorts, 0, columns);
        for (int i = 0; i < columns; i++) {
          into[i] = Float.intBitsToFloat(shorts[i] << Short.SIZE);
        }
      }
      case F16 -> {
        MemorySegment.copy(ALL, JAVA_SHORT_UNALIGNED, row, shorts, 0, columns);
        for (int i = 0; i < columns; i++) {
          into[i] = Float.float16ToFloat(shorts[i]);
        }
      }
      case S8, U8, S4, U4 -> {
        integers(layout, row, into, columns);
        dequantize(layout, header, into, columns);
      }
      default -> MemorySegment.copy(ALL, JAVA_FLOAT_UNALIGNED, row, into, 0, columns);
    }
  }

  private void integers(RightFactor layout, long row, float[] into, int columns) {
    int bits = layout.hasNibbles() ? 4 : Byte.SIZE;
    int mask = layout.type().isSigned() ? -1 : (1 << bits) - 1;
    int low = layout.hasNibbles() ? Math.min(columns, layout.panelColumns() / 2) : columns;
    MemorySegment.copy(ALL, JAVA_BYTE, row, bytes, 0, low);
    int shift = Integer.SIZE - bits;
    for (int i = 0; i < low; i++) {
      into[i] = (float) (((bytes[i] << shift) >> shift) & mask);
    }
    for (int i = 0; i < columns - low; i++) {
      factors[i] = (float) ((bytes[i] >> bits) & mask);
    }
    System.arraycopy(factors, 0, into, low, columns - low);
  }

  private void dequantize(RightFactor layout, long header, float[] values, int columns) {
    if (layout.hasZeroPoints()) {
      long zeroPoints = header + (long) layout.panelColumns() * Float.BYTES;
      MemorySegment.copy(ALL, JAVA_FLOAT_UNALIGNED, zeroPoints, factors, 0, columns);
      for (int i = 0; i < columns; i++) {
        values[i] -= factors[i];
      }
    }
    if (layout.isScaled()) {
      MemorySegment.copy(ALL, JAVA_FLOAT_UNALIGNED, header, factors, 0, columns);
      for (int i = 0; i < columns; i++) {
        values[i] *= factors[i];
      }
    }
  }
}
