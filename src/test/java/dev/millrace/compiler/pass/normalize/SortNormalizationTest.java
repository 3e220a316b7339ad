package dev.millrace.compiler.pass.normalize;

import static dev.millrace.compiler.pass.Rewrites.normalizing;
import static dev.millrace.compiler.pass.Rewrites.optimizing;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.compiler.pass.Rewrites;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.SortKey;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SortNormalizationTest {
  private static String sort(String sizes, String comparison) {
    return """
        less { a = s32[] parameter(0)  b = s32[] parameter(1)
          c = s32[] parameter(2)  d = s32[] parameter(3)
          %2$s }
        ENTRY main { x = s32[%1$s] parameter(0)  y = s32[%1$s] parameter(1)
          ROOT s = (s32[%1$s], s32[%1$s]) sort(x, y), dimensions={0}, is_stable=true, to_apply=less }
        """
        .formatted(sizes, comparison);
  }

  private static void assertKeyed(Rewrites rewrites, int sorts) {
    for (Instruction sort : rewrites.has(sorts, Opcode.SORT).all(Opcode.SORT)) {
      Attributes.Sort attributes = sort.attributes(Attributes.Sort.class);
      assertThat(attributes.dimension()).isEqualTo(sort.operand(0).arrayShape().rank() - 1);
      assertThat(SortKey.of(attributes.comparator())).isPresent();
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "r = pred[] compare(a, b), direction=LT",
        "r = pred[] compare(d, c), direction=LT",
        "f = s32[] add(a, c)  g = s32[] add(b, d)  r = pred[] compare(f, g), direction=GT"
      })
  void oneKeyIsOneSortAlongTheLastDimension(String comparison) {
    assertKeyed(optimizing(sort("19,3", comparison)), 1);
  }

  @Test
  void swappedOperandsDescend() {
    Instruction sort =
        normalizing(sort("9", "r = pred[] compare(b, a), direction=LT"))
            .all(Opcode.SORT)
            .getFirst();
    assertThat(SortKey.of(sort.attributes(Attributes.Sort.class).comparator()))
        .hasValueSatisfying(key -> assertThat(key.descending()).isTrue());
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "t = pred[] and(eq, next)  r = pred[] or(lt, t)",
        "r = pred[] select(eq, next, lt)"
      })
  void lexicographicKeysAreSuccessiveSorts(String combination) {
    String comparisons =
        """
        lt = pred[] compare(a, b), direction=LT  eq = pred[] compare(a, b), direction=EQ
        next = pred[] compare(c, d), direction=GT
        """;
    assertKeyed(optimizing(sort("40,2", comparisons + combination)), 2);
  }

  @ParameterizedTest
  @ValueSource(strings = {"1", "2", "13,2", "32", "37"})
  void anyOtherComparatorIsAStableNetwork(String sizes) {
    String bySubtraction =
        "s = s32[] subtract(a, b)  z = s32[] constant(0)  r = pred[] compare(s, z), direction=LT";
    optimizing(sort(sizes, bySubtraction)).hasNo(Opcode.SORT);
    normalizing(sort(sizes, "r = pred[] compare(a, b), direction=GE")).hasNo(Opcode.SORT);
  }

  @Test
  void topKIsTheStartOfASort() {
    normalizing("x = f32[2,9] parameter(0)  t = (f32[2,3], s32[2,3]) topk(x), k=3, largest=true")
        .gives(
            """
            greater { a = f32[] parameter(0)  b = f32[] parameter(1)
              c = s32[] parameter(2)  d = s32[] parameter(3)
              ROOT r = pred[] compare(a, b), direction=GT, type=TOTALORDER }
            ENTRY main { x = f32[2,9] parameter(0)  i = s32[2,9] iota(), iota_dimension=1
              s = (f32[2,9], s32[2,9]) sort(x, i), dimensions={1}, is_stable=true, to_apply=greater
              v = f32[2,9] get-tuple-element(s), index=0
              p = s32[2,9] get-tuple-element(s), index=1
              a = f32[2,3] slice(v), slice={[0:2], [0:3]}
              b = s32[2,3] slice(p), slice={[0:2], [0:3]}
              ROOT t = (f32[2,3], s32[2,3]) tuple(a, b) }
            """);
  }
}
