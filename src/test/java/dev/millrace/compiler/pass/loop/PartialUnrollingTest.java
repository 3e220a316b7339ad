package dev.millrace.compiler.pass.loop;

import static dev.millrace.compiler.pass.Rewrites.optimizing;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.TripCount;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PartialUnrollingTest {
  @ParameterizedTest
  @CsvSource({
    "1, LT, 300, 1, 18",
    "16, LE, 510, 2, 16",
    "1, NE, -131, -1, 8",
    "1, LT, 100, 1, 100",
    "17, LT, 300, 1, 300"
  })
  void aLongRecurrenceOnAFewFloatsTakesFewerTrips(
      int size, String direction, int bound, int step, long trips) {
    String text =
        """
        more {
          p = (s32[], f32[%1$d], f32[600]) parameter(0)
          i = get-tuple-element(p), index=0
          go = compare(i, s32[] constant(%3$d)), direction=%2$s
        }
        turn {
          p = (s32[], f32[%1$d], f32[600]) parameter(0)
          i = get-tuple-element(p), index=0
          x = get-tuple-element(p), index=1
          v = get-tuple-element(p), index=2
          s = dynamic-slice(v, i), dynamic_slice_sizes={%1$d}
          t = tuple(add(i, s32[] constant(%4$d)), subtract(s, floor(x)), v)
        }
        ENTRY main {
          x = f32[%1$d] parameter(0)
          v = f32[600] parameter(1)
          l = while(tuple(s32[] constant(0), x, v)), condition=more, body=turn
          r = get-tuple-element(l), index=1
        }
        """
            .formatted(size, direction, bound, step);
    assertThat(TripCount.of(optimizing(text).all(Opcode.WHILE).getFirst())).hasValue(trips);
  }
}
