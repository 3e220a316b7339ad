package dev.millrace.engine;

import static dev.millrace.engine.Programs.echo;
import static dev.millrace.engine.Programs.f32s;
import static dev.millrace.engine.Programs.filled;
import static dev.millrace.engine.Programs.s32;
import static java.time.Duration.ZERO;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.device.TransferSettings;
import dev.millrace.status.FeedReceipt;
import dev.millrace.status.Progress;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TupleLiteral;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class InfeedTest extends EngineFixture {
  private static final int ALL = -1;
  private static final int NEXT = -1;
  private static final int LARGE = 100_000;

  private static Literal[] counting(int count) {
    return IntStream.range(0, count).mapToObj(Programs::s32).toArray(Literal[]::new);
  }

  @ParameterizedTest
  @CsvSource({"cpu,true,DIRECT", "cpu,false,DIRECT", "cpu,true,LITERAL", "reference,false,LITERAL"})
  void nestedEmptyAndLargeLeavesComeBack(
      String platform, boolean separate, TransferSettings.Mode mode) {
    restart(settings -> settings.transfers(separate, mode == TransferSettings.Mode.LITERAL));
    Literal[] values =
        IntStream.range(0, 12)
            .mapToObj(i -> TupleLiteral.of(s32(i), TupleLiteral.of(f32s(), filled(LARGE, i))))
            .toArray(Literal[]::new);
    Job job =
        invoke(platform, echo("(s32[], (f32[0], s32[100000]))"))
            .arguments(s32(12))
            .replicas(2)
            .submit();

    assertThat(feed(job, ALL, 0, LONG, values)).isEqualTo(new FeedReceipt(12, Optional.empty()));

    assertThat(drain(job)).containsExactly(List.of(values), List.of(values));
  }

  @Test
  @Timeout(300)
  @EnabledIfSystemProperty(named = "large", matches = "true", disabledReason = "it takes 9 GiB")
  void aLeafPastTwoGibibytesComesBack() {
    long length = (1L << 31) + 1000;
    restartWith(Limit.DEVICE_MEMORY, 5 * length);
    ArrayLiteral value = ArrayLiteral.allocate(ArrayShape.of(ElementType.U8, length));
    value.setLong(length - 1, 7);
    Job job = invoke("cpu", echo("u8[" + length + "]")).arguments(s32(1)).submit();

    job.feed(value);

    assertThat(drain(job)).containsExactly(List.of(value));
  }

  @OnEachPlatform
  void aStepMakesARetrySafe(String platform) {
    Job job = invoke(platform, echo("s32[]")).arguments(s32(3)).submit();

    assertThat(feed(job, 0, 0, LONG, s32(0)).nextStep()).isEqualTo(1);
    assertThat(feed(job, 0, 0, LONG, s32(0)).nextStep()).isEqualTo(1);
    assertRefused(() -> feed(job, 0, 2, LONG, s32(2)), Fault.WRONG_STATE, "gap", "next step is 1");
    assertThat(feed(job, 0, 0, LONG, counting(3)).nextStep()).isEqualTo(3);

    assertThat(drain(job)).containsExactly(List.of(counting(3)));
    assertThat(feed(job, 0, 2, LONG, s32(2)).nextStep()).isEqualTo(3);
    assertRefused(() -> feed(job, 0, 3, LONG, s32(3)), Fault.WRONG_STATE, "ended");
  }

  @Test
  void aWrongValueIsRefusedWholeAndTheJobLivesOn() {
    Job job = invoke("cpu", echo("s32[]")).arguments(s32(1)).submit();
    assertRefused(
        () -> feed(job, 0, 0, LONG, s32(5), f32s(1)), Fault.INVALID_ARGUMENT, "s32[]", "f32[1]");
    assertRefused(() -> feed(job, 1, 0, LONG, s32(5)), Fault.INVALID_ARGUMENT, "no replica 1");

    Buffer stored = engine.buffers().upload(s32(6));
    job.feed(List.of(stored), OptionalInt.empty(), OptionalLong.empty(), LONG);
    stored.close();

    assertThat(drain(job)).containsExactly(List.of(s32(6)));
  }

  @Test
  void aValueForAllReachesAllOrNone() {
    Job job = invoke("cpu", Programs.summing("s32[]")).arguments(s32(10)).replicas(2).submit();
    feed(job, 0, 0, LONG, counting(9));

    FeedReceipt full = feed(job, ALL, NEXT, ZERO, s32(100));

    assertThat(full.nextStep()).isZero();
    assertThat(full.refusal().orElseThrow()).hasMessageContaining(Limit.INFEED_QUEUE.property());
    assertThat(engine.counters().jobs().infeedValues()).isEqualTo(8);
    assertThat(feed(job, ALL, 0, LONG, counting(10)).nextStep()).isEqualTo(10);
    assertThat(drain(job).getFirst())
        .isEqualTo(IntStream.range(0, 10).mapToObj(i -> s32(2L * i)).toList());
  }

  @Test
  void aReplicaThatHasEndedHoldsUpNoOther() {
    Job job = invoke("cpu", echo("s32[]")).replicaArguments(oneEach(s32(1), s32(30))).submit();
    assertThat(feed(job, ALL, 0, LONG, counting(30)).refusal()).isEmpty();
    assertThat(drain(job)).containsExactly(List.of(s32(0)), List.of(counting(30)));
  }

  @OnEachPlatform
  void afterCloseEveryAcceptedValueStillComesOut(String platform) {
    restartWith(Limit.OUTFEED_SIZE, 1);
    Job job = invoke(platform, echo("s32[]")).arguments(s32(-1)).replicas(2).submit();
    feed(job, 1, 0, LONG, counting(8));

    job.closeInfeed();

    assertRefused(() -> feed(job, 1, NEXT, LONG, s32(8)), Fault.WRONG_STATE, "closed");
    assertThat(drain(job)).containsExactly(List.of(), List.of(counting(8)));
    assertRefused(job::join, Fault.INFEED_EXHAUSTED, "replica 0", "'fed'", "after 0 steps");
  }

  @Test
  void theStarvedReplicaWithTheFewestValuesIsBlamedThoughItNoticesLast() {
    restartWith(Limit.OUTFEED_SIZE, 1);
    Job job = invoke("cpu", echo("s32[]")).arguments(s32(-1)).replicas(2).submit();
    feed(job, 0, 0, LONG, counting(3));
    eventually(() -> job.status().replicas().getFirst().outfeedSteps() == 1);
    job.poll(OptionalLong.of(1), 1, LONG);
    job.poll(OptionalLong.of(2), 1, LONG);
    awaitWaitingOn(job, 0, "infeed");
    feed(job, 1, 0, LONG, counting(1));
    awaitWaitingOn(job, 1, "outfeed");

    job.closeInfeed();
    eventually(() -> job.status().replicas().getFirst().waitingOn().isEmpty());
    job.poll(OptionalLong.of(3), 1, LONG);

    assertRefused(job::join, Fault.INFEED_EXHAUSTED, "replica 1", "after 1 steps");
  }

  @Test
  void aFailureAfterTheEndOfTheInfeedIsNotMistakenForIt() {
    restartWith(Limit.OUTFEED_SIZE, 1);
    Job job = invoke("cpu", echo("s32[]")).arguments(s32(-1)).replicas(2).submit();
    feed(job, 1, 0, LONG, counting(8));
    awaitWaitingOn(job, 1, "outfeed");
    awaitWaitingOn(job, 0, "infeed");
    job.closeInfeed();
    eventually(() -> job.status().replicas().getFirst().waitingOn().isEmpty());

    backend.beforeDownload =
        _ -> {
          throw ObservedBackend.fault();
        };

    assertThat(drain(job).getLast()).containsExactly(counting(2));
    assertRefused(job::join, Fault.DEVICE_FAILED, "replica 1 on cpu:1");
  }

  @Test
  void aReplicaThatNeverAsksIsStoppedWhenAnotherRunsDry() {
    String hlo =
        Programs.ENDLESS.replace("ENTRY main", "spin")
            + """
            read {
              x = f32[] parameter(0)
              start = token[] after-all()
              fed = (f32[], token[]) infeed(start)
              ROOT value = f32[] get-tuple-element(fed), index=0
            }
            ENTRY main {
              which = s32[] parameter(0)
              zero = f32[] constant(0)
              ROOT y = f32[] conditional(which, zero, zero), branch_computations={spin, read}
            }
            """;
    Job job = invoke("cpu", hlo).replicaArguments(oneEach(s32(0), s32(1))).submit();
    job.closeInfeed();
    assertRefused(job::join, Fault.INFEED_EXHAUSTED, "replica 1");
  }

  @ParameterizedTest
  @CsvSource({"cpu,1", "cpu,100000", "reference,1", "reference,100000"})
  void theEngineFeedsSoManyStepsOrWithoutEnd(String platform, int length) {
    Invocation call = invoke(platform, echo("s32[" + length + "]")).replicas(2);
    Literal value = filled(length, 4);

    Job endless = call.arguments(s32(20)).infeed(value, Invocation.ENDLESS).submit();
    assertThat(drain(endless))
        .allSatisfy(values -> assertThat(values).hasSize(20).containsOnly(value));
    assertThat(endless.join().literals()).containsOnly(s32(0));
    assertRefused(() -> endless.feed(value), Fault.WRONG_STATE, "its own infeed");

    Job tooFew = call.randomInfeed(5).seed(1).submit();
    assertRefused(tooFew::join, Fault.INFEED_EXHAUSTED, "after 5 steps");
    assertThat(tooFew.status().replicas()).map(Progress::outfeedSteps).containsExactly(5L, 5L);
    List<List<Literal>> random = drain(tooFew);
    assertThat(random.get(0)).isNotEqualTo(random.get(1));
    assertThat(drain(call.submit())).isEqualTo(random);

    assertRefused(call.infeed(s32(1), 1)::submit, Fault.INVALID_ARGUMENT, "infeed takes");
  }

  @Test
  void noPermitIsHeldWhileAQueueIsFull() {
    restart(
        it ->
            it.bulkheads(bulkheadsOf(1, LONG)).limits(Limits.DEFAULTS.with(Limit.OUTFEED_SIZE, 1)));
    Literal[] values =
        IntStream.range(0, 20).mapToObj(i -> filled(LARGE, i)).toArray(Literal[]::new);
    Job job = invoke("cpu", echo("s32[100000]")).arguments(s32(20)).submit();
    var feeding = inBackground(() -> feed(job, 0, 0, LONG, values));
    eventually(() -> job.status().replicas().getFirst().infeedSteps() == 3);
    eventually(() -> engine.counters().jobs().infeedValues() == 8);

    eventually(() -> device("cpu:0").transfers().active() == 0);

    assertThat(drain(job)).containsExactly(List.of(values));
    assertThat(feeding.join().refusal()).isEmpty();
  }

  @Test
  void aFullBulkheadRefusesOnItsOwnDeviceAlone() {
    restart(settings -> settings.bulkheads(bulkheadsOf(1, ZERO)));
    Job job = invoke("cpu", echo("s32[]")).arguments(s32(1)).replicas(2).submit();
    Gate gate = new Gate();
    backend.beforeUpload = _ -> gate.pass();
    var slow = inBackground(() -> engine.buffers().upload(Value.of(s32(1)), "cpu:1", ""));
    gate.awaitReached();
    backend.beforeUpload = _ -> {};

    assertThat(feed(job, ALL, NEXT, ZERO, s32(8)).refusal().orElseThrow())
        .hasMessageContaining("cpu:1");
    assertThat(engine.buffers().upload(Value.of(s32(1)), "cpu:0", "").literal()).isEqualTo(s32(1));
    assertThat(device("cpu:1").transfers().rejected()).isEqualTo(1);
    assertThat(device("cpu:1").transfers().active()).isEqualTo(1);

    gate.open();
    slow.join();
    job.feed(s32(9));
    assertThat(drain(job)).containsExactly(List.of(s32(9)), List.of(s32(9)));
  }

  @Test
  void aFullBulkheadPassesTinyArgumentsHoldsSmallOnesAndRefusesLargeOnes() {
    restart(settings -> settings.hostDevices(1).bulkheads(bulkheadsOf(1, ZERO)));
    String identity = "HloModule m\nENTRY e { ROOT x = %s parameter(0) }";
    Invocation tiny = invoke("cpu", identity.formatted("s32[]")).arguments(s32(7));
    Invocation small = invoke("cpu", identity.formatted("u8[100000]")).randomArguments();
    Invocation large = invoke("cpu", identity.formatted("u8[5000000]")).randomArguments();
    // The first run uploads the program's constants.
    tiny.run();
    Gate gate = new Gate();
    backend.beforeUpload = _ -> gate.pass();
    var slow = inBackground(() -> engine.buffers().upload(Value.of(s32(1)), "cpu:0", ""));
    gate.awaitReached();

    backend.beforeUpload = _ -> {};
    var waiting = inBackground(small::run);
    assertThat(tiny.run().literal()).isEqualTo(s32(7));
    assertRefused(large::run, Fault.BUSY, "max-concurrent-calls");
    assertThat(waiting).isNotDone();

    gate.open();
    slow.join();
    assertThat(waiting.join().literal().shape()).hasToString("u8[100000]");
    assertThat(device("cpu:0").transfers().rejected()).isEqualTo(1);
  }

  @Test
  void valuesReachTheDeviceWhileAKernelRuns() {
    Job job =
        invoke("cpu", Programs.feedLoop("s32[]", "out = s32[] negate(value)"))
            .arguments(s32(3))
            .submit();
    awaitWaitingOn(job, 0, "infeed");
    Gate gate = new Gate();
    backend.beforeKernel = _ -> gate.pass();
    job.feed(s32(1));
    gate.awaitReached();

    assertThat(feed(job, 0, 1, ZERO, s32(2), s32(3)).nextStep()).isEqualTo(3);

    gate.open();
    assertThat(drain(job)).containsExactly(List.of(s32(-1), s32(-2), s32(-3)));
  }
}
