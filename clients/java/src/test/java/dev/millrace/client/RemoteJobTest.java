package dev.millrace.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RemoteJobTest {
  private final MillraceClient client = ServiceProcess.clientOf("ann");

  @ParameterizedTest
  @ValueSource(ints = {1, 20_000})
  void lostRepliesLoseAndDoubleNothing(int size) throws IOException {
    int steps = 12;
    try (LossyProxy proxy = new LossyProxy()) {
      RemoteJob job =
          Programs.runningSum(proxy.client().build(), size, steps).call(filled(size, 0)).submit();
      AtomicInteger replies = new AtomicInteger();
      proxy.losesNext = () -> replies.incrementAndGet() % 3 == 0;
      CompletableFuture<Void> feeding =
          CompletableFuture.runAsync(
              () -> IntStream.range(0, steps).forEach(step -> job.feed(filled(size, 1))));
      assertThat(job.outfeed().map(value -> value.tensors().get(0)).toList())
          .isEqualTo(IntStream.rangeClosed(1, steps).mapToObj(sum -> filled(size, sum)).toList());
      feeding.join();
      assertThat(job.result()).containsExactly(filled(size, steps));
      assertThat(proxy.losses).hasValueGreaterThan(4);
    }
  }

  @Test
  void aValueInDoubtMustBeFedAgain() throws IOException {
    try (LossyProxy proxy = new LossyProxy()) {
      MillraceClient hasty = proxy.client().restartPatience(Duration.ZERO).build();
      RemoteJob job = Programs.runningSum(hasty, 1, 2).call(filled(1, 0)).submit();
      proxy.losesNext = () -> proxy.losses.get() == 0;
      assertThatThrownBy(() -> job.feed(filled(1, 1))).isInstanceOf(UncheckedIOException.class);
      assertThatThrownBy(() -> job.feed(filled(1, 10))).hasMessageContaining("again first");
      job.feed(filled(1, 1));
      job.feed(filled(1, 10));
      assertThat(job.result()).containsExactly(filled(1, 11));
    }
  }

  @Test
  void anotherClientGoesOnWhereTheFirstLeftOff() {
    RemoteJob first = Programs.runningSum(client, 1, 4).call(filled(1, 0)).submit();
    Stream.of(1, 2, 3).forEach(value -> first.feed(filled(1, value)));
    long last = first.outfeed().limit(2).toList().get(1).index();

    try (RemoteJob second = ServiceProcess.clientOf("ann").job(first.id())) {
      assertThat(second.fed(0)).isEqualTo(3);
      second.feed(filled(1, 4));
      assertThat(second.outfeed(last + 1).map(OutfeedValue::tensors).toList())
          .containsExactly(List.of(filled(1, 6)), List.of(filled(1, 10)));
    }
    assertThatThrownBy(first::state).hasMessageContaining("not-found");
  }

  @Test
  void eachReplicaHasItsOwnSteps() {
    try (RemoteJob job =
        Programs.runningSum(client, 1, 1).call(filled(1, 0)).option("replicas", 2).submit()) {
      assertThatThrownBy(() -> job.feed(filled(1, 1))).hasMessageContaining("2 replicas");
      assertThatThrownBy(() -> job.feed(0, filled(2, 1))).hasMessageContaining("s32[2]");
      job.feed(1, filled(1, 7));
      job.feed(0, filled(1, 5));
      assertThat(job.result()).containsExactly(filled(1, 5), filled(1, 7));
    }
  }

  @Test
  void aFailureComesAfterTheLastValue() {
    try (RemoteJob job = Programs.runningSum(client, 1, 2).call(filled(1, 0)).submit()) {
      job.feed(filled(1, 1));
      job.closeInfeed();
      AtomicInteger seen = new AtomicInteger();
      assertThatThrownBy(() -> job.outfeed().forEach(value -> seen.incrementAndGet()))
          .hasMessageContaining("infeed-exhausted");
      assertThat(seen).hasValue(1);
      assertThatThrownBy(job::result).hasMessageContaining("infeed-exhausted");
    }
  }

  @Test
  void aModelLoopsDurablyAndCanBeLookedAt() {
    String step =
"""
ENTRY main {
  w = s32[1] parameter(0)
  total = s32[1] parameter(1)
  x = s32[1] parameter(2)
  product = s32[1] multiply(w, x)
  sum = s32[1] add(total, product)
  ROOT both = (s32[1], s32[1]) tuple(sum, x)
}""";
    client.compile(step).publishAs("step").weight("w", filled(1, 10)).publish();
    try (RemoteJob job =
        client.model("step").call(filled(1, 1)).option("feedLoop.state", 1).durable().submit()) {
      job.feed(filled(1, 2));
      OutfeedValue first = job.outfeed().findFirst().orElseThrow();
      job.cancel();
      assertThat(job.peek(10)).containsExactly(first);
      assertThat(job.snapshot(0)).isEqualTo(new RemoteJob.Snapshot(1, List.of(filled(1, 21))));
    }
  }

  @Test
  void aCancelledJobEndsItsStream() {
    try (RemoteJob job = Programs.runningSum(client, 1, -1).call(filled(1, 0)).submit()) {
      job.cancel();
      job.cancel();
      assertThat(job.outfeed().toList()).isEmpty();
      assertThat(job.state()).isEqualTo(RemoteJob.State.CANCELLED);
    }
  }

  private static Tensor filled(int size, int value) {
    int[] values = new int[size];
    Arrays.fill(values, value);
    return Tensor.of(values, size);
  }
}
