package dev.millrace.engine;

import static dev.millrace.engine.Programs.f32;
import static dev.millrace.engine.Programs.f32s;
import static dev.millrace.testing.ExportedPrograms.program;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.engine.model.ModelLease;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TupleLiteral;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SymbolicSizesTest extends EngineFixture {
  @OnEachPlatform
  void aRunTakesItsSizesFromItsArguments(String platform) {
    Executable pairs = engine.compile(program("pairs.jax"), CompileOptions.on(platform));
    assertThat(engine.run(pairs, ones(6), f32s(1, 2, 3))).isEqualTo(f32s(3, 4, 5));
    assertThat(engine.run(pairs, ones(8), f32s(1, 2, 3, 4))).isEqualTo(f32s(3, 4, 5, 6));
  }

  @Test
  void theExportChecksItsConstraintsInItsOwnWords() {
    Executable pairs = engine.compile(program("pairs.jax"));
    assertRefused(
        () -> engine.run(pairs, ones(7), ones(3)), Fault.INVALID_ARGUMENT, "had remainder 1");
    assertRefused(
        () -> engine.run(pairs, ones(6), ones(4)), Fault.INVALID_ARGUMENT, "Found inconsistency");
    assertRefused(
        () -> engine.run(pairs, ones(4), ones(2)), Fault.INVALID_ARGUMENT, "constraint n >= 3");
    assertRefused(
        () -> engine.run(pairs, f32(1), ones(2)), Fault.INVALID_ARGUMENT, "must be f32[2*n]");
    assertRefused(() -> engine.run(pairs), Fault.INVALID_ARGUMENT, "takes 2 arguments");
  }

  @Test
  void randomArgumentsTakeTheirSizesFromDimensions() {
    Invocation random = engine.invoke(engine.compile(program("pairs.jax"))).randomArguments();
    assertRefused(random::run, Fault.INVALID_ARGUMENT, "the size n", "dimensions");
    assertThat(random.dimensions(Map.of("n", 5L)).run().literal().shape()).hasToString("f32[5]");
    assertRefused(random.dimensions(Map.of("n", 1L << 60))::run, Fault.TOO_LARGE, "too large");
  }

  @Test
  void aSizeIsCompiledOnceAndHoldsUpNoOther() {
    Executable step = engine.compile(program("step.jax"));
    engine.run(step, f32(0), ones(2));
    Gate gate = new Gate();
    backend.beforeCompile = gate::pass;
    List<CompletableFuture<Literal>> waiting =
        Stream.generate(() -> inBackground(() -> engine.run(step, f32(0), ones(3))))
            .limit(4)
            .toList();
    gate.awaitReached();
    assertThat(engine.run(step, f32(1), ones(2))).isEqualTo(TupleLiteral.of(f32(3), f32s(2, 2)));
    gate.open();
    assertThat(waiting.stream().map(CompletableFuture::join))
        .containsOnly(TupleLiteral.of(f32(3), f32s(2, 2, 2)));
    assertThat(backend.compilations).hasValue(2);
  }

  @Test
  void sizesAreBoundedEvictNoExecutableAndGoWithTheirProgram() {
    restartWith(Limit.SPECIALIZATIONS, 2);
    Executable step = engine.compile(program("step.jax"));
    for (int size : new int[] {1, 2, 3, 4, 1}) {
      assertThat(engine.run(step, f32(0), ones(size)).leaves().getFirst()).isEqualTo(f32(size));
    }
    assertThat(backend.openPrograms).hasValue(2);
    assertThat(engine.executables().list()).containsExactly(step);
    engine.executables().delete(step.id());
    assertThat(backend.openPrograms).hasValue(0);
    assertThat(engine.run(step, f32(0), ones(2)).leaves().getFirst()).isEqualTo(f32(2));
    assertThat(backend.openPrograms).hasValue(0);
  }

  @Test
  void aFeedLoopTakesItsSizesFromItsInfeedOrFromDimensions() {
    Executable loop =
        engine.compile(
            program("step.jax"), CompileOptions.DEFAULTS.withFeedLoop(new FeedLoop(1, 2)));
    assertThat(loop.signature().infeeds()).hasToString("[f32[b]]");
    Job job = engine.invoke(loop).arguments(f32(1)).infeed(ones(3), 2).submit();
    assertThat(drain(job)).containsExactly(List.of(f32s(2, 2, 2), f32s(2, 2, 2)));
    assertThat(job.join().literal()).isEqualTo(TupleLiteral.of(f32(7)));
    Job fed = engine.invoke(loop).arguments(f32(1)).dimensions(Map.of("b", 5L)).submit();
    assertThat(fed.executable().orElseThrow().signature().infeeds()).hasToString("[f32[5]]");
  }

  @Test
  void allSizesOfAModelShareItsWeightsAndEachIsCompiledOnce() {
    Map<Integer, Value> weights =
        Map.of(0, Value.of(f32s(0, 0, 10)), 1, Value.of(rows(3, 1, 0, 1, 0, 1, 1)));
    Executable classifier = engine.compile(program("classifier.jax"));
    engine.models().publication("m", classifier).weights(weights).batching(false).publish();
    int compilations = backend.compilations.get();
    long bytes = device("cpu:0").memory().usedBytes();
    try (ModelLease model = engine.models().lease("m")) {
      assertThat(model.run(rows(2, 5, 6)).leaves().getLast()).isEqualTo(rows(3, 5, 6, 21));
      for (int i = 0; i < 2; i++) {
        assertThat(model.run(rows(2, 1, 2, 3, 4, 5, 6)).leaves().getFirst())
            .isEqualTo(f32s(3, 4, 17));
      }
    }
    assertThat(backend.compilations).hasValue(compilations + 2);
    assertThat(device("cpu:0").memory().usedBytes()).isEqualTo(bytes);
  }

  @Test
  void theStoreKeepsABinaryProgram(@TempDir Path folder) {
    restart(settings -> settings.storeDirectory(folder));
    String id = engine.compile(program("pairs.jax")).id();
    restart(settings -> settings.storeDirectory(folder));
    assertThat(engine.run(engine.executables().get(id), ones(6), ones(3))).isEqualTo(f32s(3, 3, 3));
  }

  @Test
  void stableHloWithUnknownSizesIsSpecializedToo() {
    Executable twice =
        engine.compile(
            """
            func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
              %y = stablehlo.concatenate %x, %x, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
              return %y : tensor<?xf32>
            }""");
    assertThat(twice.signature()).hasToString("(arg0: f32[?]) -> f32[?]");
    assertThat(engine.run(twice, f32s(1, 2))).isEqualTo(f32s(1, 2, 1, 2));
    assertThat(twice.specialize(Map.of("?", 3L)).signature().result()).hasToString("f32[6]");
  }

  @Test
  void whatCannotRunIsRefusedBeforeTheFirstCall() {
    String unknown =
        """
        func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
          %y = stablehlo.custom_call @mystery(%x) : (tensor<?xf32>) -> tensor<?xf32>
          return %y : tensor<?xf32>
        }""";
    assertRefused(() -> engine.compile(unknown), Fault.UNSUPPORTED, "mystery");
  }

  private static ArrayLiteral rows(int width, double... values) {
    return ArrayLiteral.ofDoubles(
        ArrayShape.of(ElementType.F32, values.length / width, width), values);
  }

  private static ArrayLiteral ones(int count) {
    return f32s(IntStream.range(0, count).mapToDouble(_ -> 1).toArray());
  }
}
