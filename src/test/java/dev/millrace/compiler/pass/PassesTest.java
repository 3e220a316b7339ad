package dev.millrace.compiler.pass;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.verify.HloVerifier;
import dev.millrace.testing.SharedCases;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;

class PassesTest {
  @Test
  void aDotOfTwoTypesIsRewrittenLikeAnyOther() {
    Rewrites.optimizing(
            """
            x = f32[1,3,4] parameter(0)
            w = bf16[4,5] parameter(1)
            y = f32[1,3,5] dot(x, w), lhs_contracting_dims={2}, rhs_contracting_dims={0}
            """)
        .has(1, Opcode.DOT);
  }

  @TestFactory
  Stream<DynamicTest> sharedCasesKeepTheirValues() {
    return SharedCases.tests(
        _ -> true,
        shared -> {
          for (boolean optimize : List.of(false, true)) {
            HloModule output = Passes.run(shared.module(), optimize);
            HloVerifier.verify(output);
            new Rewrites(output).hasNo(Opcode.CALL, Opcode.FUSION, Opcode.BITCAST, Opcode.COPY);
            if (shared.isPlain()) {
              shared.assertResult(0, Rewrites.evaluate(output, shared.arguments().getFirst()));
            }
          }
        });
  }

  @Test
  void reportsEachPassThatChangesSomething() {
    List<String> stages = new ArrayList<>();
    HloModule module =
        Rewrites.parse(
            "x = f32[2] parameter(0)  c = f32[2] copy(x)  n = f32[2] negate(c)  y = f32[2] negate(n)");
    Passes.run(module, true, (name, _) -> stages.add(name));
    assertThat(stages).containsExactly("inlining", "identity-removal", "simplification");
  }

  @Test
  void stopsWhenItsThreadIsInterrupted() {
    HloModule module = Rewrites.parse("x = f32[2] parameter(0)");
    Thread.currentThread().interrupt();
    try {
      assertThatThrownBy(() -> Passes.run(module, true)).hasMessageContaining("interrupted");
    } finally {
      Thread.interrupted();
    }
  }

  @Test
  void aLongChainDoesNotOverflowTheStack() {
    StringBuilder text = new StringBuilder("v0 = s32[4,1] parameter(0)\n");
    for (int i = 1; i <= 100_000; i++) {
      text.append("v%d = s32[4,1] add(v%d, v0)\n".formatted(i, i - 1));
    }
    HloModule output = Passes.run(Rewrites.parse(text.toString()), true);
    assertThat(new Rewrites(output).all(Opcode.ADD).size()).isEqualTo(100_000);
  }
}
