package dev.millrace.differential;

import dev.millrace.engine.Engine;
import org.junit.jupiter.api.Test;

class BatchingDifferentialTest {
  @Test
  void eachRowEqualsARunByItself() {
    Differential.seeds(40).forEach(new Differential(Sample::evaluate)::checkBatch);
  }

  @Test
  void eachRowOfACompiledBatchEqualsARunByItself() {
    try (Engine engine = Engine.create()) {
      Differential.seeds(8).forEach(Differential.of(engine, "cpu", true)::checkBatch);
    }
  }
}
