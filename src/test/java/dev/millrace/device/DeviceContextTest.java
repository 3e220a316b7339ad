package dev.millrace.device;

import static dev.millrace.engine.Programs.f32s;
import static dev.millrace.engine.Programs.s32;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.device.TransferSettings.Mode;
import dev.millrace.device.host.HostPlatform;
import dev.millrace.status.DeviceStatus;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.testing.TestPlatforms;
import io.github.resilience4j.bulkhead.Bulkhead;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DeviceContextTest {
  private static final Literal VALUE =
      TupleLiteral.of(f32s(1, 2, 3), TupleLiteral.of(f32s(), s32(4)));

  @ParameterizedTest
  @CsvSource({"true,DIRECT,3,3", "false,DIRECT,1,3", "true,LITERAL,3,1"})
  void streamsAreBorrowedOnFirstUseAndCopiesCounted(
      boolean separate, Mode mode, int streams, int copies) {
    Device host = new HostPlatform("cpu", TestPlatforms.SETTINGS, true).devices().getFirst();
    SharedDevice device =
        new SharedDevice(
            "cpu", host, Bulkhead.ofDefaults("cpu:0"), new TransferSettings(separate, mode));

    try (DeviceContext context = device.newContext()) {
      assertThat(device.status().streams().borrowed()).isZero();
      try (DeviceValue value = context.upload(VALUE)) {
        assertThat(device.status().streams().borrowed()).isEqualTo(1);
        assertThat(device.status().memory().usedBytes())
            .isEqualTo(value.paddedBytes())
            .isGreaterThan(16);
        assertThat(context.download(value)).isEqualTo(VALUE);
      }
      assertThat(context.compute().ok()).isTrue();
      assertThat(device.status().streams().borrowed()).isEqualTo(streams);
    }

    DeviceStatus status = device.status();
    assertThat(status.transfers())
        .isEqualTo(new DeviceStatus.Transfers(25, 0, 0, copies, copies, 16, 16));
    assertThat(status.streams().idle()).isEqualTo(streams);
    assertThat(status.memory().usedBytes()).isZero();
  }
}
