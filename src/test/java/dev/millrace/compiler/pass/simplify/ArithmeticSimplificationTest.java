package dev.millrace.compiler.pass.simplify;

import static dev.millrace.compiler.pass.Rewrites.optimizing;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.compiler.pass.Passes;
import dev.millrace.compiler.pass.Rewrites;
import dev.millrace.hlo.Opcode;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ArithmeticSimplificationTest {
  /** The text of {@code operation}, on a parameter {@code x} and a uniform constant {@code c}. */
  private static String apply(String type, String operation, String constant) {
    return """
        x = %1$s[32] parameter(0)  k = %1$s[] constant(%3$s)
        c = %1$s[32] broadcast(k), dimensions={}  ROOT y = %1$s[32] %2$s
        """
        .formatted(type, operation, constant);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          f32  | multiply(c, x)            | 1
          f32  | add(x, c)                 | -0
          bf16 | subtract(x, c)            | 0
          f64  | divide(x, c)              | 1
          f32  | maximum(c, x)             | -inf
          f16  | minimum(x, c)             | inf
          f32  | power(x, c)               | 1
          s32  | add(c, x)                 | 0
          u8   | and(x, c)                 | 255
          s64  | shift-right-logical(x, c) | 0
          pred | or(x, c)                  | false
          """)
  void dropsNeutralElements(String type, String operation, String constant) {
    optimizing(apply(type, operation, constant)).gives("x = %s[32] parameter(0)".formatted(type));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          f32 | multiply(x, c) | 0
          f32 | add(x, c)      | 0
          f32 | subtract(x, c) | -0
          f32 | subtract(x, x) | 0
          f32 | divide(x, x)   | 0
          f32 | divide(x, c)   | 3
          f16 | power(x, c)    | 0.5
          f16 | divide(x, c)   | 32768
          c64 | multiply(x, c) | (1, 0)
          s32 | divide(x, c)   | 4
          """)
  void keepsWhatOnlyLooksLikeAnIdentity(String type, String operation, String constant) {
    optimizing(apply(type, operation, constant)).gives(apply(type, operation, constant));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          f32 | divide(x, c)    | -8 | multiply(x, c)            | -0.125
          f32 | power(x, c)     | 2  | multiply(x, x)            | 0
          f32 | power(x, c)     | -1 | divide(c, x)              | 1
          u32 | divide(x, c)    | 4  | shift-right-logical(x, c) | 2
          u32 | remainder(x, c) | 4  | and(x, c)                 | 3
          """)
  void choosesCheaperOperations(String type, String from, String given, String to, String derived) {
    optimizing(apply(type, from, given)).gives(apply(type, to, derived));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "e = f32[32] exponential(x)  y = f32[32] log(e)",
        "h = bf16[32] convert(x)  y = f32[32] convert(h)",
        "i = s32[32] convert(x)  y = f32[32] convert(i)",
        "y = pred[32] compare(x, x), direction=EQ"
      })
  void keepsRoundTripsThatLoseSomething(String operations) {
    String text = "x = f32[32] parameter(0)  " + operations;
    optimizing(text).gives(text);
  }

  @ParameterizedTest
  @ValueSource(strings = {"-1.5", "-0.5", "0", "0.5", "1.5", "3", "4"})
  void smallPowersKeepTheirSpecialCases(String exponent) {
    optimizing(apply("f32", "power(x, c)", exponent)).hasNo(Opcode.POWER);
  }

  @Test
  void mergesProductsWhoseFactorsAreSwapped() {
    optimizing(
            "x = f32[9] parameter(0)  y = f32[9] parameter(1)  a = f32[9] multiply(x, y)"
                + "  b = f32[9] multiply(y, x)  ROOT c = f32[9] add(a, b)")
        .has(1, Opcode.MULTIPLY);
  }

  @Test
  void dropsLosslessRoundTripsAndDecidedSelects() {
    optimizing(
            """
            x = bf16[300] parameter(0)  w = f32[300] convert(x)  n = bf16[300] convert(w)
            i = s32[300] iota(), iota_dimension=0
            z = s32[] constant(0)  zeros = s32[300] broadcast(z), dimensions={}
            negative = pred[300] compare(i, zeros), direction=LT
            m = bf16[300] negate(x)
            ROOT y = bf16[300] select(negative, m, n)
            """)
        .gives("x = bf16[300] parameter(0)");
  }

  @Test
  void rangesAllowForOverflow() {
    optimizing(
            """
            i = s8[300] iota(), iota_dimension=0
            z = s8[] constant(0)  zeros = s8[300] broadcast(z), dimensions={}
            ROOT negative = pred[300] compare(i, zeros), direction=LT
            """)
        .has(1, Opcode.COMPARE);
  }

  @Test
  void splitsA64BitCounterWithout64BitArithmetic() {
    optimizing(
            """
            i = u64[300] iota(), iota_dimension=0
            k = u64[] constant(32)  c = u64[300] broadcast(k), dimensions={}
            n = u64[300] multiply(i, c)  h = u64[300] shift-right-logical(n, c)
            high = u32[300] convert(h)  low = u32[300] convert(n)
            ROOT y = u32[300] xor(low, high)
            """)
        .gives(
            """
            i = u32[300] iota(), iota_dimension=0
            k = u32[] constant(32)  c = u32[300] broadcast(k), dimensions={}
            ROOT n = u32[300] multiply(i, c)
            """);
  }

  @Test
  void foldsConstantsIntoABroadcast() {
    optimizing(
            "a = s32[2] constant({1, 2})  b = s32[2] constant({3, 2})  ROOT y = s32[2] add(a, b)")
        .gives("k = s32[] constant(4)  ROOT y = s32[2] broadcast(k), dimensions={}");
  }

  @Test
  void neverWritesOutALargeConstant() {
    String text =
        """
        i = f32[1000000,1000000] iota(), iota_dimension=0
        j = f32[1000000,1000000] iota(), iota_dimension=1
        ROOT y = f32[1000000,1000000] add(i, j)
        """;
    assertThat(Passes.run(Rewrites.parse(text), true).entry().instructions())
        .noneMatch(instruction -> instruction.opcode() == Opcode.CONSTANT);
  }

  @Test
  void computesEqualExpressionsOnceAcrossEqualReducers() {
    optimizing(
            """
            plus { p = f32[] parameter(0)  q = f32[] parameter(1)  ROOT s = f32[] add(p, q) }
            ENTRY main { x = f32[4] parameter(0)  z = f32[] constant(0)  z2 = f32[] constant(0)
              a = f32[] reduce(x, z), dimensions={0}, to_apply=sum
              b = f32[] reduce(x, z2), dimensions={0}, to_apply=plus
              ROOT y = f32[] multiply(a, b) }
            """)
        .has(1, Opcode.REDUCE);
  }

  @Test
  void aBarrierStopsRewritesAndThenGoes() {
    optimizing(
            "x = f32[4] parameter(0)  n = f32[4] negate(x)  b = f32[4] opt-barrier(n)"
                + "  ROOT y = f32[4] negate(b)")
        .gives("x = f32[4] parameter(0)  n = f32[4] negate(x)  ROOT y = f32[4] negate(n)");
  }
}
