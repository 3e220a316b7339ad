package dev.millrace.frontend.bytecode;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millrace.hlo.HloException;
import dev.millrace.tensor.Fault;
import java.lang.foreign.MemorySegment;

/** A range of an artifact, read from front to back. No read leaves the range. */
final class ByteCursor {
  private static final int SECTION_IS_ALIGNED = 0x80;

  private final MemorySegment file;
  private final long end;
  private long position;

  /** A number that carries one more bit of meaning. */
  record Flagged(long value, boolean flag) {}

  record Section(int id, ByteCursor content) {}

  ByteCursor(MemorySegment file) {
    this(file, 0, file.byteSize());
  }

  private ByteCursor(MemorySegment file, long start, long end) {
    this.file = file;
    this.position = start;
    this.end = end;
  }

  long remaining() {
    return end - position;
  }

  int nextByte() {
    return Byte.toUnsignedInt(file.get(JAVA_BYTE, skip(1)));
  }

  /** The zeros at the low end of the first byte count the bytes that follow it. */
  long unsigned() {
    int first = nextByte();
    int more = Integer.numberOfTrailingZeros(first | 0x100);
    long rest = 0;
    for (int i = 0; i < more; i++) {
      rest |= (long) nextByte() << (Byte.SIZE * i);
    }
    return first == 0 ? rest : (rest << (Byte.SIZE - 1 - more)) | (first >>> (more + 1));
  }

  long signed() {
    long zigzag = unsigned();
    return (zigzag >>> 1) ^ -(zigzag & 1);
  }

  Flagged flagged() {
    long both = unsigned();
    return new Flagged(both >>> 1, (both & 1) != 0);
  }

  /** A position in a table of {@code size} things. */
  int index(long value, int size, String what) {
    if (value < 0 || value >= size) {
      throw damaged("it refers to %s %s of %d".formatted(what, Long.toUnsignedString(value), size));
    }
    return (int) value;
  }

  /** Moves past some bytes, and gives the offset of the first. */
  long skip(long length) {
    if (length < 0 || length > remaining()) {
      throw end == file.byteSize()
          ? new HloException(
              Fault.HLO_SYNTAX, "the StableHLO artifact is cut off after " + end + " bytes", 0, 0)
          : damaged("an entry runs past its end");
    }
    position += length;
    return position - length;
  }

  ByteCursor take(long length) {
    return new ByteCursor(file, skip(length), position);
  }

  /** A cursor of its own over a part of what this has yet to read. */
  ByteCursor part(long offset, long length) {
    ByteCursor copy = new ByteCursor(file, position, end);
    copy.skip(offset);
    return copy.take(length);
  }

  MemorySegment blob() {
    long length = unsigned();
    return file.asSlice(skip(length), length);
  }

  String text(long length) {
    return new String(file.asSlice(skip(length), length).toArray(JAVA_BYTE), UTF_8);
  }

  /** Text that ends in a zero, of which only the start is kept. */
  String terminatedText(int longest) {
    long start = position;
    while (nextByte() != 0) {}
    return new ByteCursor(file, start, end).text(Math.min(longest, position - start - 1));
  }

  Section section() {
    int id = nextByte();
    long length = unsigned();
    if ((id & SECTION_IS_ALIGNED) != 0) {
      long alignment = unsigned();
      if (Long.bitCount(alignment) != 1) {
        throw damaged("a section's alignment is not a power of two");
      }
      skip(-position & (alignment - 1));
    }
    return new Section(id & ~SECTION_IS_ALIGNED, take(length));
  }

  HloException damaged(String cause) {
    return new HloException(
        Fault.HLO_SYNTAX,
        "the StableHLO artifact is damaged at byte %d: %s".formatted(position, cause),
        0,
        0);
  }
}
