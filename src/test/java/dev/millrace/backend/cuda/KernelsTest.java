package dev.millrace.backend.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.differential.Differential;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.Literal;
import dev.millrace.testing.Tolerance;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.extension.RegisterExtension;

@Tag(StandIn.TAG)
class KernelsTest {
  @RegisterExtension static final OnGpus GPUS = new OnGpus();

  @TestFactory
  Stream<DynamicTest> agreesWithTheReference() {
    Pattern wanted = Pattern.compile(System.getProperty("cases", ""));
    return DynamicTest.stream(
        Samples.all().stream().filter(sample -> wanted.matcher(sample.name()).find()),
        Samples.Sample::name,
        sample -> check(sample, 1));
  }

  @Test
  void randomModulesAgreeWithTheReference() {
    Differential.seeds(25).forEach(Differential.of(GPUS.engine(), "cuda", true)::check);
  }

  @Test
  void eachRowOfABatchEqualsARunByItself() {
    Differential.seeds(3).forEach(Differential.of(GPUS.engine(), "cuda", true)::checkBatch);
  }

  /** Captures, loads, unloads and allocations of different requests fall into each other. */
  @Test
  void manyThreadsCompileRunAndForget() throws Exception {
    List<Samples.Sample> samples =
        Samples.all().stream()
            .filter(
                sample ->
                    sample.name().matches("product of f32|softmax of 5x300|scatter of 9 by add"))
            .toList();
    try (ExecutorService threads = Executors.newFixedThreadPool(8)) {
      List<Future<?>> requests = new ArrayList<>();
      for (int n = 0; n < Integer.getInteger("requests", 12); n++) {
        Samples.Sample sample = samples.get(n % samples.size());
        String hlo = sample.hlo() + "// " + n;
        requests.add(threads.submit(() -> check(new Samples.Sample("", hlo, sample.error()), 4)));
      }
      for (Future<?> request : requests) {
        request.get();
      }
    }
  }

  @Test
  void theSamplesReachEveryKindOfKernel() {
    Engine engine = GPUS.engine();
    String code =
        Samples.all().stream()
            .map(sample -> engine.compile(sample.hlo(), CompileOptions.on("reference")))
            .map(executable -> engine.executables().code(executable, "cuda"))
            .collect(Collectors.joining());
    List<String> kinds =
        List.of(
            "map",
            "transpose",
            "rows",
            "columns",
            "row_group",
            "block",
            "scatter",
            "sort",
            "merge",
            "matrices");
    assertThat(kinds).allMatch(kind -> code.contains(") " + kind + "_"));
    assertThat(
            List.of(
                "packAt<float, 4>(p",
                "addAtomically(at",
                "foldAtomically(at",
                "const auto address",
                "bool more",
                "apart::sinf",
                "switch (branch)",
                "cuBLAS c128"))
        .allMatch(code::contains);
  }

  private static void check(Samples.Sample sample, int times) {
    List<ArrayLiteral> got = run(sample, "cuda", times).leaves();
    List<ArrayLiteral> want = run(sample, "reference", 1).leaves();
    for (int leaf = 0; leaf < want.size(); leaf++) {
      new Tolerance(sample.error() * largest(want.get(leaf)), 0)
          .assertClose(got.get(leaf), want.get(leaf));
    }
  }

  private static Literal run(Samples.Sample sample, String platform, int times) {
    Engine engine = GPUS.engine();
    Executable executable = engine.compile(sample.hlo(), CompileOptions.on(platform));
    Literal result =
        engine.invoke(executable).randomArguments().seed(7).repeat(times).run().literal();
    engine.executables().delete(executable.id());
    return result;
  }

  private static double largest(ArrayLiteral array) {
    return array.type().componentType().isFloat()
        ? LongStream.range(0, array.positions())
            .mapToDouble(i -> Math.abs(array.getDouble(i)))
            .max()
            .orElse(0)
        : 0;
  }
}
