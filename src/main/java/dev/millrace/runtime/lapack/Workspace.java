package dev.millrace.runtime.lapack;

import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.HostMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/**
 * Zeroed native memory for one routine. One thread allocates, and any may use it until it is
 * closed.
 */
final class Workspace implements AutoCloseable {
  /** Kernels may add in another order at another alignment. */
  private static final int ALIGNMENT = 64;

  private final Arena small = Arena.ofConfined();
  private final List<MemorySegment> large = new ArrayList<>();

  ColumnMajor matrix(ElementType type, int rows, int columns) {
    return new ColumnMajor(type, rows, columns, array(type, (long) rows * columns));
  }

  MemorySegment array(ElementType type, long count) {
    long bytes = count * type.bytes();
    long address;
    if (bytes > HostMemory.LARGEST_ON_HEAP) {
      large.add(SpareMemory.take(bytes + ALIGNMENT));
      address = (large.getLast().address() + ALIGNMENT - 1) & -ALIGNMENT;
    } else {
      address = small.allocate(bytes, ALIGNMENT).address();
    }
    return MemorySegment.ofAddress(address).reinterpret(bytes);
  }

  @Override
  public void close() {
    small.close();
    large.forEach(SpareMemory::giveBack);
  }
}
