package dev.millrace.device;

import dev.millrace.status.DeviceStatus;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import io.github.resilience4j.bulkhead.Bulkhead;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;

/** A device with what all its users share: a stream pool, a bulkhead, and counts of copies. */
public final class SharedDevice implements AutoCloseable {
  private static final long PERMIT_POLL_NANOS = 200_000;
  private static final long TINY_TRANSFER_BYTES = 64 << 10;
  private static final long SMALL_ARGUMENT_BYTES = 4 << 20;

  private final String platform;
  private final Device device;
  private final Bulkhead bulkhead;
  private final TransferSettings settings;
  private final StreamPool streams;
  private final LongAdder rejected = new LongAdder();
  private final LongAdder toDevice = new LongAdder();
  private final LongAdder toHost = new LongAdder();
  private final LongAdder bytesToDevice = new LongAdder();
  private final LongAdder bytesToHost = new LongAdder();
  private final AtomicLong constantBytes = new AtomicLong();

  public SharedDevice(
      String platform, Device device, Bulkhead bulkhead, TransferSettings settings) {
    this.platform = platform;
    this.device = device;
    this.bulkhead = bulkhead;
    this.settings = settings;
    streams = new StreamPool(device);
  }

  public String id() {
    return device.id();
  }

  public String platform() {
    return platform;
  }

  public Device device() {
    return device;
  }

  public MemoryBudget memory() {
    return device.memory();
  }

  public TransferSettings settings() {
    return settings;
  }

  public Optional<MillraceException> failure() {
    return device.failure();
  }

  public void checkInService() {
    Optional<MillraceException> failure = failure();
    if (failure.isPresent()) {
      throw new MillraceException(
          Fault.UNAVAILABLE, id() + " is out of service: " + failure.get().getMessage());
    }
  }

  public DeviceContext newContext() {
    return newContext(Timeline.NONE);
  }

  public DeviceContext newContext(Timeline timeline) {
    return new DeviceContext(this, streams, timeline);
  }

  /** A value with undefined contents. */
  public DeviceValue allocate(Shape shape) {
    return Holdings.allOrNone(
        held ->
            new DeviceValue(
                shape,
                shape.leaves().stream().map(leaf -> held.add(allocateArray(leaf))).toList()));
  }

  /** A permit for a transfer that a client asked for, and can ask for again if this refuses. */
  public Permit admitTransfer() {
    if (!bulkhead.tryAcquirePermission()) {
      rejected.increment();
      throw new MillraceException(
          Fault.BUSY,
          "%s has %d transfers under way already (resilience4j.bulkhead max-concurrent-calls)"
              .formatted(id(), bulkhead.getBulkheadConfig().getMaxConcurrentCalls()));
    }
    return bulkhead::onComplete;
  }

  /**
   * A permit for a transfer whose value would be lost if it were refused. The wait is short,
   * because nobody waits for anything but a copy while holding one.
   */
  public Permit awaitTransfer() {
    if (bulkhead.getBulkheadConfig().getMaxConcurrentCalls() == 0) {
      return admitTransfer();
    }
    while (!bulkhead.tryAcquirePermission()) {
      if (Thread.currentThread().isInterrupted()) {
        throw new MillraceException(Fault.CANCELLED, "the thread was interrupted");
      }
      LockSupport.parkNanos(PERMIT_POLL_NANOS);
    }
    return bulkhead::onComplete;
  }

  /**
   * The same for a transfer of a known size. A tiny one takes no permit: it is over sooner than a
   * permit changes hands, so many callers would only queue up behind each other's wake-ups.
   */
  public Permit awaitTransfer(long bytes) {
    boolean open = bulkhead.getBulkheadConfig().getMaxConcurrentCalls() > 0;
    return open && bytes <= TINY_TRANSFER_BYTES ? () -> {} : awaitTransfer();
  }

  /**
   * A permit to place a run's arguments here. Small ones wait for it: when they find the bulkhead
   * full, it is the processor that is busy and not the way to the device.
   */
  public Permit admitArguments(List<Input> arguments) {
    long bytes = arguments.stream().mapToLong(input -> input.bytesToCopyTo(this)).sum();
    if (bytes == 0) {
      return () -> {};
    }
    return bytes <= SMALL_ARGUMENT_BYTES ? awaitTransfer(bytes) : admitTransfer();
  }

  /** Queues a copy on one of this device's streams, and counts it. */
  public void copyToDevice(Stream stream, MemorySegment from, DeviceBuffer to, long offset) {
    toDevice.increment();
    bytesToDevice.add(from.byteSize());
    stream.copyToDevice(from, to, offset);
  }

  /** Queues a copy on one of this device's streams, and counts it. */
  public void copyToHost(Stream stream, DeviceBuffer from, long offset, MemorySegment to) {
    toHost.increment();
    bytesToHost.add(to.byteSize());
    stream.copyToHost(from, offset, to);
  }

  /** Reports so many of the bytes in use as constants, until the permit is closed. */
  public Permit countAsConstants(long bytes) {
    constantBytes.addAndGet(bytes);
    return () -> constantBytes.addAndGet(-bytes);
  }

  public DeviceStatus status() {
    Bulkhead.Metrics permits = bulkhead.getMetrics();
    int limit = permits.getMaxAllowedConcurrentCalls();
    long constants = constantBytes.get();
    return new DeviceStatus(
        id(),
        platform,
        new DeviceStatus.Memory(
            Math.max(0, memory().usedBytes() - constants), constants, memory().limitBytes()),
        streams.counts(),
        new DeviceStatus.Transfers(
            limit,
            limit - permits.getAvailableConcurrentCalls(),
            rejected.sum(),
            toDevice.sum(),
            toHost.sum(),
            bytesToDevice.sum(),
            bytesToHost.sum()),
        failure().map(MillraceException::getMessage));
  }

  @Override
  public void close() {
    streams.close();
  }

  @Override
  public String toString() {
    return id();
  }

  private DeviceArray allocateArray(ArrayShape shape) {
    return new DeviceArray(this, shape.withoutLayout(), device.allocate(shape.byteSize()));
  }
}
