package dev.millrace.runtime.lapack;

import dev.millrace.device.host.RawMemory;
import dev.millrace.tensor.ElementType;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.util.Objects;

/** A matrix in native memory as LAPACK takes it, one whole column after another. */
public record ColumnMajor(ElementType type, int rows, int columns, MemorySegment data) {
  private static final int TRANSPOSED = 112;

  /** The lines that a transposition reads side by side. */
  private static final int BLOCK = 64;

  /** LAPACK's letter for the type, in lower case. */
  public char letter() {
    return (type.isComplex() ? "cz" : "sd").charAt(type.componentType() == ElementType.F32 ? 0 : 1);
  }

  /** The distance between columns, which LAPACK wants positive even where there are none. */
  public int leading() {
    return Math.max(1, rows);
  }

  /** The memory from an element on. */
  MemorySegment from(int row, int column) {
    return data.asSlice(((long) column * rows + row) * type.bytes());
  }

  void fillFromRows(MemorySegment rowMajor) {
    if (rows == 1 || columns == 1) {
      data.copyFrom(rowMajor);
      return;
    }
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment source =
          rowMajor.isNative() ? rowMajor : arena.allocate(data.byteSize()).copyFrom(rowMajor);
      transpose(source, data, rows, columns);
    }
  }

  void copyToRows(MemorySegment rowMajor) {
    if (rows == 1 || columns == 1) {
      rowMajor.copyFrom(data);
    } else if (rowMajor.isNative()) {
      transpose(data, rowMajor, columns, rows);
    } else {
      try (Arena arena = Arena.ofConfined()) {
        MemorySegment turned = arena.allocate(data.byteSize());
        transpose(data, turned, columns, rows);
        rowMajor.copyFrom(turned);
      }
    }
  }

  /** From so many lines of some length to lines across them. */
  private void transpose(MemorySegment from, MemorySegment to, int lines, int length) {
    Objects.checkFromIndexSize(0, data.byteSize(), Math.min(from.byteSize(), to.byteSize()));
    // The library multiplies by one, which changes a complex number's zeros and infinities.
    OpenBlas.get()
        .filter(_ -> !type.isComplex())
        .ifPresentOrElse(
            library ->
                library.call(
                    "cblas_" + letter() + "omatcopy",
                    OpenBlas.ROW_MAJOR,
                    TRANSPOSED,
                    lines,
                    length,
                    OpenBlas.scalar(type, 1),
                    from,
                    length,
                    to,
                    lines),
            () -> transposeInJava(from, to, lines, length));
  }

  private void transposeInJava(MemorySegment from, MemorySegment to, int lines, int length) {
    long bytes = type.bytes();
    try {
      for (int line = 0; line < lines; line += BLOCK) {
        int count = Math.min(BLOCK, lines - line);
        for (int place = 0; place < length; place++) {
          long source = from.address() + ((long) line * length + place) * bytes;
          long target = to.address() + ((long) place * lines + line) * bytes;
          for (int part = 0; part < bytes; part += Long.BYTES) {
            RawMemory.copyStrided(
                source + part,
                length * bytes,
                target + part,
                bytes,
                count,
                (int) Math.min(bytes, Long.BYTES));
          }
        }
      }
    } finally {
      Reference.reachabilityFence(from);
      Reference.reachabilityFence(to);
    }
  }
}
