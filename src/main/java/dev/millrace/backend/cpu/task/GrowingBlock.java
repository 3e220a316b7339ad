package dev.millrace.backend.cpu.task;

import dev.millrace.device.host.RawMemory;
import dev.millrace.tensor.HostMemory;
import java.lang.foreign.MemorySegment;

/** Native memory for one owner, replaced by a larger block when it is too small. */
public final class GrowingBlock {
  private static final long MIN_BYTES = 128 << 10;
  private static final long MARGIN_BYTES = 2 * RawMemory.SLACK_BYTES + RawMemory.ALIGNMENT;

  private MemorySegment block = MemorySegment.NULL;

  /** The address of at least so many bytes. It holds until the next call. */
  public long reserve(long bytes) {
    if (block.byteSize() < bytes + MARGIN_BYTES) {
      block = HostMemory.allocate(Math.max(MIN_BYTES, bytes + bytes / 4) + MARGIN_BYTES);
    }
    return RawMemory.align(block.address() + RawMemory.SLACK_BYTES);
  }
}
