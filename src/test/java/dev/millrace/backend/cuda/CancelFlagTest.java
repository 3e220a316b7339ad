package dev.millrace.backend.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.compiler.Compiler;
import dev.millrace.compiler.plan.Plan;
import dev.millrace.device.Arguments;
import dev.millrace.device.CancelFlag;
import dev.millrace.device.Device;
import dev.millrace.device.DeviceBuffer;
import dev.millrace.device.Platform;
import dev.millrace.device.Stream;
import dev.millrace.hlo.text.HloParser;
import dev.millrace.runtime.GeneratedCode;
import dev.millrace.runtime.Region;
import dev.millrace.testing.TestPlatforms;
import java.lang.foreign.MemorySegment;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Tag(StandIn.TAG)
class CancelFlagTest {
  private static final String DAYS_LONG =
      """
      inOrder { a = s64[] parameter(0)  b = s64[] parameter(1)  s = subtract(b, a) }
      ENTRY main {
        all = s64[100000000000000] iota(), iota_dimension=0
        ROOT r = reduce(all, s64[] constant(7)), dimensions={0}, to_apply=inOrder
      }
      """;

  /** The stand-in copies nothing while a kernel runs, so the flag is raised before the launch. */
  private record UnseenByTheHost(CancelFlag flag) implements CancelFlag {
    @Override
    public long address() {
      return flag.address();
    }

    @Override
    public void raise() {
      flag.raise();
    }

    @Override
    public boolean isRaised() {
      return false;
    }

    @Override
    public void close() {
      flag.close();
    }
  }

  @Test
  @Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
  void aLongKernelReadsTheFlagOnItsDevice() {
    CudaBackend backend = new CudaBackend();
    Plan plan = Compiler.compile(HloParser.parse(DAYS_LONG), backend.target(), true);
    long[] result = new long[1];
    try (StandIn _ = new StandIn(1);
        Platform platform = backend.open(TestPlatforms.SETTINGS);
        GeneratedCode program = backend.compile(List.of(new Region(plan.steps())))) {
      Device device = platform.devices().getFirst();
      try (DeviceBuffer buffer = device.allocate(Long.BYTES);
          CancelFlag flag = new UnseenByTheHost(device.newCancelFlag());
          Stream stream = device.newStream()) {
        flag.raise();
        List<DeviceBuffer> buffers = Collections.nCopies(plan.allocations().size(), buffer);
        stream.launch(program.load(device).getFirst(), new Arguments(buffers, buffer, flag));
        flag.raise();
        stream.copyToHost(buffer, 0, MemorySegment.ofArray(result));
        stream.synchronize();
      }
    }
    assertThat(result).containsExactly(7);
  }
}
