package dev.millrace.cli;

import dev.millrace.engine.Inspection;
import dev.millrace.engine.Limits;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Signature;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(name = "check", description = "Parses and verifies modules, and prints their signatures.")
final class CheckCommand implements Callable<Integer> {
  @Spec CommandSpec command = CommandSpec.create();

  @Parameters(
      arity = "1..*",
      paramLabel = "MODULE",
      description = "A program in any form; - is standard input.")
  List<Path> paths = List.of();

  @Mixin LimitOptions limitOptions = new LimitOptions();

  /** Goes on past a bad file, and exits as the first of them would. */
  @Override
  public Integer call() {
    Limits limits = limitOptions.limits();
    int code = Exit.SUCCESS.code();
    for (Path path : paths) {
      try {
        ModuleFile file = ModuleFile.read(path, limits);
        String report =
            file.name() + ": " + describe(file.with(program -> Inspection.of(program, limits)));
        command.commandLine().getOut().println(MillraceCommand.printable(report));
      } catch (ModuleFile.Diagnostic | MillraceException e) {
        int failure = MillraceCommand.failed(e, command.commandLine().getErr());
        code = code == Exit.SUCCESS.code() ? failure : code;
      }
    }
    return code;
  }

  private static String describe(Inspection module) {
    Signature signature = module.signature();
    StringBuilder text = new StringBuilder(signature.toString());
    signature.infeeds().forEach(shape -> text.append("\n  infeed ").append(shape));
    signature.outfeeds().forEach(shape -> text.append("\n  outfeed ").append(shape));
    if (module.replicaCount() > 1 || module.partitionCount() > 1) {
      text.append(
          "\n  replicas %d, partitions %d"
              .formatted(module.replicaCount(), module.partitionCount()));
    }
    return text.toString();
  }
}
