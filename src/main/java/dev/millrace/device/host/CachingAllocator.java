package dev.millrace.device.host;

import static dev.millrace.device.DeviceBuffer.SLACK_BYTES;
import static dev.millrace.device.host.Allocator.roundUp;
import static dev.millrace.tensor.NativeBlock.HUGE_PAGE;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.millrace.tensor.NativeBlock;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.SequencedMap;
import java.util.function.LongSupplier;

/**
 * Keeps freed blocks by size class, so that a warm run causes no {@code malloc}, no zeroing and no
 * page fault. Whenever a new block is needed, the oldest go back to the system until what is kept
 * fits in what the limit has left.
 */
final class CachingAllocator implements Allocator {
  private static final int CLASSES_PER_DOUBLING = 8;

  // Arrays that start at one offset within 4 KiB fight for the same sets of the first cache.
  private static final int ALIASING_BYTES = 4096;
  private static final int STAGGER_STEP = 11 * ALIGNMENT;
  private static final long MIN_STAGGERED = 32 << 10;

  private final LongSupplier room;
  private final Map<Long, Deque<Block>> idleByCapacity = new HashMap<>();
  private final SequencedMap<Block, Long> idleSince = new LinkedHashMap<>();
  private long idleBytes;
  private int stagger;

  /**
   * @param room how many bytes the limit has left
   */
  CachingAllocator(LongSupplier room) {
    this.room = room;
  }

  @Override
  public long capacityFor(long bytes) {
    long size = Math.max(bytes, 1);
    long step = Math.clamp(Long.highestOneBit(size) / CLASSES_PER_DOUBLING, ALIGNMENT, HUGE_PAGE);
    return roundUp(size, step) + 2 * SLACK_BYTES;
  }

  @Override
  public synchronized Block take(long bytes) {
    long capacity = capacityFor(bytes);
    Deque<Block> idle = idleByCapacity.get(capacity);
    if (idle != null && !idle.isEmpty()) {
      Block block = idle.removeLast();
      idleSince.remove(block);
      idleBytes -= capacity;
      return block;
    }
    while (!idleSince.isEmpty() && idleBytes > room.getAsLong()) {
      freeOldest();
    }
    return newBlock(capacity);
  }

  @Override
  public synchronized void give(Block block, long bytes) {
    idleByCapacity.computeIfAbsent(block.capacity(), _ -> new ArrayDeque<>()).addLast(block);
    idleSince.put(block, System.nanoTime());
    idleBytes += block.capacity();
  }

  @Override
  public synchronized long spareBytes() {
    return idleBytes;
  }

  @Override
  public synchronized void releaseSpare(Duration unusedFor) {
    long now = System.nanoTime();
    long nanos = NANOSECONDS.convert(unusedFor);
    while (!idleSince.isEmpty() && now - idleSince.firstEntry().getValue() >= nanos) {
      freeOldest();
    }
  }

  private void freeOldest() {
    Block block = idleSince.pollFirstEntry().getKey();
    idleByCapacity.getOrDefault(block.capacity(), new ArrayDeque<>()).remove(block);
    idleBytes -= block.capacity();
    block.memory().free();
  }

  private Block newBlock(long capacity) {
    if (capacity < MIN_STAGGERED) {
      NativeBlock memory = Allocator.allocate(capacity, ALIGNMENT);
      return new Block(memory, memory.address() + SLACK_BYTES, capacity);
    }
    stagger = (stagger + STAGGER_STEP) % ALIASING_BYTES;
    NativeBlock memory = Allocator.allocate(stagger + capacity, ALIASING_BYTES);
    return new Block(memory, memory.address() + stagger + SLACK_BYTES, capacity);
  }
}
