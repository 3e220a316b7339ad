package dev.millrace.tensor.format;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.millrace.tensor.HostMemory;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/** Bytes of a length that is not known in advance. All but the first few lie off the heap. */
public final class Spool extends OutputStream {
  private static final long FIRST_CHUNK = 256;
  private static final long LARGEST_CHUNK = 16 << 20;

  private final ReadBudget budget;
  private final List<MemorySegment> chunks = new ArrayList<>();
  private MemorySegment free = MemorySegment.NULL;
  private long size;

  public Spool(ReadBudget budget) {
    this.budget = budget;
  }

  /** The rest of a stream, in one piece. The budget is charged for one copy. */
  public static MemorySegment readAll(InputStream in, ReadBudget budget) throws IOException {
    Spool spool = new Spool(budget);
    in.transferTo(spool);
    MemorySegment whole = HostMemory.allocate(spool.size);
    long done = 0;
    for (MemorySegment chunk : spool.chunks) {
      long count = Math.min(chunk.byteSize(), spool.size - done);
      MemorySegment.copy(chunk, 0, whole, done, count);
      done += count;
    }
    return whole;
  }

  @Override
  public void write(int value) {
    write(new byte[] {(byte) value}, 0, 1);
  }

  @Override
  public void write(byte[] bytes, int offset, int length) {
    for (int done = 0; done < length; ) {
      if (free.byteSize() == 0) {
        long capacity = Math.clamp(size + length, FIRST_CHUNK, LARGEST_CHUNK);
        budget.charge(capacity);
        free = HostMemory.allocate(capacity);
        chunks.add(free);
      }
      int count = (int) Math.min(length - done, free.byteSize());
      MemorySegment.copy(bytes, offset + done, free, JAVA_BYTE, 0, count);
      free = free.asSlice(count);
      done += count;
    }
    size += length;
  }

  long size() {
    return size;
  }

  /** Reads what has been written so far. */
  public InputStream open() {
    List<MemorySegment> filled = new ArrayList<>(chunks);
    if (!filled.isEmpty()) {
      MemorySegment last = filled.removeLast();
      filled.add(last.asSlice(0, last.byteSize() - free.byteSize()));
    }
    return new SegmentInput(filled);
  }
}
