package dev.millrace.compiler.pass.loop;

import static dev.millrace.compiler.pass.Rewrites.optimizing;
import static dev.millrace.compiler.pass.Rewrites.parse;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.compiler.pass.Passes;
import dev.millrace.compiler.pass.Rewrites;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.TripCount;
import java.time.Duration;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ControlFlowSimplificationTest {
  /** A loop over a counter {@code i} and arrays {@code x} and {@code w}; the body defines y. */
  private static String counted(int trips, String body) {
    return """
        test { s = STATE parameter(0)  i = s32[] get-tuple-element(s), index=0
          n = s32[] constant(%d)  ROOT c = pred[] compare(i, n), direction=LT }
        step { s = STATE parameter(0)  i = s32[] get-tuple-element(s), index=0
          x = f32[99] get-tuple-element(s), index=1  w = f32[99] get-tuple-element(s), index=2
          one = s32[] constant(1)  j = s32[] add(i, one)
          %s
          ROOT t = STATE tuple(j, y, w) }
        ENTRY main { x = f32[99] parameter(0)  w = f32[99] parameter(1)  zero = s32[] constant(0)
          t = STATE tuple(zero, x, w)  l = STATE while(t), condition=test, body=step
          ROOT y = f32[99] get-tuple-element(l), index=1 }
        """
        .formatted(trips, body)
        .replace("STATE", "(s32[], f32[99], f32[99])");
  }

  @ParameterizedTest
  @CsvSource({
    "s32, 0, 'i, n', LT, 10, add, 3, 4",
    "s32, 0, 'i, n', LE, 9, add, 3, 4",
    "s32, 5, 'i, n', LT, 5, add, 1, 0",
    "s32, 9, 'i, n', GE, 0, subtract, 1, 10",
    "s32, 9, 'n, i', LT, 0, add, -2, 5",
    "u8, 0, 'i, n', NE, 250, add, 5, 50",
    "s32, 0, 'i, n', NE, 10, add, 3,",
    "s32, 0, 'i, n', LT, 10, subtract, 1,",
    "s8, 0, 'i, n', LE, 127, add, 1,",
    "u32, 3, 'i, n', GE, 0, subtract, 1,"
  })
  void countsTripsUnlessTheCounterWouldWrap(
      String type, int start, String sides, String way, int bound, String op, int by, Long trips) {
    String text =
        """
        test { s = (T[]) parameter(0)  i = T[] get-tuple-element(s), index=0
          n = T[] constant(%d)  ROOT c = pred[] compare(%s), direction=%s }
        step { s = (T[]) parameter(0)  i = T[] get-tuple-element(s), index=0
          k = T[] constant(%d)  j = T[] %s(i, k)  ROOT t = (T[]) tuple(j) }
        ENTRY main { i = T[] constant(%d)  t = (T[]) tuple(i)
          ROOT l = (T[]) while(t), condition=test, body=step }
        """
            .formatted(bound, sides, way, by, op, start)
            .replace("T[]", type + "[]");
    assertThat(TripCount.of(parse(text).entry().root()))
        .isEqualTo(trips == null ? OptionalLong.empty() : OptionalLong.of(trips));
  }

  @Test
  void unrollsAFewCheapTrips() {
    optimizing(counted(2, "y = f32[99] multiply(x, w)"))
        .gives(
            """
            x = f32[99] parameter(0)  w = f32[99] parameter(1)
            a = f32[99] multiply(x, w)  ROOT b = f32[99] multiply(a, w)
            """);
  }

  @ParameterizedTest
  @CsvSource({"0, 0", "1, 0", "2, 1"})
  void keepsALoopWhoseBodyWouldNotFuse(int trips, int loops) {
    optimizing(counted(trips, "y = f32[99] reverse(x), dimensions={0}")).has(loops, Opcode.WHILE);
  }

  @Test
  void hoistsInvariantArithmetic() {
    Rewrites rewrites = optimizing(counted(20, "e = f32[99] tanh(w)  y = f32[99] multiply(x, e)"));
    assertThat(rewrites.has(1, Opcode.TANH).output().entry().instructions())
        .extracting(Instruction::opcode)
        .contains(Opcode.TANH, Opcode.WHILE);
  }

  @Test
  void carriesOnlyWhatChangesAndIsRead() {
    optimizing(
            """
            test { s = STATE parameter(0)  i = s32[] get-tuple-element(s), index=0
              n = s32[] constant(20)  ROOT c = pred[] compare(i, n), direction=LT }
            step { s = STATE parameter(0)  one = s32[] constant(1)
              i = s32[] get-tuple-element(s), index=0  twin = s32[] get-tuple-element(s), index=1
              p = (s32[], s32[]) get-tuple-element(s), index=2
              factor = s32[] get-tuple-element(p), index=0  x = s32[] get-tuple-element(p), index=1
              unread = s32[] get-tuple-element(s), index=3
              i2 = s32[] add(i, one)  twin2 = s32[] add(one, twin)  unread2 = s32[] add(unread, x)
              m = s32[] multiply(x, factor)  x2 = s32[] xor(m, twin)
              p2 = (s32[], s32[]) tuple(factor, x2)
              ROOT t = STATE tuple(i2, twin2, p2, unread2) }
            ENTRY main { x = s32[] parameter(0)  zero = s32[] constant(0)  three = s32[] constant(3)
              p = (s32[], s32[]) tuple(three, x)  t = STATE tuple(zero, zero, p, x)
              l = STATE while(t), condition=test, body=step
              ROOT y = (s32[], s32[]) get-tuple-element(l), index=2 }
            """
                .replace("STATE", "(s32[], s32[], (s32[], s32[]), s32[])"))
        .gives(
            """
            test { s = STATE parameter(0)  i = s32[] get-tuple-element(s), index=0
              n = s32[] constant(20)  ROOT c = pred[] compare(i, n), direction=LT }
            step { s = STATE parameter(0)  one = s32[] constant(1)  three = s32[] constant(3)
              i = s32[] get-tuple-element(s), index=0  x = s32[] get-tuple-element(s), index=1
              i2 = s32[] add(i, one)  m = s32[] multiply(x, three)  x2 = s32[] xor(m, i)
              ROOT t = STATE tuple(i2, x2) }
            ENTRY main { x = s32[] parameter(0)  zero = s32[] constant(0)  three = s32[] constant(3)
              t = STATE tuple(zero, x)  l = STATE while(t), condition=test, body=step
              y = s32[] get-tuple-element(l), index=1
              ROOT r = STATE tuple(three, y) }
            """
                .replace("STATE", "(s32[], s32[])"));
  }

  @Test
  void carriesTheRowsOfAStackedStateOnTheirOwn() {
    Rewrites rewrites =
        optimizing(
            counted(
                    20,
                    """
        a = f32[1,99] slice(x), slice={[0:1], [0:99]}  b = f32[1,99] slice(x), slice={[1:2], [0:99]}
        n = f32[1,99] negate(a)  slope = f32[2,99] concatenate(b, n), dimensions={0}
        y = f32[2,99] maximum(x, slope)
        """)
                .replace("f32[99]", "f32[2,99]"));
    assertThat(
            rewrites
                .all(Opcode.WHILE)
                .getFirst()
                .attributes()
                .computations()
                .getLast()
                .instructions())
        .extracting(Instruction::opcode)
        .doesNotContain(Opcode.SLICE, Opcode.CONCATENATE, Opcode.RESHAPE);
  }

  @Test
  void anExponentialTreeOfBranchesIsNotWrittenOut() {
    StringBuilder text = new StringBuilder("f0 { p = f32[] parameter(0)  s = f32[] sine(p) }");
    for (int level = 1; level <= 40; level++) {
      text.append(
          """
          %1$s f%2$d { p = f32[] parameter(0)  k = s32[] constant(0)
            a = f32[] conditional(k, p), branch_computations={f%3$d}
            b = f32[] conditional(k, a), branch_computations={f%3$d} }
          """
              .formatted(level == 40 ? "ENTRY" : "", level, level - 1));
    }
    Rewrites rewrites = new Rewrites(Passes.run(parse(text.toString()), true));
    assertThat(rewrites.all(Opcode.SINE).size()).isBetween(1, 40_000);
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void anEndlessLoopStaysEndless(boolean optimize) {
    String text =
        """
        test { s = s32[] parameter(0)  ROOT c = pred[] constant(true) }
        step { ROOT s = s32[] parameter(0) }
        ENTRY main { x = s32[] constant(0)  ROOT l = s32[] while(x), condition=test, body=step }
        """;
    try (Engine engine = Engine.create()) {
      Executable endless = engine.compile(text, CompileOptions.on("cpu").withHloPasses(optimize));
      assertThatThrownBy(() -> engine.invoke(endless).timeout(Duration.ofMillis(50)).run())
          .hasMessageContaining("its timeout");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"pred[] constant(false)", "s32[] constant(1)", "s32[] constant(-7)"})
  void inlinesTheBranchThatAConstantSelects(String selector) {
    optimizing(
            """
            f { p = f32[2] parameter(0)  ROOT r = f32[2] sine(p) }
            g { p = f32[2] parameter(0)  ROOT r = f32[2] cosine(p) }
            ENTRY main { x = f32[2] parameter(0)  k = %s
              ROOT c = f32[2] conditional(k, x, x), branch_computations={f, g} }
            """
                .formatted(selector))
        .gives("x = f32[2] parameter(0)  ROOT r = f32[2] cosine(x)");
  }
}
