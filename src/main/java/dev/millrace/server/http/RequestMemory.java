package dev.millrace.server.http;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.HostMemory;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.ReadBudget;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.springframework.stereotype.Component;

/** The memory that requests in progress share, so that overload is a refusal and not a crash. */
@Component
public final class RequestMemory {
  /** About what the objects around one value take. */
  private static final long HEAP_PER_VALUE = 512;

  private final Pool heap;
  private final Pool offHeap;
  private final SpareBlocks spare = new SpareBlocks();

  RequestMemory(RequestLimits limits) {
    this.heap =
        new Pool(
            "request-heap",
            limits.requestHeap() == null
                ? Runtime.getRuntime().maxMemory() / 2
                : limits.requestHeap().toBytes());
    this.offHeap =
        new Pool(
            "request-memory",
            limits.requestMemory() == null
                ? HostMemory.machineBytes() / 4
                : limits.requestMemory().toBytes());
  }

  public long usedBytes() {
    return heap.used.get() + offHeap.used.get();
  }

  public Lease lease() {
    return new Lease();
  }

  /** One request's share. */
  public final class Lease implements ReadBudget, AutoCloseable {
    private final List<MemorySegment> blocks = new ArrayList<>();
    private long heapBytes;
    private long offHeapBytes;

    private Lease() {}

    @Override
    public void charge(long bytes) {
      if (bytes <= HostMemory.LARGEST_ON_HEAP) {
        chargeHeap(bytes);
      } else {
        offHeapBytes = offHeap.grow(offHeapBytes, bytes);
      }
    }

    @Override
    public void chargeValue() {
      chargeHeap(HEAP_PER_VALUE);
    }

    @Override
    public ArrayLiteral allocate(ArrayShape shape) {
      long bytes = shape.byteSize();
      charge(bytes);
      if (bytes <= HostMemory.LARGEST_ON_HEAP) {
        return ArrayLiteral.allocate(shape);
      }
      blocks.add(spare.take(bytes).orElseGet(() -> HostMemory.allocate(bytes)));
      return new ArrayLiteral(shape, blocks.getLast());
    }

    void recycle() {
      blocks.forEach(spare::give);
      blocks.clear();
    }

    public void chargeHeap(long bytes) {
      heapBytes = heap.grow(heapBytes, bytes);
    }

    @Override
    public void close() {
      heap.used.addAndGet(-heapBytes);
      offHeap.used.addAndGet(-offHeapBytes);
      blocks.clear();
      HostMemory.collectIfGrown();
    }
  }

  private static final class Pool {
    private final String property;
    private final long limit;
    private final AtomicLong used = new AtomicLong();

    Pool(String property, long limit) {
      this.property = property;
      this.limit = limit;
    }

    long grow(long share, long bytes) {
      if (bytes > limit - share) {
        throw RequestLimits.tooLarge(
            "the memory for this request, " + (share + bytes) + " bytes so far,", limit, property);
      }
      if (used.addAndGet(bytes) > limit) {
        used.addAndGet(-bytes);
        throw new MillraceException(
            Fault.BUSY,
            "other requests hold the memory that this one needs: try again, or raise"
                + " millrace.limits."
                + property);
      }
      return share + bytes;
    }
  }
}
