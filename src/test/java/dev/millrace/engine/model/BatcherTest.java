package dev.millrace.engine.model;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.millrace.engine.Buffer;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Limit;
import dev.millrace.engine.Limits;
import dev.millrace.engine.Value;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class BatcherTest {
  private static final int WIDTH = 512;
  private static final long ENDLESS = -1;

  /** Reverses a vector, by a product with weights, as many times as the caller says. */
  private static final String PROGRAM =
      """
      more {
        s = (s64[], f32[512], f32[512,512]) parameter(0)
        n = s64[] get-tuple-element(s), index=0
        r = pred[] compare(n, s64[] constant(0)), direction=NE
      }
      step {
        s = (s64[], f32[512], f32[512,512]) parameter(0)
        n = s64[] get-tuple-element(s), index=0
        x = f32[512] get-tuple-element(s), index=1
        w = f32[512,512] get-tuple-element(s), index=2
        y = f32[512] dot(x, w), lhs_contracting_dims={0}, rhs_contracting_dims={0}
        r = (s64[], f32[512], f32[512,512]) tuple(s64[] subtract(n, s64[] constant(1)), y, w)
      }
      ENTRY main {
        n = s64[] parameter(0)
        w = f32[512,512] parameter(1)
        x = f32[512] parameter(2)
        s = (s64[], f32[512], f32[512,512]) tuple(n, x, w)
        last = (s64[], f32[512], f32[512,512]) while(s), condition=more, body=step
        r = f32[512] get-tuple-element(last), index=1
      }
      """;

  private final Engine engine =
      Engine.builder()
          .defaultPlatform("cpu")
          .limits(Limits.DEFAULTS.with(Limit.BATCH_SIZE, 4).with(Limit.BATCH_QUEUE, 8))
          .build();
  private final ExecutorService callers = Executors.newCachedThreadPool();
  private final AtomicBoolean hungUp = new AtomicBoolean();

  @AfterEach
  void close() {
    engine.drain(Duration.ZERO);
    engine.close();
    callers.close();
  }

  @Test
  void callersShareRunsAndEachGetsItsOwnAnswer() throws Exception {
    publish(PROGRAM, true);
    warm();
    Buffer stored = engine.buffers().upload(vector(7));

    long before = batches();
    while (batches() < before + 3) {
      List<Future<Literal>> answers =
          List.of(
              call(21, 1),
              call(40, 2),
              call(21, Float.NaN),
              call(0, 4),
              call(21, stored, it -> it));
      assertThat(answers.get(0).get()).isEqualTo(reversed(1));
      assertThat(answers.get(1).get()).isEqualTo(vector(2));
      assertThat(answers.get(2).get().asArray().getDouble(0)).isNaN();
      assertThat(answers.get(3).get()).isEqualTo(vector(4));
      assertThat(answers.get(4).get()).isEqualTo(reversed(7));
    }
    assertThat(status().statistics().executions()).isLessThan(status().statistics().requests());
    assertThat(status().statistics().queued()).isZero();
    assertThat(status().runsAlone()).isEmpty();
  }

  @Test
  void anEndlessLoopAnErrorOrAHangUpReachesNobodyElse() throws Exception {
    publish(PROGRAM, true);
    warm();
    Buffer deleted = engine.buffers().upload(vector(7));
    deleted.close();

    Future<Literal> first = holdTheTurn();
    Future<Literal> second = call(ENDLESS, Value.of(vector(0)), it -> it.cancelWhen(hungUp::get));
    List<Future<Literal>> others = List.of(call(1, 1), call(3, 2));
    Future<Literal> hurried =
        call(1, Value.of(vector(3)), it -> it.timeout(Duration.ofMillis(900)));
    assertThat(others.get(0).get()).isEqualTo(reversed(1));
    assertThat(others.get(1).get()).isEqualTo(reversed(2));
    assertThat(hurried.get()).isEqualTo(reversed(3));
    hungUp.set(true);
    assertThat(faultOf(first)).isEqualTo(Fault.CANCELLED);
    assertThat(faultOf(second)).isEqualTo(Fault.CANCELLED);

    var _ = call(200, 0);
    Future<Literal> missing = call(1, deleted, it -> it);
    Future<Literal> misshapen = call(1, Value.of(steps(1)), it -> it);
    assertThat(call(1, 5).get()).isEqualTo(reversed(5));
    assertThat(faultOf(missing)).isEqualTo(Fault.NOT_FOUND);
    assertThat(faultOf(misshapen)).isEqualTo(Fault.INVALID_ARGUMENT);
  }

  @Test
  void aVersionThatIsDeletedStillAnswersThoseWhoWait() throws Exception {
    publish(PROGRAM, true);
    warm();
    List<ModelLease> leases = Stream.generate(() -> engine.models().lease("m")).limit(6).toList();
    List<Future<Literal>> answers = new ArrayList<>();
    for (ModelLease lease : leases) {
      answers.add(
          callers.submit(
              () -> {
                try (lease) {
                  return lease.run(steps(101), vector(1));
                }
              }));
    }
    engine.models().delete("m", Caller.DEFAULT);

    for (Future<Literal> answer : answers) {
      assertThat(answer.get()).isEqualTo(reversed(1));
    }
  }

  @Test
  void aFullQueueRefusesAsBusy() throws Exception {
    publish(PROGRAM, true);
    warm();

    List<Throwable> refusals = new ArrayList<>();
    while (refusals.isEmpty()) {
      for (Future<Literal> answer : Stream.generate(() -> call(201, 1)).limit(20).toList()) {
        try {
          assertThat(answer.get()).isEqualTo(reversed(1));
        } catch (ExecutionException e) {
          refusals.add(e.getCause());
        }
      }
    }

    assertThat(((MillraceException) refusals.getFirst()).fault()).isEqualTo(Fault.BUSY);
    assertThat(refusals).allSatisfy(it -> assertThat(it).hasMessageContaining("batch-queue"));
    assertThat(status().statistics().queued()).isZero();
  }

  @Test
  void callsOfTheSameSymbolicSizesShareRuns() throws Exception {
    String program =
        """
        func.func @main(%x: tensor<?x512xf32>, %w: tensor<512x512xf32>) -> tensor<?x512xf32> {
          %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<?x512xf32>, tensor<512x512xf32>) -> tensor<?x512xf32>
          return %y : tensor<?x512xf32>
        }
        """;
    publish(program, true);

    while (batches() < 4) {
      List<Future<Literal>> answers = new ArrayList<>();
      for (int i = 0; i < 8; i++) {
        Literal x = repeated(vector(i), 1 + i % 2);
        answers.add(
            callers.submit(
                () -> {
                  try (ModelLease lease = engine.models().lease("m")) {
                    return lease.run(x);
                  }
                }));
      }
      for (int i = 0; i < 8; i++) {
        assertThat(answers.get(i).get()).isEqualTo(repeated(reversed(i), 1 + i % 2));
      }
    }
  }

  @Test
  void withoutBatchingEachRequestIsARun() throws Exception {
    publish(PROGRAM, false);

    for (int round = 0; round < 5; round++) {
      crowd();
    }

    assertThat(status().statistics().batches()).containsOnlyKeys(1);
  }

  @Test
  void aModelThatWouldNotGainSaysSo() {
    engine.models().publication("m", engine.compile("x = f32[4] parameter(0)")).publish();

    assertThat(status().runsAlone().orElseThrow()).contains("a batch would save nothing");
  }

  private void publish(String program, boolean batching) {
    ArrayLiteral mirror = ArrayLiteral.allocate(ArrayShape.of(ElementType.F32, WIDTH, WIDTH));
    IntStream.range(0, WIDTH).forEach(i -> mirror.setDouble((i + 1L) * (WIDTH - 1), 1));
    engine
        .models()
        .publication("m", engine.compile(program))
        .weights(Map.of(1, Value.of(mirror)))
        .batching(batching)
        .publish();
  }

  /** Batch sizes compile in the background, once calls have met. */
  private void warm() throws Exception {
    while (batches() == 0) {
      crowd();
    }
  }

  private void crowd() throws Exception {
    for (Future<Literal> answer : Stream.generate(() -> call(21, 1)).limit(6).toList()) {
      assertThat(answer.get()).isEqualTo(reversed(1));
    }
  }

  private Future<Literal> holdTheTurn() {
    Future<Literal> endless = call(ENDLESS, Value.of(vector(0)), it -> it.cancelWhen(hungUp::get));
    while (status().statistics().active() == 0) {
      Thread.onSpinWait();
    }
    return endless;
  }

  private long batches() {
    return status().statistics().batches().tailMap(2).values().stream()
        .mapToLong(it -> it.count())
        .sum();
  }

  private VersionStatus status() {
    return engine.models().status("m", Caller.DEFAULT).servingVersion().orElseThrow();
  }

  private Future<Literal> call(long steps, float first) {
    return call(steps, Value.of(vector(first)), it -> it);
  }

  private Future<Literal> call(long steps, Value x, UnaryOperator<ModelCall> options) {
    return callers.submit(
        () -> {
          try (ModelLease lease = engine.models().lease("m")) {
            return options.apply(lease.call(List.of(Value.of(steps(steps)), x))).run().literal();
          }
        });
  }

  private static Fault faultOf(Future<Literal> answer) {
    Throwable failure = catchThrowable(answer::get);
    return ((MillraceException) failure.getCause()).fault();
  }

  private static Literal steps(long count) {
    return ArrayLiteral.ofLongs(ArrayShape.of(ElementType.S64), count);
  }

  private static Literal vector(float first) {
    return counting(first, 1);
  }

  private static Literal reversed(float last) {
    return counting(last + WIDTH - 1, -1);
  }

  private static Literal repeated(Literal row, int count) {
    double[] values = row.asArray().toDoubles();
    return ArrayLiteral.ofDoubles(
        ArrayShape.of(ElementType.F32, count, WIDTH),
        IntStream.range(0, count * WIDTH).mapToDouble(i -> values[i % WIDTH]).toArray());
  }

  private static Literal counting(float first, int step) {
    return ArrayLiteral.ofDoubles(
        ArrayShape.of(ElementType.F32, WIDTH),
        IntStream.range(0, WIDTH).mapToDouble(i -> first + i * step).toArray());
  }
}
