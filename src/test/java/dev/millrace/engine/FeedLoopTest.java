package dev.millrace.engine;

import static dev.millrace.tensor.ElementType.F32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.status.OutfeedPage;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TupleLiteral;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.OptionalLong;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class FeedLoopTest {
  private static final String WEIGHTED_SUM =
      """
      HloModule step
      ENTRY main {
        total = f32[] parameter(0)
        value = f32[] parameter(1)
        weight = f32[] parameter(2)
        term = f32[] multiply(value, weight)
        next = f32[] add(total, term)
        ROOT result = (f32[], f32[]) tuple(next, term)
      }
      """;

  private static final String DOUBLING =
      "ENTRY main { x = f32[] parameter(0)  ROOT y = f32[] add(x, x) }";

  @AutoClose private static final Engine engine = Engine.create();

  @ParameterizedTest
  @ValueSource(strings = {"cpu", "reference"})
  void carriesTheStateAndFeedsTheRest(String platform) {
    CompileOptions options = CompileOptions.on(platform).withFeedLoop(new FeedLoop(1, 2));
    Job job = engine.invoke(engine.compile(WEIGHTED_SUM, options)).arguments(scalar(100)).submit();
    job.feed(TupleLiteral.of(scalar(2), scalar(3)));
    job.feed(TupleLiteral.of(scalar(4), scalar(5)));
    assertThat(job.join().literal()).isEqualTo(TupleLiteral.of(scalar(126)));
    assertThat(outfeed(job)).containsExactly(scalar(6), scalar(20));
  }

  @Test
  void anEndlessLoopRunsUntilItsInfeedIsClosed() {
    Executable loop = engine.compile(WEIGHTED_SUM, looping(1, Invocation.ENDLESS));
    Job job = engine.invoke(loop).arguments(scalar(0)).submit();
    job.feed(TupleLiteral.of(scalar(2), scalar(3)));
    job.closeInfeed();
    assertThat(job.join().literal()).isEqualTo(TupleLiteral.of(scalar(6)));
    assertThat(outfeed(job)).containsExactly(scalar(6));
  }

  @Test
  void aStepWithoutStateMapsItsInfeedToItsOutfeed() {
    Job job = engine.invoke(engine.compile(DOUBLING, looping(0, 1))).submit();
    job.feed(scalar(4));
    assertThat(job.join().literal()).isEqualTo(TupleLiteral.of());
    assertThat(outfeed(job)).containsExactly(scalar(8));
  }

  @Test
  void aStepOfStateAloneIsIteratedAndSurvivesARestart(@TempDir Path store) {
    String id;
    try (Engine first = Engine.builder().storeDirectory(store).build()) {
      id = first.compile(DOUBLING, looping(1, 10)).id();
      assertThat(first.compile(DOUBLING, looping(1, 11)).id()).isNotEqualTo(id);
    }
    try (Engine second = Engine.builder().storeDirectory(store).build()) {
      assertThat(second.run(second.executables().get(id), scalar(1)))
          .isEqualTo(TupleLiteral.of(scalar(1024)));
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "1 | result 0 is the feed loop's next state, so it must be f32[] like parameter 0, not s32[]",
        "2 | needs as many parameters and results, not 1 and 1"
      })
  void refusesAStepThatDoesNotGiveBackItsState(int state, String message) {
    String step = "ENTRY main { x = f32[] parameter(0)  ROOT y = s32[] convert(x) }";
    assertThatThrownBy(() -> engine.compile(step, looping(state, 1))).hasMessageContaining(message);
  }

  private static CompileOptions looping(int state, long steps) {
    return CompileOptions.on("cpu").withFeedLoop(new FeedLoop(state, steps));
  }

  private static List<Literal> outfeed(Job job) {
    return job.poll(OptionalLong.of(0), 10, Duration.ZERO).values().stream()
        .map(OutfeedPage.Entry::value)
        .toList();
  }

  private static ArrayLiteral scalar(double value) {
    return ArrayLiteral.ofDoubles(ArrayShape.of(F32), value);
  }
}
