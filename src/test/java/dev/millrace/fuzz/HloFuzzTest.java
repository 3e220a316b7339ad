package dev.millrace.fuzz;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatNoException;

import dev.millrace.backend.cpu.CpuBackend;
import dev.millrace.compiler.Compiler;
import dev.millrace.compiler.dynamic.StaticModule;
import dev.millrace.compiler.plan.Target;
import dev.millrace.compiler.shard.ShardUnrolling;
import dev.millrace.eval.Effects;
import dev.millrace.eval.Evaluator;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.text.HloParser;
import dev.millrace.hlo.text.HloPrinter;
import dev.millrace.hlo.text.SourceText;
import dev.millrace.hlo.verify.HloVerifier;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.RandomLiterals;
import dev.millrace.testing.EveryOpcode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Any text is refused with a place, or else prints back, evaluates and compiles. */
public class HloFuzzTest {
  private static final Target TARGET = new CpuBackend().target();
  private static final List<String> RARE_SPELLINGS =
      List.of(
          "```\nHloModule m, num_partitions=2\nFileNames\n1 \"a\"\nENTRY %e (p: s4[2]) -> s4[2] {\n"
              + "%p = s4[2]{0:E(4)} parameter(0)\nROOT %r = s4[2] abs(s4[2] %p) /* c */ }\n```",
          "'a = (f16[2], u64[]) constant(({nan(0x1), -1e-3}, 7))\\nb = tuple(s8[] constant(1))'",
          "a = f32[] parameter(0) b = f32[] collective-broadcast(a), replica_groups=[2,2]<=[2,2]T(1,0)"
              + " c = f32[] collective-broadcast(b), control-predecessors={a},"
              + " replica_groups=mesh['x'=4,'y'=2], device_ids=([8]) {'x':(2)2}",
          "a = f32[<=2] parameter(0) b = ((f32[2]), f32[2], s32[]) abs-start(a) c = abs-done(b)",
          "a = f32[3,3] parameter(0) b = (f32[3,3], s32[3], s32[]) custom-call(a),"
              + " custom_call_target=\"lapack_sgetrf_ffi\", backend_config={uplo = 76 : ui8}");

  @Test
  void survivesMutations(@TempDir Path scratch) throws Exception {
    List<byte[]> samples =
        Stream.of(
                EveryOpcode.modules().values().stream().map(HloPrinter::print),
                RARE_SPELLINGS.stream(),
                expandedForms())
            .flatMap(texts -> texts)
            .map(text -> text.getBytes(UTF_8))
            .toList();
    Fuzzer.run(HloFuzzTest.class, samples, 10_000, scratch);
  }

  @ParameterizedTest
  @MethodSource("expandedForms")
  void theExpandedFormsAreValid(String text) {
    HloModule module = HloParser.parse(text);
    HloVerifier.verify(module);
    assertThatNoException().isThrownBy(() -> compile(module));
  }

  static Stream<String> expandedForms() throws IOException {
    Path file = Path.of("src/test/resources/hlo/expanded-forms.hlo");
    return Arrays.stream(Files.readString(file).split("\n\n", -1));
  }

  public static void fuzzerTestOneInput(byte[] input) {
    String text = new String(input, UTF_8);
    HloModule module;
    try {
      module = HloParser.parse(text);
      HloVerifier.verify(module);
    } catch (HloException refusal) {
      assertThat(refusal.line()).isPositive();
      assertThat(SourceText.excerpt(text, refusal.line(), refusal.column())).hasSizeLessThan(200);
      return;
    }
    String printed = HloPrinter.print(module);
    assertThat(HloPrinter.print(HloParser.parse(printed))).isEqualTo(printed);
    Stream.<Runnable>of(() -> compile(module), () -> evaluateIfQuick(ShardUnrolling.apply(module)))
        .forEach(HloFuzzTest::succeedsOrRefuses);
  }

  private static void compile(HloModule written) {
    HloModule module = ShardUnrolling.apply(written);
    Compiler.compile(
        StaticModule.of(module).map(StaticModule::module).orElse(module), TARGET, true);
  }

  // The evaluator checks its bounds, so it shows what the verifier should not have let through.
  private static void evaluateIfQuick(HloModule module) {
    boolean quick =
        Compiler.estimateFlops(module) < 1_000_000
            && module.computations().stream()
                .flatMap(computation -> computation.instructions().stream())
                .allMatch(HloFuzzTest::isQuick);
    if (quick) {
      RandomLiterals random = new RandomLiterals(0);
      new Evaluator(Effects.none())
          .evaluate(
              module.entry(),
              module.entry().parameters().stream().map(p -> random.next(p.shape())).toList());
    }
  }

  private static boolean isQuick(Instruction instruction) {
    return instruction.opcode() != Opcode.WHILE
        && !instruction.hasEffect()
        && instruction.shape().leaves().stream().allMatch(leaf -> leaf.elementCount() < 10_000);
  }

  private static void succeedsOrRefuses(Runnable step) {
    try {
      step.run();
    } catch (MillraceException refusal) {
      assertThat(refusal.getMessage()).isNotBlank();
    }
  }
}
