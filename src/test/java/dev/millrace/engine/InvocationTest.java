package dev.millrace.engine;

import static dev.millrace.engine.Programs.adding;
import static dev.millrace.engine.Programs.f32;
import static dev.millrace.engine.Programs.f32s;
import static dev.millrace.engine.Programs.module;
import static dev.millrace.engine.Programs.s32;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import dev.millrace.status.DeviceStatus;
import dev.millrace.status.Profile;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TokenLiteral;
import dev.millrace.tensor.TupleLiteral;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class InvocationTest extends EngineFixture {
  private static final String UPDATES_ITS_PARAMETER =
      module(
          "f32",
          """
          x = f32[3] parameter(0)
          head = f32[1] slice(x), slice={[0:1]}
          twice = f32[1] add(head, head)
          zero = s32[] constant(0)
          ROOT y = f32[3] dynamic-update-slice(x, twice, zero)
          """);

  @OnEachPlatform
  void runsAModule(String platform) {
    Executable executable = engine.compile(adding(1), CompileOptions.on(platform));
    assertThat(engine.run(executable, f32s(1, 2, 3))).isEqualTo(f32s(2, 3, 4.5));
  }

  @OnEachPlatform
  void tuplesMixHostValuesBuffersAndTokens(String platform) {
    String shape = "(f32[2], (s32[], token[]), f32[0])";
    Literal inner = TupleLiteral.of(s32(7), TokenLiteral.INSTANCE);
    Buffer stored = engine.buffers().upload(Value.of(inner), "cpu:3", "");
    Value mixed = new Value.Tuple(List.of(Value.of(f32s(1, 2)), stored, Value.of(f32s())));

    Result result =
        invoke(platform, module("f32", "ROOT p = " + shape + " parameter(0)"))
            .arguments(List.of(mixed))
            .keepOnDevice(true)
            .run();

    assertThat(result.literal()).isEqualTo(TupleLiteral.of(f32s(1, 2), inner, f32s()));
    assertThat(engine.buffers().list("")).hasSize(4);
  }

  @OnEachPlatform
  void anUpdateInPlaceChangesNeitherTheStoredBufferNorTheNextRepeat(String platform) {
    Buffer stored = engine.buffers().upload(Value.of(f32s(1, 2, 3)), platform, "");
    Result result =
        invoke(platform, UPDATES_ITS_PARAMETER).arguments(List.of(stored)).repeat(5).run();
    assertThat(result.literal()).isEqualTo(f32s(2, 2, 3));
    assertThat(result.executeMillis()).hasSize(5);
    assertThat(stored.literal()).isEqualTo(f32s(1, 2, 3));
  }

  @Test
  void repeatReallyExecutes() {
    AtomicInteger launches = new AtomicInteger();
    backend.beforeKernel = _ -> launches.incrementAndGet();
    invoke("cpu", adding(1)).randomArguments().repeat(7).run();
    assertThat(launches).hasValue(7);
  }

  @Test
  void storedArgumentsAndResultsAreNeverCopied() {
    Buffer stored = engine.buffers().upload(Value.of(f32s(1, 2, 3)), "cpu:2", "");
    Invocation call = invoke("cpu", adding(1)).arguments(List.of(stored)).keepOnDevice(true);
    call.run();
    DeviceStatus.Transfers before = device("cpu:2").transfers();

    Buffer result = (Buffer) call.run().values().getFirst();

    assertThat(result.device()).isEqualTo("cpu:2");
    assertThat(device("cpu:2").transfers()).isEqualTo(before);
    assertThat(result.literal()).isEqualTo(f32s(2, 3, 4.5));
    assertThat(device("cpu:2").transfers().toHost()).isEqualTo(before.toHost() + 1);
  }

  @Test
  void aBufferDeletedUnderAKernelLivesUntilItHasFinished() {
    Buffer stored = engine.buffers().upload(f32s(1, 2, 3));
    Gate gate = new Gate();
    backend.beforeKernel = _ -> gate.pass();
    Invocation call = invoke("cpu", adding(1)).arguments(List.of(stored));
    CompletableFuture<Result> running = inBackground(call::run);
    gate.awaitReached();

    stored.close();
    stored.close();
    gate.open();

    assertThat(running.join().literal()).isEqualTo(f32s(2, 3, 4.5));
    assertRefused(call::run, Fault.NOT_FOUND, stored.id());
  }

  @OnEachPlatform
  void aTimeoutStopsAnEndlessLoop(String platform) {
    Invocation call =
        invoke(platform, Programs.ENDLESS).arguments(f32(0)).timeout(Duration.ofMillis(50));
    assertRefused(call::run, Fault.TIMEOUT, "50 ms");
    assertRefused(call.profile(true)::run, Fault.TIMEOUT, "50 ms");
  }

  @Test
  void aFailedExecutionDoesNotPoisonTheNext() {
    Invocation call = invoke("cpu", adding(1)).arguments(f32s(1, 2, 3));
    backend.beforeKernel =
        _ -> {
          throw ObservedBackend.fault();
        };
    assertRefused(call::run, Fault.DEVICE_FAILED, "injected");
    backend.beforeKernel = _ -> {};

    assertThat(call.run().literal()).isEqualTo(f32s(2, 3, 4.5));
    assertThat(device("cpu:0").streams().dropped()).isEqualTo(1);
  }

  @Test
  void wrongArgumentsAreNamed() {
    Invocation call = invoke("cpu", adding(1));
    assertRefused(call::run, Fault.INVALID_ARGUMENT, "takes 1", "(x: f32[3]) -> f32[3]");
    assertRefused(
        call.arguments(s32(1))::run, Fault.INVALID_ARGUMENT, "argument 0 (x)", "f32[3]", "s32[]");
    assertRefused(
        call.replicaArguments(oneEach(f32s(1, 2, 3), f32s(1)))::run,
        Fault.INVALID_ARGUMENT,
        "replica 1");
    assertRefused(call.replicas(3)::run, Fault.INVALID_ARGUMENT, "3 replicas", "2 lists");
    assertRefused(
        call.randomArguments().replicas(9)::run, Fault.INVALID_ARGUMENT, "9 replicas", "has 8");
    call.replicas(2);
    assertRefused(
        call.devices(List.of("cpu:1", "cpu:1"))::run, Fault.INVALID_ARGUMENT, "different");
    assertRefused(call.devices(List.of("cpu:1", "cpu:8"))::run, Fault.UNAVAILABLE, "cpu:8");
    assertRefused(
        call.devices(List.of("cpu:1", "reference:0"))::run, Fault.INVALID_ARGUMENT, "reference:0");
  }

  @OnEachPlatform
  void aSeedRepeatsAndReplicasDiffer(String platform) {
    String hlo =
        module(
            "f32",
            """
            x = f32[4] parameter(0)
            low = f32[] constant(0)
            high = f32[] constant(1)
            drawn = f32[4] rng(low, high), distribution=rng_uniform
            ROOT both = (f32[4], f32[4]) tuple(x, drawn)
            """);
    Invocation call = invoke(platform, hlo).randomArguments().replicas(2).seed(5);
    List<Literal> first = call.run().literals();

    assertThat(call.repeat(3).run().literals()).isEqualTo(first);
    assertThat(first.get(0).leaves()).doesNotContainAnyElementsOf(first.get(1).leaves());
    assertThat(call.seed(6).run().literal().leaves())
        .doesNotContainAnyElementsOf(first.get(0).leaves());
  }

  @Test
  void compareRunsTheSameArgumentsOnTheReference() {
    Result result = invoke("cpu", adding(1)).randomArguments().replicas(2).compare(true).run();
    assertThat(result.differences())
        .containsExactly(List.of(new Difference(0, 0, 0)), List.of(new Difference(0, 0, 0)));
    assertThat(device("reference:1").transfers().toHost()).isPositive();
  }

  @Test
  void differencesTellNotANumberFromNumbers() {
    double nan = Double.NaN;
    assertThat(Difference.between(f32s(nan, 1, 5, -0.0), f32s(nan, 2, 8, 0)))
        .isEqualTo(new Difference(3, 0.5, 2));
    assertThat(Difference.between(f32s(1, nan), f32s(1, 1)).maxAbsolute()).isInfinite();
    assertThat(Difference.between(f32s(1), f32s(Double.POSITIVE_INFINITY)).maxRelative())
        .isInfinite();
  }

  @OnEachPlatform
  void dynamicDimensionsTakeAnySizeUpToTheirBound(String platform) {
    Invocation call =
        invoke(platform, module("f32", "x = f32[<=4] parameter(0)\nROOT y = f32[<=4] add(x, x)"));
    assertThat(call.arguments(f32s(1, 2)).keepOnDevice(true).run().literal()).isEqualTo(f32s(2, 4));
    assertRefused(call.arguments(f32s(1, 2, 3, 4, 5))::run, Fault.INVALID_ARGUMENT, "f32[<=4]");
  }

  @Test
  void aProfileHasEachKernelWithItsLinesAndEachStream() {
    String hlo =
        module(
            "f32",
            """
            x = f32[128,128] parameter(0)
            ROOT y = f32[128,128] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
            """);
    Invocation call = invoke("cpu", hlo).randomArguments().repeat(2);
    Literal plain = call.run().literal();

    Result result = call.profile(true).run();

    Profile profile = result.profile().orElseThrow();
    assertThat(result.literal()).isEqualTo(plain);
    assertThat(profile.kernels())
        .singleElement()
        .satisfies(
            kernel -> {
              assertThat(kernel.launches()).isEqualTo(1);
              assertThat(kernel.flops()).isEqualTo(2.0 * 128 * 128 * 128);
              assertThat(kernel.bytes()).isEqualTo(2.0 * 128 * 128 * 4);
              assertThat(kernel.lines()).contains(9);
            });
    assertThat(profile.timeline())
        .extracting(Profile.Span::stream)
        .containsExactly("host-to-device", "compute", "compute", "device-to-host");
  }

  @Test
  void aWarmRunTakesNoHeapThatGrowsWithItsArrays() {
    String hlo =
        module("f32", "x = f32[1000000] parameter(0)\nROOT y = f32[1000000] multiply(x, x)");
    Value stored =
        invoke("cpu", hlo).randomArguments().keepOnDevice(true).run().values().getFirst();
    Invocation call = invoke("cpu", hlo).arguments(List.of(stored)).keepOnDevice(true).repeat(10);
    call.run();
    ThreadMXBean threads = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);

    long before = threads.getCurrentThreadAllocatedBytes();
    call.run();

    assertThat(threads.getCurrentThreadAllocatedBytes() - before).isLessThan(100_000);
  }

  @Test
  void aPlatformThatIsNamedNeverFallsBack() {
    assertThat(engine.defaultPlatform()).isEqualTo("cpu");
    for (int i = 0; i < 8; i++) {
      backend.lostDevices.put("cpu:" + i, ObservedBackend.fault());
    }
    assertThat(engine.compile(adding(1)).platform()).isEqualTo("reference");
    assertThat(engine.unavailablePlatforms()).containsEntry("cpu", "injected fault");
    assertRefused(() -> invoke("cpu", adding(1)), Fault.UNAVAILABLE, "injected");
    assertRefused(() -> invoke("tpu", adding(1)), Fault.INVALID_ARGUMENT, "tpu", "cpu");
  }
}
