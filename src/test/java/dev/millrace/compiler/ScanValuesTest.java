package dev.millrace.compiler;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.compiler.pass.Passes;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.text.HloParser;
import dev.millrace.testing.EveryPlatform;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.Collectors;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ScanValuesTest {
  private static final int LENGTH = 150;

  @AutoClose private static final EveryPlatform PLATFORMS = new EveryPlatform();

  /** Ties go to the later term, and the initial value is one that wins some. */
  @ParameterizedTest
  @CsvSource({
    "150, 149, 0",
    "150, 0, 149",
    "150, 150, 0",
    "150, 0, 150",
    "160, 139, 3",
    "147, -3, 149",
    "200, 230, -20"
  })
  void aRunningMaximumKeepsItsIndexInLinearTime(int size, int low, int high) {
    int[] values = new Random(size + low).ints(LENGTH, 0, 40).toArray();
    int[] expected = new int[LENGTH + low + high - size + 1];
    for (int place = 0; place < expected.length; place++) {
      int best = 30;
      expected[place] = -1;
      for (int i = Math.max(0, place - low); i < Math.min(LENGTH, place - low + size); i++) {
        expected[place] = values[i] >= best ? i : expected[place];
        best = Math.max(best, values[i]);
      }
    }
    String hlo =
        """
        best {
          a = s32[] parameter(0)  i = s32[] parameter(1)
          b = s32[] parameter(2)  j = s32[] parameter(3)
          stays = compare(a, b), direction=GT
          ROOT r = tuple(select(stays, a, b), select(stays, i, j))
        }
        ENTRY main {
          x = s32[150] parameter(0)
          least = s32[] parameter(1)
          i = s32[150] iota(), iota_dimension=0
          r = reduce-window(x, i, least, s32[] constant(-1)), window={size=%d pad=%d_%d}, to_apply=best
          ROOT where = get-tuple-element(r), index=1
        }
        """
            .formatted(size, low, high);
    PLATFORMS.check(text(expected), hlo, text(values), "s32[] 30");
    assertOnlyShortWindows(hlo);
  }

  @ParameterizedTest
  @CsvSource({"149, 0", "0, 149"})
  void aRunningSumCountsItsInitialValueOnce(int low, int high) {
    String hlo =
        """
        add { a = s32[] parameter(0)  b = s32[] parameter(1)  ROOT s = add(a, b) }
        ENTRY main {
          one = s32[] parameter(0)
          x = s32[150] broadcast(one), dimensions={}
          ROOT r = reduce-window(x, s32[] constant(1000)), window={size=150 pad=%d_%d}, to_apply=add
        }
        """
            .formatted(low, high);
    int[] expected = new int[LENGTH];
    Arrays.setAll(expected, i -> 1000 + (low > 0 ? i + 1 : LENGTH - i));
    PLATFORMS.check(text(expected), hlo, "s32[] 1");
    assertOnlyShortWindows(hlo);
  }

  private static void assertOnlyShortWindows(String hlo) {
    assertThat(Passes.run(HloParser.parse(hlo), false).entry().instructions())
        .noneMatch(
            instruction ->
                instruction.attributes() instanceof Attributes.ReduceWindow reduce
                    && reduce.window().stream().anyMatch(window -> window.size() > 16));
  }

  private static String text(int[] values) {
    return Arrays.stream(values)
        .mapToObj(String::valueOf)
        .collect(Collectors.joining(", ", "s32[" + values.length + "] {", "}"));
  }
}
