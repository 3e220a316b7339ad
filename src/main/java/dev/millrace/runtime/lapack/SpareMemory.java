package dev.millrace.runtime.lapack;

import dev.millrace.tensor.HostMemory;
import java.lang.foreign.MemorySegment;
import java.lang.ref.WeakReference;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Iterator;
import org.jspecify.annotations.Nullable;

/**
 * Large blocks that their users are done with, for as long as the collector leaves them. Touching
 * fresh pages costs a fifth of a factorization of middling size, and this holds on to nothing.
 */
public final class SpareMemory {
  private static final int MOST_BLOCKS = 64;

  private static final Deque<WeakReference<MemorySegment>> SPARE = new ArrayDeque<>();

  private SpareMemory() {}

  /** As {@link HostMemory#allocate}. */
  static MemorySegment zeroed(long bytes) {
    MemorySegment spare = bytes > HostMemory.LARGEST_ON_HEAP ? find(bytes) : null;
    return spare == null ? HostMemory.allocate(bytes) : spare.fill((byte) 0);
  }

  /** It may hold another run's values, so all of it must be written before any is read. */
  public static MemorySegment toOverwrite(long bytes) {
    MemorySegment spare = bytes > HostMemory.LARGEST_ON_HEAP ? find(bytes) : null;
    return spare == null ? HostMemory.allocate(bytes) : spare;
  }

  /** Nothing may touch the block afterwards. */
  public static synchronized void giveBack(MemorySegment block) {
    SPARE.addFirst(new WeakReference<>(block));
    if (SPARE.size() > MOST_BLOCKS) {
      SPARE.removeLast();
    }
  }

  private static synchronized @Nullable MemorySegment find(long bytes) {
    for (Iterator<WeakReference<MemorySegment>> all = SPARE.iterator(); all.hasNext(); ) {
      MemorySegment block = all.next().get();
      if (block != null && block.byteSize() == bytes) {
        all.remove();
        return block;
      }
    }
    return null;
  }
}
