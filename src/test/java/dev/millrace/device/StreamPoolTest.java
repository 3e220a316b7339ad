package dev.millrace.device;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.device.host.HostPlatform;
import dev.millrace.status.DeviceStatus;
import dev.millrace.testing.TestPlatforms;
import java.lang.foreign.MemorySegment;
import org.junit.jupiter.api.Test;

class StreamPoolTest {
  private final Device device =
      new HostPlatform("cpu", TestPlatforms.SETTINGS).devices().getFirst();
  private final StreamPool pool = new StreamPool(device);

  @Test
  void theLastReturnedIsTheFirstBorrowed() {
    StreamPool.Lease first = pool.borrow();
    StreamPool.Lease second = pool.borrow();
    first.close();
    second.close();
    second.close();

    assertThat(pool.borrow().stream()).isSameAs(second.stream());
    assertThat(pool.counts()).isEqualTo(new DeviceStatus.Streams(2, 1, 0, 1, 1));
  }

  @Test
  void aBrokenStreamIsDroppedWhenItComesBack() {
    try (StreamPool.Lease lease = pool.borrow()) {
      breakDown(lease.stream());
    }
    assertThat(pool.counts()).isEqualTo(new DeviceStatus.Streams(1, 0, 1, 0, 0));
  }

  @Test
  void oneThatBrokeWhileIdleIsNotLentAgain() {
    StreamPool.Lease lease = pool.borrow();
    lease.close();
    breakDown(lease.stream());

    assertThat(pool.borrow().stream().ok()).isTrue();
    assertThat(pool.counts()).isEqualTo(new DeviceStatus.Streams(2, 0, 1, 1, 0));
  }

  private void breakDown(Stream stream) {
    try (DeviceBuffer small = device.allocate(1)) {
      stream.copyToDevice(MemorySegment.ofArray(new byte[2]), small, 0);
      assertThatThrownBy(stream::synchronize).hasMessageContaining("cpu:0");
    }
  }
}
