package dev.millrace.backend.cuda;

import static dev.millrace.engine.Programs.s32;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.backend.cpu.CpuBackend;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Invocation;
import dev.millrace.engine.Job;
import dev.millrace.engine.Steps;
import dev.millrace.engine.TestEngines;
import dev.millrace.tensor.TupleLiteral;
import java.nio.file.Path;
import java.time.Duration;
import java.util.OptionalLong;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

@Tag(StandIn.TAG)
class CudaJobsTest {
  @RegisterExtension static final OnGpus GPUS = new OnGpus();

  @Test
  void aJobShowsItsStateAndGoesOnAfterARestartAlsoOnAnotherPlatform(@TempDir Path store) {
    int replicas = (int) Math.min(2, GPUS.count());
    String id;
    try (Engine engine = TestEngines.on(new CudaBackend()).storeDirectory(store).build()) {
      Job job =
          Steps.loop(engine, "cuda", Steps.SHARED_TOTAL, Invocation.ENDLESS)
              .replicas(replicas)
              .submit();
      id = job.id();
      job.feed(s32(1));
      job.peek(OptionalLong.of(0), 1, Duration.ofSeconds(30));
      assertThat(job.state()).extracting(Steps::describe).containsOnly("1: " + replicas);
    }
    try (Engine engine = TestEngines.on(new CudaBackend()).storeDirectory(store).build()) {
      engine.jobs().get(id, "").feed(s32(10));
    }
    try (Engine engine = TestEngines.on(new CpuBackend()).storeDirectory(store).build()) {
      Job job = engine.jobs().get(id, "");
      assertThat(job.platform()).isEqualTo("cpu");
      job.feed(s32(100));
      job.closeInfeed();
      assertThat(job.join().literals()).containsOnly(TupleLiteral.of(s32(111L * replicas)));
    }
  }
}
