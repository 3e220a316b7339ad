package dev.millrace.differential;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.compiler.batch.Batching;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.hlo.HloModule;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TupleLiteral;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Maps random modules, with some parameters as weights, and holds each row to a run by itself. */
class BatchingDifferentialTest {
  @Test
  void eachRowEqualsARunByItself() {
    Differential.seeds(80).forEach(seed -> check(seed, Sample::evaluate));
  }

  @Test
  void eachRowOfACompiledBatchEqualsARunByItself() {
    try (Engine engine = Engine.create()) {
      Function<Sample, Literal> onCpu =
          batch ->
              engine.run(
                  engine.compile(batch.text(), CompileOptions.on("cpu")),
                  batch.arguments().toArray(Literal[]::new));
      Differential.seeds(15).forEach(seed -> check(seed, onCpu));
    }
  }

  private static void check(long seed, Function<Sample, Literal> runner) {
    Sample sample = ModuleGenerator.generate(seed);
    Dice dice = new Dice(seed);
    SplittableRandom random = new SplittableRandom(seed);
    int size = random.nextInt(2, 7);
    Set<Integer> weights = new HashSet<>();
    List<Literal> together = new ArrayList<>();
    List<List<Literal>> alone = Stream.<List<Literal>>generate(ArrayList::new).limit(size).toList();
    for (Literal given : sample.arguments()) {
      boolean shared = random.nextInt(3) == 0;
      if (shared) {
        weights.add(together.size());
      }
      alone.forEach(row -> row.add(shared ? given : dice.literal(given.asArray().shape())));
      together.add(shared ? given : new TupleLiteral(alone.stream().map(List::getLast).toList()));
    }
    HloModule batch = Batching.of(sample.module(), weights).module(size);
    List<Literal> answers = ((TupleLiteral) runner.apply(new Sample(batch, together))).elements();
    for (int row = 0; row < size; row++) {
      Literal answer = answers.get(row);
      assertThat(
              new Differential(_ -> answer)
                  .disagreement(new Sample(sample.module(), alone.get(row))))
          .as(() -> "seed %d, weights %s:%n%s".formatted(seed, weights, sample.text()))
          .isEmpty();
    }
  }
}
