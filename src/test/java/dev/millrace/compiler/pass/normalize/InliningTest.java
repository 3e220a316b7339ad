package dev.millrace.compiler.pass.normalize;

import static dev.millrace.compiler.pass.Rewrites.normalizing;
import static dev.millrace.compiler.pass.Rewrites.parse;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.compiler.pass.Passes;
import dev.millrace.compiler.pass.Rewrites;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.Fault;
import org.junit.jupiter.api.Test;

class InliningTest {
  @Test
  void inlinesCallsFusionsAndMaps() {
    normalizing(
            """
            negated { p = f32[4] parameter(0)  ROOT n = f32[4] negate(p) }
            pair { p = f32[4] parameter(0)
              n = f32[4] fusion(p), kind=kLoop, calls=negated
              ROOT t = (f32[4], f32[4]) tuple(p, n) }
            ENTRY main { x = f32[4] parameter(0)
              t = (f32[4], f32[4]) call(x), to_apply=pair
              n = f32[4] get-tuple-element(t), index=1
              unused = f32[4] exponential(n)
              ROOT m = f32[4] map(x, n), dimensions={0}, to_apply=max }
            """)
        .gives("x = f32[4] parameter(0)  n = f32[4] negate(x)  ROOT m = f32[4] maximum(x, n)");
  }

  @Test
  void inlinesInsideReducers() {
    normalizing(
            """
            outer { a = f32[] parameter(0)  b = f32[] parameter(1)
              ROOT c = f32[] call(a, b), to_apply=sum }
            ENTRY main { x = f32[4] parameter(0)  z = f32[] constant(0)
              ROOT r = f32[] reduce(x, z), dimensions={0}, to_apply=outer }
            """)
        .gives(
            """
            x = f32[4] parameter(0)  z = f32[] constant(0)
            ROOT r = f32[] reduce(x, z), dimensions={0}, to_apply=sum
            """);
  }

  @Test
  void keepsEachEffectOnceAndInOrder() {
    Rewrites.optimizing(
            """
            emit { p = f32[] parameter(0)  t = token[] after-all()
              ROOT o = token[] outfeed(p, t), outfeed_shape=f32[] }
            ENTRY main { x = f32[] parameter(0)  n = f32[] negate(x)
              a = token[] call(n), to_apply=emit
              b = token[] call(x), to_apply=emit
              c = token[] call(x), to_apply=emit
              ROOT r = f32[] copy(x) }
            """)
        .gives(
            """
            ROOT x = f32[] parameter(0)  n = f32[] negate(x)  t = token[] after-all()
            a = token[] outfeed(n, t), outfeed_shape=f32[]
            b = token[] outfeed(x, t), outfeed_shape=f32[]
            c = token[] outfeed(x, t), outfeed_shape=f32[]
            """);
  }

  @Test
  void copiesKeepTheLineOfTheirOriginal() {
    HloModule module = parse(callTree(1, 2));
    int line = module.computations().getFirst().root().origin().line();
    assertThat(Passes.run(module, false).entry().instructions())
        .filteredOn(instruction -> instruction.opcode() == Opcode.SINE)
        .hasSize(2)
        .allMatch(instruction -> instruction.origin().line() == line);
  }

  @Test
  void refusesAnExponentialCallTree() {
    HloModule module = parse(callTree(40, 2));
    assertThatThrownBy(() -> Passes.run(module, false))
        .isInstanceOfSatisfying(
            HloException.class, e -> assertThat(e.fault()).isEqualTo(Fault.TOO_LARGE))
        .hasMessageContaining("more than 2000000 instructions");
  }

  @Test
  void flattensADeepChainOfCalls() {
    assertThat(Passes.run(parse(callTree(60, 1)), true).entry().instructions())
        .extracting(Instruction::opcode)
        .containsExactly(Opcode.PARAMETER, Opcode.SINE);
  }

  private static String callTree(int depth, int callsPerLevel) {
    StringBuilder text =
        new StringBuilder("f0 { v0 = f32[] parameter(0)\n ROOT s = f32[] sine(v0) }\n");
    for (int level = 1; level <= depth; level++) {
      text.append(level == depth ? "ENTRY f" : "f").append(level);
      text.append(" { v0 = f32[] parameter(0)\n");
      for (int call = 1; call <= callsPerLevel; call++) {
        text.append("v%d = f32[] call(v%d), to_apply=f%d\n".formatted(call, call - 1, level - 1));
      }
      text.append("}\n");
    }
    return text.toString();
  }
}
