package dev.millrace.backend.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.device.Device;
import dev.millrace.device.DeviceBuffer;
import dev.millrace.device.Event;
import dev.millrace.device.Platform;
import dev.millrace.device.Stream;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.testing.TestPlatforms;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import jcuda.Pointer;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.JCudaDriver;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Tag(StandIn.TAG)
class CudaStreamTest {
  private static final int GPU_BYTES = 64 << 20;

  private final StandIn machine = new StandIn(3, 13000, GPU_BYTES);
  private final Platform platform = new CudaBackend().open(TestPlatforms.SETTINGS);
  private final Device device = platform.devices().getFirst();

  @AfterEach
  void nothingLeaks() {
    platform.close();
    machine.close();
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 2 << 20, (9 << 20) + 3})
  void copiesOfAnySizePassThroughPinnedMemory(int size) {
    byte[] sent = random(size);
    byte[] first = new byte[size];
    byte[] second = new byte[size];
    try (DeviceBuffer buffer = device.allocate(size + 5L);
        Stream stream = device.newStream()) {
      stream.copyToDevice(MemorySegment.ofArray(sent), buffer, 5);
      stream.copyToHost(buffer, 5, MemorySegment.ofArray(first));
      try (Event event = stream.record()) {
        stream.clear(buffer, 5, size);
        stream.copyToHost(buffer, 5, MemorySegment.ofArray(second));
        event.await();
        assertThat(event.isDone()).isTrue();
        assertThat(first).isEqualTo(sent);
      }
      stream.synchronize();
      assertThat(second).isEqualTo(new byte[size]);
    }
  }

  /** The stand-in's first two GPUs are peers, and the third is not. */
  @ParameterizedTest
  @ValueSource(ints = {0, 1, 2})
  void anEventOrdersACopyFromAnyGpu(int ordinal) {
    Device other = platform.devices().get(ordinal);
    try (DeviceBuffer source = other.allocate(999);
        DeviceBuffer target = device.allocate(999);
        Stream producer = other.newStream();
        Stream consumer = device.newStream()) {
      for (int round = 0; round < 20; round++) {
        byte[] sent = random(999 - round);
        byte[] received = new byte[sent.length];
        producer.copyToDevice(MemorySegment.ofArray(sent), source, 0);
        try (Event event = producer.record()) {
          consumer.waitFor(event);
        }
        consumer.copy(source, 0, target, 0, sent.length);
        consumer.copyToHost(target, 0, MemorySegment.ofArray(received));
        consumer.synchronize();
        assertThat(received).isEqualTo(sent);
      }
    }
    assertThat(machine.calls("cuCtxEnablePeerAccess")).isEqualTo(2);
  }

  @Test
  void virtualThreadsShareAStream() throws Exception {
    try (Stream stream = device.newStream();
        ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
      for (Future<?> done :
          IntStream.range(1, 17)
              .mapToObj(n -> threads.submit(() -> roundTrip(stream, n * 50_000)))
              .toList()) {
        done.get();
      }
    }
  }

  @Test
  void aFailureSkipsTheRestAndReachesThoseWhoWait() {
    try (DeviceBuffer buffer = device.allocate(8);
        Stream stream = device.newStream();
        Stream waiter = device.newStream()) {
      machine.fail("cuMemsetD8Async", 1, 0, 1);
      stream.clear(buffer, 0, 8);
      stream.clear(buffer, 0, 8);
      try (Event event = stream.record()) {
        waiter.waitFor(event);
        assertThatThrownBy(event::await).hasMessageContaining("CUDA_ERROR_INVALID_VALUE");
      }
      assertThatThrownBy(waiter::synchronize).hasMessageContaining("cuMemsetD8Async");
      assertThat(machine.calls("cuMemsetD8Async")).isOne();
      assertThat(stream.ok()).isFalse();
      assertThat(device.failure()).isEmpty();
    }
  }

  @Test
  void freedBlocksAreReusedAndGiveWayWhenMemoryIsShort() {
    for (int round = 0; round < 3; round++) {
      device.allocate(GPU_BYTES / 2).close();
    }
    assertThat(machine.calls("cuMemAlloc_v2")).isOne();
    try (DeviceBuffer large = device.allocate(GPU_BYTES / 4 * 3)) {
      assertThat(device.memory().usedBytes()).isEqualTo(large.paddedBytes());
      assertThatThrownBy(() -> device.allocate(GPU_BYTES / 2))
          .isInstanceOfSatisfying(
              MillraceException.class, e -> assertThat(e.fault()).isEqualTo(Fault.BUSY));
    }
    assertThat(device.memory().usedBytes()).isZero();
  }

  @Test
  void theStandInCatchesWhatAGpuWouldLetPass() {
    Context context = ((CudaDevice) device).context();
    CUdeviceptr block = new CUdeviceptr();
    context.run(
        () -> {
          Queue queue = new Queue(context, null);
          JCudaDriver.cuMemAlloc(block, 16);
          assertThat(machine.leaks()).contains("1 device block", "1 stream");
          JCudaDriver.cuMemsetD8Async(block, (byte) 0, 17, queue.stream());
          JCudaDriver.cuMemcpyHtoDAsync(
              block, Pointer.to(ByteBuffer.allocateDirect(16)), 16, queue.stream());
          JCudaDriver.cuMemFree(block);
          JCudaDriver.cuMemsetD8Async(block, (byte) 0, 16, queue.stream());
          queue.close();
          JCudaDriver.cuCtxSetCurrent(new CUcontext());
          JCudaDriver.cuMemAlloc(block, 16);
        });
    assertThat(machine.takeViolations())
        .contains("out of range", "pinned memory", "after it was freed", "no context is current");
  }

  private void roundTrip(Stream stream, int size) {
    byte[] sent = random(size);
    byte[] received = new byte[size];
    try (DeviceBuffer buffer = device.allocate(size)) {
      stream.copyToDevice(MemorySegment.ofArray(sent), buffer, 0);
      stream.copyToHost(buffer, 0, MemorySegment.ofArray(received));
      try (Event event = stream.record()) {
        event.await();
      }
    }
    assertThat(received).isEqualTo(sent);
  }

  private static byte[] random(int size) {
    byte[] bytes = new byte[size];
    new Random(size).nextBytes(bytes);
    return bytes;
  }
}
