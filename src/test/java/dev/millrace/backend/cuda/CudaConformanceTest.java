package dev.millrace.backend.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.millrace.backend.cuda.codegen.Generator;
import dev.millrace.compiler.Compiler;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Job;
import dev.millrace.engine.Result;
import dev.millrace.engine.Value;
import dev.millrace.status.OutfeedPage;
import dev.millrace.status.PlacementReport;
import dev.millrace.tensor.Literal;
import dev.millrace.testing.SharedCases;
import dev.millrace.testing.SharedCases.Case;
import java.time.Duration;
import java.util.List;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.extension.RegisterExtension;

/**
 * A sample of each file of shared cases, drawn by {@code -Dseed}; {@code -Dsample=all} runs all.
 */
@Tag(StandIn.TAG)
class CudaConformanceTest {
  private static final int CASES_PER_FILE = 10;
  private static final int EXPORTS_PER_FILE = Integer.getInteger("exports", 2);
  private static final Duration PATIENCE = Duration.ofMinutes(2);

  @RegisterExtension static final OnGpus GPUS = new OnGpus();

  @TestFactory
  Stream<DynamicTest> givesTheExpectedValues() {
    return DynamicTest.stream(
        SharedCases.sample(CASES_PER_FILE).stream(), Case::name, CudaConformanceTest::check);
  }

  @TestFactory
  Stream<DynamicTest> runsWhatFrameworksExport() {
    return DynamicTest.stream(
        SharedCases.sampleOfExports(EXPORTS_PER_FILE).stream(),
        Case::name,
        CudaConformanceTest::check);
  }

  @Test
  void theModelsStayOnTheDevice() {
    List<PlacementReport.Cluster> clusters =
        SharedCases.all()
            .filter(c -> c.name().startsWith("models/"))
            .map(c -> Compiler.compile(c.module(), Generator.TARGET, true))
            .flatMap(plan -> plan.placement().clusters().stream())
            .toList();
    assumeFalse(clusters.isEmpty(), "no shared cases");
    long all = clusters.stream().mapToLong(c -> c.instructions().size()).sum();
    long onDevice =
        clusters.stream().filter(c -> !c.onHost()).mapToLong(c -> c.instructions().size()).sum();
    System.out.println(onDevice + " of " + all + " instructions stay on the device");
    assertThat((double) onDevice / all).isGreaterThanOrEqualTo(0.98);
  }

  private static void check(Case c) {
    assumeTrue(c.replicas() <= GPUS.count(), "needs more GPUs");
    Executable executable = GPUS.engine().compile(c.program());
    Job job =
        GPUS.engine()
            .invoke(executable)
            .replicaArguments(
                c.arguments().stream().map(list -> list.stream().map(Value::of).toList()).toList())
            .timeout(PATIENCE)
            .submit();
    int steps = c.infeed().stream().mapToInt(List::size).max().orElse(0);
    for (int step = 0; step < steps; step++) {
      for (int replica = 0; replica < c.replicas(); replica++) {
        if (step < c.infeed().get(replica).size()) {
          Value value = Value.of(c.infeed().get(replica).get(step));
          job.feed(List.of(value), OptionalInt.of(replica), OptionalLong.empty(), PATIENCE);
        }
      }
    }
    Result result = job.join();
    List<OutfeedPage.Entry> outfeed = job.poll(OptionalLong.of(0), 10_000, Duration.ZERO).values();
    assertThat(outfeed).hasSize(c.outfeed().stream().mapToInt(List::size).sum());
    for (OutfeedPage.Entry entry : outfeed) {
      Literal expected = c.outfeed().get(entry.replica()).get((int) entry.step());
      c.tolerance().assertClose(entry.value(), expected);
    }
    for (int replica = 0; replica < c.replicas(); replica++) {
      c.assertResult(replica, result.literals().get(replica));
    }
    GPUS.engine().executables().delete(executable.id());
  }
}
