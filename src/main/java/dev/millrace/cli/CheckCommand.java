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
      description = "A program in any form, or a dump folder; - is standard input.")
  List<Path> paths = List.of();

  @Mixin DumpFolder dump = new DumpFolder();
  @Mixin LimitOptions limitOptions = new LimitOptions();

  private int code = Exit.SUCCESS.code();

  /** Goes on past a bad file, and exits as the first of them would. */
  @Override
  public Integer call() {
    Limits limits = limitOptions.limits();
    for (Path path : paths) {
      attempt(() -> dump.modules(path).forEach(module -> attempt(() -> check(module, limits))));
    }
    return code;
  }

  private void check(Path path, Limits limits) {
    ModuleFile file = ModuleFile.read(path, limits);
    String report =
        file.name() + ": " + describe(file.with(program -> Inspection.of(program, limits)));
    command.commandLine().getOut().println(MillraceCommand.printable(report));
  }

  private void attempt(Runnable action) {
    try {
      action.run();
    } catch (ModuleFile.Diagnostic | MillraceException e) {
      int failure = MillraceCommand.failed(e, command.commandLine().getErr());
      code = code == Exit.SUCCESS.code() ? failure : code;
    }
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
