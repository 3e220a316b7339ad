package dev.millrace.runtime.lapack;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.millrace.tensor.ElementType;
import java.lang.foreign.MemorySegment;

/** A matrix in native memory as LAPACK takes it, one whole column after another. */
public record ColumnMajor(ElementType type, int rows, int columns, MemorySegment data) {
  /** So many rows and columns of a transposition stay in L1. */
  private static final int BLOCK = 16;

  /** LAPACK's letter for the type, in lower case. */
  public char letter() {
    return (type.isComplex() ? "cz" : "sd").charAt(type.componentType() == ElementType.F32 ? 0 : 1);
  }

  /** The distance between columns, which LAPACK wants positive even where there are none. */
  public int leading() {
    return Math.max(1, rows);
  }

  ColumnMajor columns(int from, int to) {
    long bytes = (long) rows * type.bytes();
    return new ColumnMajor(type, rows, to - from, data.asSlice(from * bytes, (to - from) * bytes));
  }

  void fillFromRows(MemorySegment rowMajor) {
    transpose(rowMajor, data, rows, columns);
  }

  void copyToRows(MemorySegment rowMajor) {
    transpose(data, rowMajor, columns, rows);
  }

  /** From so many lines of some length to lines across them. */
  private void transpose(MemorySegment from, MemorySegment to, int lines, int length) {
    if (lines == 1 || length == 1) {
      to.copyFrom(from);
      return;
    }
    for (int line = 0; line < lines; line += BLOCK) {
      int count = Math.min(BLOCK, lines - line);
      for (int place = 0; place < length; place++) {
        gather(from, (long) line * length + place, length, to, (long) place * lines + line, count);
      }
    }
  }

  private void gather(
      MemorySegment from, long first, long step, MemorySegment to, long target, int count) {
    if (type.bytes() == Integer.BYTES) {
      for (int i = 0; i < count; i++) {
        to.setAtIndex(
            JAVA_INT_UNALIGNED, target + i, from.getAtIndex(JAVA_INT_UNALIGNED, first + i * step));
      }
      return;
    }
    int words = type.bytes() / Long.BYTES;
    for (int word = 0; word < words; word++) {
      for (int i = 0; i < count; i++) {
        long bits = from.getAtIndex(JAVA_LONG_UNALIGNED, (first + i * step) * words + word);
        to.setAtIndex(JAVA_LONG_UNALIGNED, (target + i) * words + word, bits);
      }
    }
  }
}
