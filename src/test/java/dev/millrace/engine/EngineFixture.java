package dev.millrace.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.millrace.status.DeviceStatus;
import dev.millrace.status.FeedReceipt;
import dev.millrace.status.OutfeedPage;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import io.github.resilience4j.bulkhead.BulkheadConfig;
import io.github.resilience4j.bulkhead.BulkheadRegistry;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Timeout;

/** An engine for each test, which must have got every stream, permit and byte back by its end. */
@Timeout(60)
abstract class EngineFixture {
  static final Duration LONG = Duration.ofSeconds(30);

  final ObservedBackend backend = new ObservedBackend();
  Engine engine = builder().build();

  /** Holds up whoever passes it until it is opened. */
  static final class Gate {
    private final CompletableFuture<Boolean> reached = new CompletableFuture<>();
    private final CompletableFuture<Boolean> opened = new CompletableFuture<>();

    void pass() {
      reached.complete(true);
      opened.join();
    }

    void awaitReached() {
      reached.join();
    }

    void open() {
      opened.complete(true);
    }
  }

  @AfterEach
  void everythingIsReturned() {
    // A stored model is leased for as long as it loads in the background.
    eventually(engine.models()::isReady);
    engine.drain(Duration.ZERO);
    engine.models().unloadAll();
    engine.buffers().clear();
    engine.executables().clear();
    // A variant that compiles in the background may still be preparing weights.
    eventually(() -> engine.devices().stream().allMatch(it -> it.streams().borrowed() == 0));
    for (DeviceStatus device : engine.devices()) {
      assertThat(device.memory().usedBytes()).as("bytes on %s", device.id()).isZero();
      assertThat(device.memory().constantBytes()).as("constants on %s", device.id()).isZero();
      assertThat(device.streams().borrowed()).as("streams of %s", device.id()).isZero();
      assertThat(device.transfers().active()).as("permits of %s", device.id()).isZero();
    }
    eventually(() -> backend.openPrograms.get() == 0);
    engine.close();
  }

  void restart(UnaryOperator<EngineBuilder> settings) {
    engine.close();
    engine = settings.apply(builder()).build();
  }

  void restartWith(Limit limit, long value) {
    restart(settings -> settings.limits(Limits.DEFAULTS.with(limit, value)));
  }

  Invocation invoke(String platform, String hlo) {
    return engine.invoke(engine.compile(hlo, CompileOptions.on(platform)));
  }

  DeviceStatus device(String id) {
    return engine.devices().stream().filter(it -> it.id().equals(id)).findFirst().orElseThrow();
  }

  static BulkheadRegistry bulkheadsOf(int permits, Duration wait) {
    return BulkheadRegistry.of(
        BulkheadConfig.custom().maxConcurrentCalls(permits).maxWaitDuration(wait).build());
  }

  static List<List<Value>> oneEach(Literal... values) {
    return Arrays.stream(values).map(value -> List.of(Value.of(value))).toList();
  }

  static FeedReceipt feed(Job job, int replica, long step, Duration wait, Literal... values) {
    return job.feed(
        Arrays.stream(values).map(Value::of).toList(),
        replica < 0 ? OptionalInt.empty() : OptionalInt.of(replica),
        step < 0 ? OptionalLong.empty() : OptionalLong.of(step),
        wait);
  }

  /** The values of each replica, read to the end. Indices and steps must come in order. */
  static List<List<Literal>> drain(Job job) {
    List<List<Literal>> values = new ArrayList<>();
    job.status().replicas().forEach(_ -> values.add(new ArrayList<>()));
    long index = 0;
    OutfeedPage page;
    do {
      page = job.poll(OptionalLong.of(index), 100, LONG);
      for (OutfeedPage.Entry entry : page.values()) {
        assertThat(entry.index()).isEqualTo(index++);
        assertThat(entry.step()).isEqualTo(values.get(entry.replica()).size());
        values.get(entry.replica()).add(entry.value());
      }
    } while (!page.done());
    return values;
  }

  static void assertRefused(ThrowingCallable call, Fault fault, String... phrases) {
    assertThatThrownBy(call)
        .isInstanceOfSatisfying(
            MillraceException.class, e -> assertThat(e.fault()).as("%s", e).isEqualTo(fault))
        .hasMessageContainingAll(phrases);
  }

  static void awaitWaitingOn(Job job, int replica, String what) {
    eventually(() -> job.status().replicas().get(replica).waitingOn().orElse("").startsWith(what));
  }

  static void eventually(Callable<Boolean> condition) {
    await().pollInterval(Duration.ofMillis(2)).atMost(LONG).until(condition);
  }

  static <T> CompletableFuture<T> inBackground(Supplier<T> work) {
    return CompletableFuture.supplyAsync(work, task -> Thread.ofPlatform().daemon().start(task));
  }

  private EngineBuilder builder() {
    return Engine.builder().backends(List.of(backend));
  }
}
