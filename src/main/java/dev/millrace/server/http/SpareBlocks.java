package dev.millrace.server.http;

import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Iterator;
import java.util.Optional;

/**
 * Memory that earlier requests have finished with. A feed sends values of one size again and again,
 * and touching fresh pages for each costs more than receiving it.
 */
final class SpareBlocks {
  private static final long MAX_BYTES = 64 << 20;

  private final Deque<MemorySegment> newestFirst = new ArrayDeque<>();
  private long bytes;

  /** A block of exactly this size. It still holds another request's data. */
  synchronized Optional<MemorySegment> take(long size) {
    for (Iterator<MemorySegment> blocks = newestFirst.iterator(); blocks.hasNext(); ) {
      MemorySegment block = blocks.next();
      if (block.byteSize() == size) {
        blocks.remove();
        bytes -= size;
        return Optional.of(block);
      }
    }
    return Optional.empty();
  }

  synchronized void give(MemorySegment block) {
    newestFirst.addFirst(block);
    bytes += block.byteSize();
    while (bytes > MAX_BYTES) {
      bytes -= newestFirst.removeLast().byteSize();
    }
  }
}
