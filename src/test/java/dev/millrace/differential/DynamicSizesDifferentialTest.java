package dev.millrace.differential;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.compiler.dynamic.StaticModule;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.verify.HloVerifier;
import dev.millrace.tensor.Literal;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class DynamicSizesDifferentialTest {
  @Test
  void staticModulesAgreeWithTheReferenceOrRefuse() {
    List<Boolean> answered =
        Differential.seeds(70)
            .boxed()
            .flatMap(seed -> DynamicSamples.generate(seed).stream())
            .map(DynamicSizesDifferentialTest::isAnswered)
            .toList();
    assertThat(answered).filteredOn(Boolean::booleanValue).hasSizeGreaterThan(answered.size() / 3);
  }

  private static boolean isAnswered(Sample sample) {
    Literal expected;
    Literal actual;
    try {
      expected = sample.evaluate();
      Optional<StaticModule> rewritten = StaticModule.of(sample.module());
      if (rewritten.isEmpty()) {
        return false;
      }
      StaticModule module = rewritten.get();
      assertThat(sample).satisfies(_ -> HloVerifier.verify(module.module()));
      actual = module.result(new Sample(module.module(), sample.arguments()).evaluate());
    } catch (HloException refused) {
      return false;
    }
    assertThat(Agreement.of(sample.results().getFirst()).difference(actual, expected))
        .as("%s", sample)
        .isEmpty();
    return true;
  }
}
