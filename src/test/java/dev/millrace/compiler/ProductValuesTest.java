package dev.millrace.compiler;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.engine.CompileOptions;
import dev.millrace.hlo.text.HloParser;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.testing.EveryPlatform;
import java.util.Arrays;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ProductValuesTest {
  @AutoClose private static final EveryPlatform PLATFORMS = new EveryPlatform();

  /** The expected values are those of jaxlib 0.10.2 on the CPU. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          f32      | 1.5, 1.5            | f32      | 1.5, 1.5 | s32  | 4
          f32      | 4097, 0             | f32      | 4097, 0  | s64  | 16785408
          f32      | 100, 1.5            | f32      | 2, 1.5   | s8   | 127
          f32      | -100, 1.5           | f32      | 2, 1.5   | u8   | 0
          f32      | 0.5, 0              | f32      | 0.5, 0   | pred | true
          bf16     | 255, 1.5            | bf16     | 255, 1.5 | s32  | 65024
          f16      | 300, 1.5            | f16      | 301, 1.5 | s32  | 2147483647
          f8e4m3fn | 1.5, 15             | f8e4m3fn | 1.5, 15  | s32  | 224
          s32      | 3, 3                | f32      | 1.5, 1.5 | s32  | 9
          s32      | 257, 0              | bf16     | 1, 0     | s32  | 256
          s32      | 257, 0              | bf16     | 1, 0     | f32  | 257
          s32      | 257, -256           | s32      | 1, 1     | bf16 | 0
          s32      | 16777217, -16777216 | s32      | 1, 1     | f32  | 0
          s32      | 100, 100            | s32      | 100, 100 | s8   | 32
          s32      | 1, 1                | s32      | 1, -1    | pred | false
          s8       | 16, 0               | s8       | 16, 0    | pred | false
          s8       | -1, 0               | u8       | 200, 0   | s32  | -200
          pred     | true, true          | pred     | 1, 1     | s32  | 2
          f32      | 257, -256           | f32      | 1, 1     | bf16 | 1
          f32      | 4097, 0             | f32      | 4097, 0  | f64  | 16785409
          f16      | 1025, -1024         | f16      | 1, 1     | bf16 | 0
          f16      | 1025, -1024         | bf16     | 1, 1     | f16  | 0
          f64      | 1.000000001, -1     | f64      | 1, 1     | c64  | (0, 0)
          """)
  void mixedTypesGiveWhatXlaGives(
      String left, String a, String right, String b, String result, String sum) {
    check(left, a, right, b, result, sum, "");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          f32  | 4097, -4096 | 4097, 4098 | f32  | 1     | dot_f64_f64_f64
          f16  | 1025, -1024 | 1, 1       | bf16 | 1     | dot_f16_f16_f32
          bf16 | 255, 1.5    | 255, 1.5   | s32  | 65027 | dot_bf16_bf16_f32
          """)
  void noProductIsLessPreciseThanItsAlgorithm(
      String type, String a, String b, String result, String sum, String algorithm) {
    check(type, a, type, b, result, sum, ", algorithm=" + algorithm);
  }

  @Test
  void anUnknownAlgorithmIsRefused() {
    assertThatThrownBy(
            () -> HloParser.parse("e { a = f32[] parameter(0) d = f32[] dot(a, a), algorithm=x }"))
        .hasMessageContaining("not supported: algorithm");
  }

  /** One row takes a fused loop, and 64 take a library kernel. */
  private static void check(
      String left, String a, String right, String b, String result, String sum, String extra) {
    for (String product :
        Arrays.asList(
            "dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
            "convolution(x, y), dim_labels=bf_io->bf")) {
      for (int size : new int[] {1, 64}) {
        String hlo =
            """
            ENTRY main {
              a = LEFT[2] parameter(0)
              b = RIGHT[2] parameter(1)
              rows = LEFT[SIZE,2] broadcast(a), dimensions={1}
              columns = RIGHT[2,SIZE] broadcast(b), dimensions={0}
              x = LEFT[SIZE,2] opt-barrier(rows)
              y = RIGHT[2,SIZE] opt-barrier(columns)
              p = RESULT[SIZE,SIZE] PRODUCT
              whole = RESULT[SIZE,SIZE] opt-barrier(p)
              ROOT corner = RESULT[1,1] slice(whole), slice={[0:1], [0:1]}
            }
            """
                .replace("LEFT", left)
                .replace("RIGHT", right)
                .replace("RESULT", result)
                .replace("SIZE", String.valueOf(size))
                .replace("PRODUCT", product + extra);
        PLATFORMS.check(
            result + "[1,1] {{" + sum + "}}",
            hlo,
            left + "[2] {" + a + "}",
            right + "[2] {" + b + "}");
      }
    }
  }

  /** The first weight of one output feature is infinite, in a window of 3 by 3. */
  @ParameterizedTest
  @CsvSource({
    "5, 3, 5, 1, pad=1_1x1_1 lhs_dilate=2x2, 9, 65, 16",
    "5, 16, 16, 1, pad=1_1x1_1, 5, 9, 16",
    "5, 3, 3, 3, pad=1_1x1_1, 5, 9, 16",
    "5, 1, 1, 1, lhs_dilate=2x2, 7, 33, 16",
    "0, 3, 5, 1, pad=2_2x2_2, 2, 4, 0"
  })
  void anInfiniteWeightMakesNanOfPaddingAndHoles(
      int size, int in, int out, int groups, String window, int places, long nans, long infinite) {
    String image = "f32[1,%d,%d,%d]".formatted(size, size, in);
    String kernel = "f32[3,3,%d,%d]".formatted(in / groups, out);
    String hlo =
        """
        ENTRY main {
          one = f32[] parameter(0)
          weight = f32[1,1,1,1] parameter(1)
          zero = s32[] constant(0)
          x = %s broadcast(one), dimensions={}
          ones = %s broadcast(one), dimensions={}
          k = %s dynamic-update-slice(ones, weight, zero, zero, zero, zero)
          ROOT y = f32[1,%d,%d,%d] convolution(x, k), window={size=3x3 %s},
            dim_labels=b01f_01io->b01f, feature_group_count=%d
        }
        """
            .formatted(image, kernel, kernel, places, places, out, window, groups);
    for (CompileOptions options : EveryPlatform.CONFIGURATIONS) {
      double[] values =
          ((ArrayLiteral) PLATFORMS.run(options, hlo, "f32[] 1", "f32[1,1,1,1] {{{{inf}}}}"))
              .toDoubles();
      assertThat(Arrays.stream(values).filter(Double::isNaN).count()).isEqualTo(nans);
      assertThat(Arrays.stream(values).filter(Double::isInfinite).count()).isEqualTo(infinite);
    }
  }
}
