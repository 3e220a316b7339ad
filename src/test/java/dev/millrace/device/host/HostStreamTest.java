package dev.millrace.device.host;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.device.Arguments;
import dev.millrace.device.Device;
import dev.millrace.device.Event;
import dev.millrace.device.Stream;
import dev.millrace.testing.TestPlatforms;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(30)
class HostStreamTest {
  private final Device device =
      new HostPlatform("cpu", TestPlatforms.SETTINGS).devices().getFirst();
  private final Arguments nothing =
      new Arguments(List.of(), device.allocate(0), device.newCancelFlag());
  private final Stream stream = device.newStream();
  private final Stream other = device.newStream();
  private final List<String> done = new CopyOnWriteArrayList<>();

  private void launch(Stream on, Runnable work) {
    on.launch((HostKernel) _ -> work.run(), nothing);
  }

  @Test
  void workRunsThoughNobodyWaitsForIt() {
    for (int i = 0; i < 3; i++) {
      CompletableFuture<Thread> ranOn = new CompletableFuture<>();
      launch(stream, () -> ranOn.complete(Thread.currentThread()));
      assertThat(ranOn.join()).isNotSameAs(Thread.currentThread());
    }
  }

  @Test
  void aCallerThatWaitsDoesTheWorkItself() {
    List<Thread> ranOn = new ArrayList<>();
    for (int i = 0; i < 100; i++) {
      launch(stream, () -> ranOn.add(Thread.currentThread()));
      stream.synchronize();
    }
    assertThat(ranOn).contains(Thread.currentThread());
  }

  @Test
  void workRunsInOrderWhoeverRunsIt() {
    List<Integer> order = new ArrayList<>();
    IntStream.range(0, 100_000).forEach(i -> launch(stream, () -> order.add(i)));
    stream.synchronize();
    assertThat(order).hasSize(100_000).isSorted();
  }

  @Test
  void anEventOrdersTwoStreamsAndWaitsForNoLaterWork() {
    CompletableFuture<Boolean> first = new CompletableFuture<>();
    CompletableFuture<Boolean> later = new CompletableFuture<>();
    launch(stream, first::join);
    launch(stream, () -> done.add("producer"));
    Event produced = stream.record();
    launch(stream, later::join);
    other.waitFor(produced);
    launch(other, () -> done.add("consumer"));
    assertThat(produced.isDone()).isFalse();

    first.complete(true);
    other.synchronize();

    assertThat(done).containsExactly("producer", "consumer");
    assertThat(stream.record().isDone()).isFalse();
    later.complete(true);
  }

  @Test
  void aFailureSkipsTheRestAndSpreadsThroughLaterEvents() {
    launch(stream, () -> done.add("before"));
    Event before = stream.record();
    launch(
        stream,
        () -> {
          throw new IllegalStateException("first");
        });
    launch(stream, () -> done.add("after"));
    other.waitFor(stream.record());

    assertThatThrownBy(other::synchronize).hasMessageContaining("first");
    assertThatThrownBy(stream::synchronize).hasMessageContaining("first");
    before.await();
    assertThat(done).containsExactly("before");
    assertThat(stream.ok() || other.ok()).isFalse();
  }
}
