package dev.millrace.tensor.format;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.io.InputStream;
import java.lang.foreign.MemorySegment;
import java.util.Iterator;
import java.util.List;

/** Reads memory segments one after another. */
public final class SegmentInput extends InputStream {
  private final Iterator<MemorySegment> segments;
  private MemorySegment rest = MemorySegment.NULL;

  public SegmentInput(MemorySegment segment) {
    this(List.of(segment));
  }

  SegmentInput(List<MemorySegment> segments) {
    this.segments = segments.iterator();
  }

  @Override
  public int read() {
    byte[] one = new byte[1];
    return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
  }

  @Override
  public long skip(long count) {
    long skipped = hasMore() ? Math.clamp(count, 0, rest.byteSize()) : 0;
    rest = rest.asSlice(skipped);
    return skipped;
  }

  @Override
  public int read(byte[] bytes, int offset, int length) {
    if (!hasMore()) {
      return -1;
    }
    int count = (int) Math.min(length, rest.byteSize());
    MemorySegment.copy(rest, JAVA_BYTE, 0, bytes, offset, count);
    rest = rest.asSlice(count);
    return count;
  }

  private boolean hasMore() {
    while (rest.byteSize() == 0 && segments.hasNext()) {
      rest = segments.next();
    }
    return rest.byteSize() > 0;
  }
}
