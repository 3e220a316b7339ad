package dev.millrace.backend.cuda;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.compiler.plan.KernelOrigin;
import dev.millrace.compiler.plan.Slot;
import dev.millrace.compiler.plan.Step;
import dev.millrace.device.Arguments;
import dev.millrace.device.Device;
import dev.millrace.device.DeviceBuffer;
import dev.millrace.device.Platform;
import dev.millrace.device.Stream;
import dev.millrace.runtime.GeneratedCode;
import dev.millrace.runtime.Region;
import dev.millrace.testing.TestPlatforms;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Arrays that need 64-bit indices are too large for a test, but the arithmetic is not. */
@Tag(StandIn.TAG)
class WideIndicesTest {
  private static final int POINTS = 1000;
  private static final long STRIDE = 9_000_001;
  private static final long START = -3_000_000_000L;

  @Test
  void indicesPast32BitsAndBelowZeroAreExact() {
    Index point = Index.axes(List.of((long) POINTS)).getFirst();
    Index wide = point.times(STRIDE).plus(START);
    BodyBuilder body = new BodyBuilder();
    NodeValue value =
        body.apply(
            Op.SELECT,
            body.add(new Node.InRange(wide, 1L << 32)),
            body.add(new Node.IndexValue(ValueType.I64, wide.remainder(7_000_000_003L))),
            body.add(new Node.IndexValue(ValueType.I64, wide.quotient(11))));
    Loop loop =
        Loop.map(
            List.of((long) POINTS), body.build(), List.of(new Store(0, Storage.I64, point, value)));

    MemorySegment got = run(loop);

    for (int n = 0; n < POINTS; n++) {
      long index = n * STRIDE + START;
      assertThat(got.getAtIndex(JAVA_LONG, n))
          .isEqualTo(index >= 0 && index < 1L << 32 ? index : Math.floorDiv(index, 11));
    }
  }

  private static MemorySegment run(Loop loop) {
    MemorySegment result = MemorySegment.ofArray(new long[POINTS]);
    Step launch =
        new Step.Launch(loop, List.of(new Slot(0, 0, result.byteSize())), KernelOrigin.NONE);
    CudaBackend backend = new CudaBackend();
    try (StandIn _ = new StandIn(1);
        Platform platform = backend.open(TestPlatforms.SETTINGS);
        GeneratedCode program = backend.compile(List.of(new Region(List.of(launch))))) {
      Device device = platform.devices().getFirst();
      try (DeviceBuffer buffer = device.allocate(result.byteSize());
          Stream stream = device.newStream()) {
        stream.launch(
            program.load(device).getFirst(),
            new Arguments(List.of(buffer), buffer, device.newCancelFlag()));
        stream.copyToHost(buffer, 0, result);
        stream.synchronize();
      }
    }
    return result;
  }
}
