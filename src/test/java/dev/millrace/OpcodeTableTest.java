package dev.millrace;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.backend.cpu.CpuBackend;
import dev.millrace.backend.cuda.CudaBackend;
import dev.millrace.compiler.Compiler;
import dev.millrace.compiler.dynamic.StaticModule;
import dev.millrace.compiler.plan.Target;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.expand.Desugaring;
import dev.millrace.status.PlacementReport;
import dev.millrace.testing.EveryOpcode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

/** Keeps {@code docs/opcodes.md} true. {@code -Ddocs.write=true} writes it anew. */
class OpcodeTableTest {
  private static final Path PAGE = Path.of("docs/opcodes.md");

  @Test
  void thePageMatchesTheCompiler() throws IOException {
    String page = page();
    if (Boolean.getBoolean("docs.write")) {
      Files.writeString(PAGE, page);
    }
    assertThat(PAGE).hasContent(page);
  }

  private static String page() {
    return """
      # Opcodes by platform

      Every opcode below runs on every platform, with all its attributes. Any that this page
      lacks is refused by name and line. [HLO text](hlo.md) has the element types and limits.

      | Entry | Meaning |
      |---|---|
      | evaluated | The plain evaluator computes it. |
      | compiled | It becomes kernels on the device, or needs none. |
      | host | The host computes it with the evaluator or [LAPACK](numerics.md#linear-algebra), between the device's kernels. The value is the same, but it is slower. Of a `while`, the host only decides whether to go on. |
      | runtime | The runtime moves its data between replicas, or between a job and its client. |

      The table comes from compiling one example of each opcode for each platform. Another form
      may still go to the host: a `cholesky` or a `triangular-solve` does unless it is `f32` or `f64`.
      To write this page anew,
      run `scripts/test -Dtest=OpcodeTableTest -Ddocs.write=true`.

      | Opcode | `reference` | `cpu` | `cuda` |
      |---|---|---|---|
      %s
      These are read as the opcodes above, and so are compiled: %s.

      ## Custom-call targets

      These are read as opcodes, or as the calls further below. `?` is a type letter: s, d, c or z.

      %s
      These stay calls, and those on one line are computed alike. ROCm's names are CUDA's, with `hip`
      for `cu`.

      %s"""
        .formatted(
            opcodes(),
            Desugaring.OPCODES.stream().sorted().collect(Collectors.joining("`, `", "`", "`")),
            Desugaring.targets().stream()
                .map(name -> "- `" + name.replaceFirst("^(blas|lapack)_.", "$1_?") + "`\n")
                .distinct()
                .collect(Collectors.joining()),
            targets());
  }

  private static String opcodes() {
    Map<Opcode, HloModule> examples = EveryOpcode.modules();
    Target cpu = new CpuBackend().target();
    Target cuda = new CudaBackend().target();
    return Arrays.stream(Opcode.values())
        .sorted(Comparator.comparing(Opcode::toString))
        .map(
            opcode ->
                opcode.group() == Opcode.Group.COLLECTIVE
                        || opcode.toString().matches("(.*feed|send|recv)(-done)?")
                    ? row(opcode, "runtime", "runtime", "runtime")
                    : row(
                        opcode,
                        "evaluated",
                        place(examples.get(opcode), cpu),
                        place(examples.get(opcode), cuda)))
        .collect(Collectors.joining());
  }

  private static String row(Opcode opcode, String... entries) {
    return "| `" + opcode + "` | " + String.join(" | ", entries) + " |\n";
  }

  private static String place(HloModule example, Target target) {
    HloModule module = StaticModule.of(example).map(StaticModule::module).orElse(example);
    PlacementReport report = Compiler.compile(module, target, true).placement();
    return report.clusters().stream().anyMatch(PlacementReport.Cluster::onHost)
        ? "host"
        : "compiled";
  }

  private static String targets() {
    return Arrays.stream(CustomCallTarget.values())
        .map(target -> "- `" + String.join("`, `", target.names()) + "`\n")
        .collect(Collectors.joining());
  }
}
