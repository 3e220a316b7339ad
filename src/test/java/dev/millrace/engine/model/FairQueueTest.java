package dev.millrace.engine.model;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class FairQueueTest {
  private final FairQueue<String> queue = new FairQueue<>(4);

  @Test
  void principalsTakeTurns() {
    add("a1", "a2", "a3", "b1");

    assertThat(Stream.generate(queue::take).limit(4)).containsExactly("a1", "b1", "a2", "a3");
  }

  @Test
  void whoeverHasMostLosesAPlaceInAFullQueue() {
    assertThat(add("a1", "a2", "a3", "a4", "a5", "b1", "b2", "b3"))
        .containsExactly("a5", "a4", "a3", "b3");
    assertThat(Stream.generate(queue::take).limit(queue.size()))
        .containsExactly("a1", "b1", "a2", "b2");
  }

  private List<String> add(String... items) {
    return Stream.of(items).flatMap(it -> queue.add(it.substring(0, 1), it).stream()).toList();
  }
}
