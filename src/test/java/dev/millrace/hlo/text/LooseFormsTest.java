package dev.millrace.hlo.text;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.hlo.HloException;
import dev.millrace.testing.EveryPlatform;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What XLA's own parser takes, though its printer never writes it. */
class LooseFormsTest {
  private static final String MODULE =
      "HloModule m\n\nENTRY e {\n  x = s32[2] parameter(0)\n  ROOT y = negate(x)\n}\n";
  private static final String SAVED_GRAPH =
      """
      [ScheduleSyncTensorsGraph]
      TensorsGraphInfo:
        step (train.py:7)

      Root Hashes: (c0ffee)

      ## BEGIN_GRAPH
      MODULE
      Graph Hash: c0ffee

      ## END_GRAPH

      """;

  @AutoClose private static final EveryPlatform PLATFORMS = new EveryPlatform();

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          s32[3] {4, 5, 3} | y = concatenate(x, s32[1] constant(3)), dimensions={0}
          s32[2] {4, 5}    | y = add(x, s32[2] constant(0))
          s32[2] {4, 5}    | t = tuple(tuple(x)) u = get-tuple-element(t), index=0 y = get-tuple-element(u), index=0
          s32[1] {-4}      | d = s32[<=2] set-dimension-size(x, s32[] constant(1)), dimensions={0} y = s32[<=2] negate(s32[2] d)
          s32[] 9          | t = (s32[]) reduce(x, zero), dimensions={0}, to_apply=add y = get-tuple-element(t), index=0
          s32[] 9          | t = reduce(x, zero), dimensions={0}, to_apply=add y = get-tuple-element(t), index=0
          s32[1] {9}       | y = s32[1] reduce-window(x, zero), window={size=2}, to_apply=add
          s32[2] {0, 0}    | y = gather(s32[0] constant({}), x), offset_dims={}, collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1, slice_sizes={0}
          c64[0] {}        | y = fft(c64[0] constant({})), fft_type=IFFT, fft_length={4}
          """)
  void runs(String expected, String statements) {
    String hlo =
        """
        add { a = s32[] parameter(0)  b = s32[] parameter(1)  t = tuple(add(a, b)) }
        ENTRY e { x = s32[2] parameter(0)  zero = s32[] constant(0)  %s }
        """
            .formatted(statements);
    PLATFORMS.check(expected, hlo, "s32[2] {4, 5}");
  }

  @ParameterizedTest
  @ValueSource(strings = {"\n", "\r\n"})
  void aGraphThatPyTorchSavedRuns(String lineEnd) {
    String file = SAVED_GRAPH.replace("MODULE", MODULE).replace("\n", lineEnd);
    PLATFORMS.check("s32[2] {-4, -5}", file, "s32[2] {4, 5}");
  }

  @Test
  void aSecondModuleIsNamedWithItsLine() {
    assertSecondModuleAt(7, MODULE);
    assertSecondModuleAt(10, "```\n" + MODULE + "```\n");
    assertSecondModuleAt(26, SAVED_GRAPH.replace("MODULE", MODULE));
  }

  private static void assertSecondModuleAt(int line, String text) {
    assertThatThrownBy(() -> HloParser.parse(text + text))
        .hasMessageContaining("a second module")
        .extracting(error -> ((HloException) error).line())
        .isEqualTo(line);
  }

  @Test
  void whatIsAmbiguousOrEndlessIsRefused() {
    assertThatThrownBy(() -> HloParser.parse("c = f32[3] constant(1)"))
        .hasMessageContaining("one number cannot fill f32[3]");
    assertThatThrownBy(
            () ->
                HloParser.parse(
                    SAVED_GRAPH.replace("MODULE", "IR {\n  %0 = f32[] prim::Constant()\n}")))
        .hasMessageContaining("XLA_SAVE_TENSORS_FMT=hlo");
    String doubling =
        IntStream.range(0, 60)
            .mapToObj(i -> "t%d = tuple(t%d, t%2$d)\n".formatted(i + 1, i))
            .collect(Collectors.joining("", "t0 = tuple()\n", ""));
    assertThatThrownBy(() -> HloParser.parse(doubling)).hasMessageContaining("must be written");
  }
}
