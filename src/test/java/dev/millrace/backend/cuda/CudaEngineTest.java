package dev.millrace.backend.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Job;
import dev.millrace.engine.Value;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.server.TestService;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.RandomLiterals;
import dev.millrace.testing.Tolerance;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What the engine does with a GPU that is missing, full or broken, and what it asks of one. */
@Tag(StandIn.TAG)
class CudaEngineTest {
  private static final String LAYER =
      """
      HloModule layer
      ENTRY main {
        x = f32[170,170] parameter(0)
        p = f32[170,170] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}%s
        ROOT y = f32[170,170] tanh(p)
      }""";
  private static final String PLAIN_LAYER = LAYER.formatted("");
  private static final String WAITS_FOR_INFEED =
      """
      HloModule waits
      ENTRY main { t = token[] after-all()  ROOT i = (f32[], token[]) infeed(t) }""";

  @Test
  void aModelsWeightsGoFromAGpuToTheStoreAndBack(@TempDir Path store) {
    ArrayShape shape = ArrayShape.of(ElementType.F32, 300_000);
    ArrayLiteral weight = new RandomLiterals(1).nextArray(shape);
    try (StandIn _ = new StandIn(1)) {
      try (Engine engine = Engine.builder().storeDirectory(store).build()) {
        Executable identity = engine.compile("ENTRY e { ROOT w = " + shape + " parameter(0) }");
        Map<Integer, Value> weights = Map.of(0, engine.buffers().upload(weight));
        engine.models().publication("m", identity).weights(weights).publish();
      }
      try (Engine engine = Engine.builder().storeDirectory(store).build();
          ModelLease model = engine.models().lease("m")) {
        assertThat(model.executable().platform()).isEqualTo("cuda");
        assertThat(model.call(List.of()).run().literal()).isEqualTo(weight);
      }
    }
  }

  @Test
  void isTheDefaultWhenItCanBeUsed() {
    try (StandIn _ = new StandIn(2);
        Engine engine = Engine.create()) {
      assertThat(engine.compile(PLAIN_LAYER).platform()).isEqualTo("cuda");
    }
  }

  @ParameterizedTest
  @CsvSource({"0, 13000, finds no GPU", "1, 11080, 12 or later"})
  void aMachineWithoutWhatItNeedsSaysSo(int gpus, int driverVersion, String reason) {
    try (StandIn _ = new StandIn(gpus, driverVersion, 1 << 30);
        Engine engine = Engine.create()) {
      assertThat(engine.defaultPlatform()).isEqualTo("cpu");
      assertThat(engine.unavailablePlatforms().get("cuda")).contains(reason);
      assertFails(
          () -> engine.compile(PLAIN_LAYER, CompileOptions.on("cuda")), Fault.UNAVAILABLE, reason);
    }
  }

  @Test
  void aMissingLibraryIsNamed() {
    assertFails(
        () -> Toolkit.library("absent", 13),
        Fault.UNAVAILABLE,
        "libabsent.so.13 or libabsent.so.12");
    assertFails(() -> Toolkit.library("absent", 12), Fault.UNAVAILABLE, "load libabsent.so.12:");
  }

  @ParameterizedTest
  @CsvSource({
    "cuMemAlloc_v2, 2",
    "cuMemHostAlloc, 2",
    "cuStreamCreate, 2",
    "cuModuleLoadData, 2",
    "cuLaunchKernel, 2",
    "cublasCreate_v2, 3"
  })
  void runningOutOfMemoryFailsOneRequest(String function, int status) {
    try (StandIn machine = new StandIn(1);
        Engine engine = OnGpus.newEngine()) {
      Executable layer = engine.compile(PLAIN_LAYER);
      machine.fail(function, status, 0, Integer.MAX_VALUE);
      assertFails(() -> run(engine, layer, 5), Fault.BUSY, "out of memory");
      machine.fail(function, status, 0, 0);
      assertRight(engine, 5);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"cuStreamBeginCapture_v2", "cuGraphInstantiateWithFlags"})
  void kernelsAreLaunchedDirectlyWhenNoGraphCanBeBuilt(String function) {
    try (StandIn machine = new StandIn(1);
        Engine engine = OnGpus.newEngine()) {
      machine.fail(function, 2, 0, Integer.MAX_VALUE);
      assertRight(engine, 3);
      assertThat(machine.calls("kernel")).isEqualTo(3);
    }
  }

  @Test
  void aStickyErrorTakesOnlyItsDeviceOutOfService() {
    // What a lost context held cannot be given back, so only the rules are checked.
    StandIn machine = new StandIn(2);
    try (Engine engine = OnGpus.newEngine()) {
      Executable layer = engine.compile(PLAIN_LAYER);
      Job bystander =
          engine.invoke(engine.compile(WAITS_FOR_INFEED)).devices(List.of("cuda:0")).submit();
      machine.crashNextKernel();
      ThrowingCallable onFirst =
          () -> engine.invoke(layer).randomArguments().devices(List.of("cuda:0")).run();
      assertFails(onFirst, Fault.DEVICE_FAILED, "CUDA_ERROR_ILLEGAL_ADDRESS");
      long launches = machine.calls("cuLaunchKernel");
      assertThatThrownBy(onFirst).hasMessageContaining("cuda:0 is out of service");
      assertThat(machine.calls("cuLaunchKernel")).isEqualTo(launches);
      assertThatThrownBy(bystander::join).hasMessageContaining("CUDA_ERROR_ILLEGAL_ADDRESS");
      assertRight(engine, 1);
    }
    assertThat(machine.takeViolations()).isEmpty();
  }

  @ParameterizedTest
  @CsvSource({
    "214, ECC_UNCORRECTABLE",
    "226, CONTAINED",
    "721, TENSOR_MEMORY_LEAK",
    "810, MPS_CLIENT_TERMINATED",
    "911, EXTERNAL_DEVICE"
  })
  void eachStickyErrorLosesTheDeviceAndIsNamed(int status, String name) {
    StandIn machine = new StandIn(1);
    try (Engine engine = OnGpus.newEngine()) {
      Executable layer = engine.compile(PLAIN_LAYER);
      machine.crashNextKernel(status);
      assertFails(() -> run(engine, layer, 1), Fault.DEVICE_FAILED, "CUDA_ERROR_" + name);
      assertThat(engine.devices()).anyMatch(device -> device.failure().isPresent());
    }
    assertThat(machine.takeViolations()).isEmpty();
  }

  @Test
  void anOldGpuGetsTheLibrariesOfCuda12() {
    try (StandIn machine = new StandIn(3)) {
      machine.architecture(0, 70);
      machine.architecture(2, 52);
      try (Engine engine = OnGpus.newEngine()) {
        assertThat(engine.devices()).filteredOn(it -> it.id().startsWith("cuda")).hasSize(2);
        assertRight(engine, 1);
      }
    }
  }

  @ParameterizedTest
  @CsvSource({"52, sm_60 or later is needed", "130, install a later one"})
  void aGpuThatCannotBeCompiledForSaysWhatItNeeds(int architecture, String advice) {
    try (StandIn machine = new StandIn(1)) {
      machine.architecture(0, architecture);
      try (Engine engine = Engine.create()) {
        assertThat(engine.unavailablePlatforms().get("cuda")).contains(advice);
      }
    }
  }

  @Test
  void livenessFailsInSpiteOfAnEndlessJobAfterTheDrainTime() {
    StandIn machine = new StandIn(1);
    try (TestService service = new TestService("--millrace.drain-time=1ms")) {
      service.postHlo("/executions", WAITS_FOR_INFEED, "'platform':'cpu'").expect(202);
      machine.crashNextKernel();
      service.postHlo("/executions", PLAIN_LAYER, "'random':true").expect(503);
      awaitDeath(service);
    }
  }

  @Test
  void aStickyErrorShowsInReadinessAndThenInLiveness() throws InterruptedException {
    StandIn machine = new StandIn(1);
    try (TestService service = new TestService("--millrace.drain-time=1h")) {
      String job =
          service.postHlo("/executions", WAITS_FOR_INFEED, "'platform':'cpu'").header("Location");
      service.postHlo("/executions", PLAIN_LAYER, "'random':true,'output':'summary'").expect(200);
      service.get("/actuator/health/readiness").expect(200);
      machine.crashNextKernel();
      service
          .postHlo("/executions", PLAIN_LAYER, "'random':true")
          .expectProblem(503, "ILLEGAL_ADDRESS");
      assertThat(service.get("/actuator/health/readiness").expect(503).text())
          .contains("cuda:0 is out of service");
      service
          .postHlo("/executions", PLAIN_LAYER, "'random':true,'platform':'cuda'")
          .expectProblem(503);
      // Long enough to be looked at twice.
      Thread.sleep(600);
      service.get("/actuator/health/liveness").expect(200);
      service.delete(job);
      awaitDeath(service);
    }
    assertThat(machine.takeViolations()).isEmpty();
  }

  @Test
  void repeatedRunsReplayAGraphAndOtherArgumentsStillCount() {
    try (StandIn machine = new StandIn(1);
        Engine engine = OnGpus.newEngine()) {
      Executable layer = engine.compile(PLAIN_LAYER);
      engine.invoke(layer).randomArguments().seed(2).repeat(12).keepOnDevice(true).run();
      assertThat(machine.calls("cuGraphLaunch")).isEqualTo(11);
      assertThat(machine.calls("cuGraphInstantiateWithFlags")).isOne();
      assertRight(engine, 4);
    }
  }

  /** A small state loops inside one kernel, and a large one is steered by the host. */
  @ParameterizedTest
  @ValueSource(ints = {2, 5000})
  void anEndlessLoopSeesItsTimeout(int size) {
    String endless =
        """
        HloModule endless
        test {
          x = f32[%1$d] parameter(0)  s = f32[1] slice(x), slice={[0:1]}  f = f32[] reshape(s)
          two = f32[] constant(2)  ROOT r = pred[] compare(f, two), direction=LT
        }
        step { x = f32[%1$d] parameter(0)  ROOT r = f32[%1$d] cosine(x) }
        ENTRY main { x = f32[%1$d] parameter(0)  ROOT w = f32[%1$d] while(x), condition=test, body=step }"""
            .formatted(size);
    try (StandIn _ = new StandIn(1);
        Engine engine = OnGpus.newEngine()) {
      Executable loop = engine.compile(endless);
      assertFails(
          () -> engine.invoke(loop).randomArguments().timeout(Duration.ofMillis(200)).run(),
          Fault.TIMEOUT,
          "");
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          false | operand_precision={default,default} | false
          true  | operand_precision={default,default} | true
          true  | operand_precision={high,high}       | false
          true  | operand_precision={highest,highest} | false
          true  | algorithm=dot_tf32_tf32_f32         | true
          true  | algorithm=dot_tf32_tf32_f32_x3      | false
          true  | algorithm=dot_bf16_bf16_f32_x6      | false
          true  | algorithm=dot_f32_f32_f32           | false
          """)
  void tensorFloat32NeedsBothTheSettingAndThePrecision(
      boolean setting, String precision, boolean rounds) {
    String hlo = LAYER.formatted(", " + precision);
    try (StandIn _ = new StandIn(1);
        Engine engine = Engine.builder().tensorFloat32(setting).build()) {
      ArrayLiteral got = run(engine, engine.compile(hlo), 1).asArray();
      ArrayLiteral want = reference(engine, hlo).asArray();
      double error = 0;
      for (long i = 0; i < want.positions(); i++) {
        error = Math.max(error, Math.abs(got.getDouble(i) - want.getDouble(i)));
      }
      assertThat(error > 1e-4).as("an error of " + error).isEqualTo(rounds);
    }
  }

  @Test
  void kernelsAreKeptOnDiskForEachArchitecture(@TempDir Path folder) {
    for (int start = 0; start < 2; start++) {
      try (StandIn _ = new StandIn(3);
          Engine engine = Engine.builder().cacheDirectory(folder).build()) {
        assertRight(engine, 1);
      }
      assertThat(folder.resolve("cuda").toFile().list()).hasSize(2);
    }
  }

  private static void awaitDeath(TestService service) {
    await()
        .atMost(Duration.ofMinutes(1))
        .until(() -> service.get("/actuator/health/liveness").status() == 503);
  }

  private static void assertRight(Engine engine, int times) {
    new Tolerance(1e-5, 0)
        .assertClose(
            run(engine, engine.compile(PLAIN_LAYER), times), reference(engine, PLAIN_LAYER));
  }

  private static Literal run(Engine engine, Executable executable, int times) {
    return engine.invoke(executable).randomArguments().seed(1).repeat(times).run().literal();
  }

  private static Literal reference(Engine engine, String hlo) {
    return run(engine, engine.compile(hlo, CompileOptions.on("reference")), 1);
  }

  private static void assertFails(ThrowingCallable call, Fault fault, String message) {
    assertThatThrownBy(call)
        .hasMessageContaining(message)
        .isInstanceOfSatisfying(
            MillraceException.class, e -> assertThat(e.fault()).isEqualTo(fault));
  }
}
