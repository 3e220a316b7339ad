package dev.millrace.tensor;

import com.sun.management.OperatingSystemMXBean;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.lang.ref.Reference;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Zeroed memory for literals, freed when it becomes unreachable. Large blocks are {@link
 * NativeBlock}s, because an automatic arena's own blocks are capped at the size of the heap.
 */
public final class HostMemory {
  /** Blocks up to this size are arrays on the heap. */
  public static final long LARGEST_ON_HEAP = 64 << 10;

  private static final long MIN_GROWTH_BETWEEN_COLLECTIONS = 512L << 20;

  private static final AtomicLong held = new AtomicLong();
  private static final AtomicLong lowestSinceCollection = new AtomicLong();

  private HostMemory() {}

  public static MemorySegment allocate(long bytes) {
    if (bytes <= LARGEST_ON_HEAP) {
      return MemorySegment.ofArray(new long[(int) (bytes + 7) / 8]).asSlice(0, bytes);
    }
    collectIfGrown();
    NativeBlock block =
        NativeBlock.allocateZeroed(bytes)
            .orElseThrow(
                () ->
                    new MillraceException(
                        Fault.TOO_LARGE, "the host cannot allocate " + bytes + " bytes"));
    held.addAndGet(bytes);
    return MemorySegment.ofAddress(block.address())
        .reinterpret(bytes, Arena.ofAuto(), _ -> free(block, bytes));
  }

  /** Gives a value's memory back now, without waiting for a collection. Its contents are lost. */
  public static void discard(Literal literal) {
    literal.leaves().forEach(leaf -> discard(leaf.data()));
  }

  /** The same for part of one. */
  public static void discard(MemorySegment data) {
    try {
      if (data.isNative()) {
        Pages.discard(data.address(), data.byteSize());
      }
    } finally {
      Reference.reachabilityFence(data);
    }
  }

  /** The memory of the container, or else of the machine. */
  public static long machineBytes() {
    return ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class).getTotalMemorySize();
  }

  /** The bytes held outside the heap, including garbage that is not yet collected. */
  public static long heldBytes() {
    return held.get();
  }

  /**
   * Asks for a collection if much has been allocated since the last. The collector cannot see these
   * bytes, so a quiet heap would let them pile up.
   */
  public static void collectIfGrown() {
    long now = held.get();
    long lowest = lowestSinceCollection.get();
    if (now - lowest > Math.max(MIN_GROWTH_BETWEEN_COLLECTIONS, lowest / 2)
        && lowestSinceCollection.compareAndSet(lowest, now)) {
      System.gc();
    }
  }

  private static void free(NativeBlock block, long bytes) {
    block.free();
    lowestSinceCollection.accumulateAndGet(held.addAndGet(-bytes), Math::min);
  }
}
