package dev.millrace.runtime.lapack;

import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.HostMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongFunction;

/** Native memory for one routine. One thread allocates, and any may use it until it is closed. */
final class Workspace implements AutoCloseable {
  /** Kernels may add in another order at another alignment. */
  private static final int ALIGNMENT = 64;

  private final Arena small = Arena.ofConfined();
  private final List<MemorySegment> large = new ArrayList<>();

  /** Of zeros. */
  ColumnMajor matrix(ElementType type, int rows, int columns) {
    return new ColumnMajor(type, rows, columns, array(type, (long) rows * columns));
  }

  /** All of it must be written before any is read. */
  ColumnMajor matrixToOverwrite(ElementType type, int rows, int columns) {
    long bytes = (long) rows * columns * type.bytes();
    return new ColumnMajor(type, rows, columns, allocate(bytes, SpareMemory::toOverwrite));
  }

  /** Of zeros. */
  MemorySegment array(ElementType type, long count) {
    return allocate(count * type.bytes(), SpareMemory::zeroed);
  }

  private MemorySegment allocate(long bytes, LongFunction<MemorySegment> source) {
    long address;
    if (bytes > HostMemory.LARGEST_ON_HEAP) {
      large.add(source.apply(bytes + ALIGNMENT));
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
