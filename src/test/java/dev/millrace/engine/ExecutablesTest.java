package dev.millrace.engine;

import static dev.millrace.engine.Programs.adding;
import static dev.millrace.engine.Programs.f32s;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.frontend.Program;
import dev.millrace.tensor.Fault;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ExecutablesTest extends EngineFixture {
  @Test
  void theIdIsAHashOfTheTextAndTheOptions() {
    CompileOptions cpu = CompileOptions.on("cpu");
    Compilation first = engine.executables().compile(adding(1), CompileOptions.DEFAULTS);
    Compilation second = engine.executables().compile(adding(1), cpu);

    assertThat(first.cached()).isFalse();
    assertThat(second.cached()).isTrue();
    assertThat(engine.executables().get(first.executable().id())).isSameAs(second.executable());
    assertThat(
            List.of(
                first.executable().id(),
                engine.compile(adding(2)).id(),
                engine.compile(adding(1), cpu.withHloPasses(false)).id(),
                engine.compile(adding(1), cpu.withPlatform("reference")).id()))
        .doesNotHaveDuplicates();
  }

  @Test
  void manyRequestsAtOnceCompileOnce() {
    Gate gate = new Gate();
    backend.beforeCompile = gate::pass;
    List<CompletableFuture<Compilation>> requests =
        Stream.generate(
                () ->
                    inBackground(
                        () -> engine.executables().compile(adding(1), CompileOptions.DEFAULTS)))
            .limit(16)
            .toList();
    gate.awaitReached();
    gate.open();

    assertThat(requests).map(CompletableFuture::join).filteredOn(it -> !it.cached()).hasSize(1);
    assertThat(backend.compilations).hasValue(1);
  }

  @Test
  void aCompilationStopsOnceItsLastCallerHasLeft() throws InterruptedException {
    CountDownLatch started = new CountDownLatch(1);
    CountDownLatch stopped = new CountDownLatch(1);
    backend.beforeCompile =
        () -> {
          started.countDown();
          try {
            Thread.sleep(Duration.ofMinutes(1));
          } catch (InterruptedException _) {
            stopped.countDown();
          }
        };
    AtomicBoolean firstHasLeft = new AtomicBoolean();
    AtomicBoolean secondHasLeft = new AtomicBoolean();
    Semaphore askedOfSecond = new Semaphore(0);
    var first = inBackground(() -> compileUnless(firstHasLeft::get));
    started.await();
    var second =
        inBackground(
            () ->
                compileUnless(
                    () -> {
                      askedOfSecond.release();
                      return secondHasLeft.get();
                    }));
    askedOfSecond.acquire();
    firstHasLeft.set(true);
    askedOfSecond.acquire(3);
    assertThat(stopped.getCount()).isOne();

    secondHasLeft.set(true);
    stopped.await();
    assertRefused(() -> Compilations.join(first), Fault.CANCELLED, "nobody waits");
    assertRefused(() -> Compilations.join(second), Fault.CANCELLED, "nobody waits");
    backend.beforeCompile = () -> {};
    assertThat(compileUnless(() -> false).cached()).isFalse();
  }

  private Compilation compileUnless(BooleanSupplier abandoned) {
    return engine
        .executables()
        .compile(Program.of(adding(1)), CompileOptions.DEFAULTS, "", abandoned);
  }

  @Test
  void aFailureIsNotCached() {
    backend.beforeCompile =
        () -> {
          throw ObservedBackend.fault();
        };
    assertRefused(() -> engine.compile(adding(1)), Fault.DEVICE_FAILED, "injected");
    assertThat(engine.executables().list()).isEmpty();

    backend.beforeCompile = () -> {};
    assertThat(engine.run(engine.compile(adding(1)), f32s(0, 0, 0))).isEqualTo(f32s(1, 1, 1.5));
    assertThat(engine.counters().cache().failedCompilations()).isEqualTo(1);
  }

  @Test
  void theLeastRecentlyUsedIsEvictedUnlessAModelServesIt() {
    restartWith(Limit.CACHE_ENTRIES, 2);
    Executable named = engine.compile(adding(0));
    engine.models().publication("model-1.0", named).publish();
    Executable used = engine.compile(adding(1));
    Executable unused = engine.compile(adding(2));
    engine.compile(adding(1));

    Executable newest = engine.compile(adding(3));

    assertThat(engine.executables().list()).containsExactlyInAnyOrder(named, used, newest);
    assertThat(engine.executables().get(named.id())).isSameAs(named);
    assertRefused(() -> engine.executables().get(unused.id()), Fault.NOT_FOUND, "compile it again");
    assertThat(backend.openPrograms).hasValue(3);
  }

  @Test
  void oneThatIsEvictedUnderAKernelIsFreedAfterIt() {
    restartWith(Limit.CACHE_ENTRIES, 1);
    Executable executable = engine.compile(adding(1));
    Gate gate = new Gate();
    backend.beforeKernel = _ -> gate.pass();
    var running = inBackground(() -> engine.run(executable, f32s(0, 0, 0)));
    gate.awaitReached();

    engine.compile(adding(2));
    assertThat(backend.openPrograms).hasValue(2);
    gate.open();

    assertThat(running.join()).isEqualTo(f32s(1, 1, 1.5));
    assertThat(backend.openPrograms).hasValue(1);
    assertThat(engine.run(executable, f32s(1, 1, 1))).isEqualTo(f32s(2, 2, 2.5));
    assertThat(backend.openPrograms).hasValue(1);
  }

  @Test
  void aModelOutlivesTheDeletionOfItsExecutable() {
    Executable executable = engine.compile(adding(1));
    engine.models().publication("model", executable).publish();

    engine.executables().delete(executable.id());

    assertThat(engine.executables().list()).isEmpty();
    try (var model = engine.models().lease("model")) {
      assertThat(model.run(f32s(0, 0, 0))).isEqualTo(f32s(1, 1, 1.5));
    }
  }

  @Test
  void elidedConstantsAreRefusedUnlessASeedIsGiven() {
    String hlo = Programs.module("f32", "ROOT c = f32[64] constant({...})");
    assertRefused(() -> engine.compile(hlo), Fault.UNSUPPORTED, "{...}");
    CompileOptions seeded = CompileOptions.DEFAULTS.withRandomElidedConstants(1);
    assertThat(engine.run(engine.compile(hlo, seeded)))
        .isEqualTo(engine.run(engine.compile(hlo, seeded.withPlatform("reference"))));
  }
}
