package dev.millrace.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import java.nio.file.Path;
import java.util.Optional;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(name = "optimize", description = "Compiles a module, and prints what the compiler made.")
final class OptimizeCommand implements Runnable {
  enum Stage {
    HLO,
    PLAN,
    CPU,
    CUDA
  }

  @Spec CommandSpec command = CommandSpec.create();

  @Parameters(
      paramLabel = "MODULE",
      description = "A program in any form, or a dump folder; - is standard input.")
  Path path = Path.of("-");

  @Option(
      names = "--emit",
      paramLabel = "STAGE",
      description =
          "hlo (default): the module after the passes. plan: its kernels and buffers. cpu or cuda:"
              + " the generated code, for which no GPU is needed.")
  Stage stage = Stage.HLO;

  @Option(
      names = {"-o", "--output"},
      paramLabel = "FILE",
      description = "Writes to a file.")
  Optional<Path> output = Optional.empty();

  @Mixin DimensionOptions dimensions = new DimensionOptions();
  @Mixin DumpFolder dump = new DumpFolder();
  @Mixin LimitOptions limitOptions = new LimitOptions();

  @Override
  public void run() {
    output.ifPresent(LocalFiles::checkWritable);
    ModuleFile file = ModuleFile.read(dump.module(path), limitOptions.limits());
    String text;
    try (Engine engine = Engine.builder().limits(limitOptions.limits()).build();
        ProgressLine progress = new ProgressLine(command.commandLine().getErr())) {
      progress.show(() -> "compiling");
      text =
          file.with(
              hlo ->
                  emit(
                      engine,
                      engine.compile(hlo, CompileOptions.on("cpu")).specialize(dimensions.sizes)));
    }
    output.ifPresentOrElse(
        target -> LocalFiles.write(target, out -> out.write(text.getBytes(UTF_8))),
        () -> command.commandLine().getOut().print(text));
  }

  private String emit(Engine engine, Executable executable) {
    return switch (stage) {
      case HLO -> executable.optimized().hlo();
      case PLAN -> executable.optimized().plan().orElseThrow();
      case CPU -> engine.executables().code(executable, "cpu");
      case CUDA -> engine.executables().code(executable, "cuda");
    };
  }
}
