package dev.millrace.cli;

import dev.millrace.tensor.MillraceException;
import java.io.PrintWriter;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ScopeType;
import picocli.CommandLine.UnmatchedArgumentException;

/** The {@code millrace} command. Results go to standard output, and all else to standard error. */
@Command(
    name = "millrace",
    description = "Compiles and runs XLA's HLO.",
    scope = ScopeType.INHERIT,
    mixinStandardHelpOptions = true,
    versionProvider = MillraceCommand.Version.class,
    abbreviateSynopsis = true,
    sortOptions = false,
    usageHelpWidth = 100,
    usageHelpAutoWidth = true,
    exitCodeListHeading = "%nExit codes:%n",
    subcommands = {RunCommand.class, CheckCommand.class, OptimizeCommand.class, BenchCommand.class})
public final class MillraceCommand {
  private static final List<String> HELP = List.of("--help", "--version");

  private MillraceCommand() {}

  /** Whether a command line asks for the service: by {@code serve}, or by naming no command. */
  public static boolean asksToServe(List<String> arguments) {
    return arguments.isEmpty()
        || ((arguments.getFirst().equals("serve") || arguments.getFirst().startsWith("--"))
            && arguments.stream().noneMatch(it -> HELP.contains(it) || it.equals("-h")));
  }

  /** Runs any command but {@code serve}, and returns its exit code. */
  public static int execute(List<String> arguments, PrintWriter out, PrintWriter err) {
    CommandLine command =
        new CommandLine(new MillraceCommand())
            .addSubcommand(new ServeCommand())
            .setOut(out)
            .setErr(err)
            .setExpandAtFiles(false)
            .setCaseInsensitiveEnumValuesAllowed(true)
            .setParameterExceptionHandler((problem, _) -> misused(problem))
            .setExecutionExceptionHandler((problem, _, _) -> failed(problem, err));
    command.getCommandSpec().usageMessage().exitCodeList(Exit.descriptions());
    int code = command.execute(arguments.toArray(String[]::new));
    if (out.checkError() && code == Exit.SUCCESS.code()) {
      err.println("error: could not write to standard output");
      code = Exit.FAILED.code();
    }
    err.flush();
    return code;
  }

  private static int misused(ParameterException problem) {
    CommandLine command = problem.getCommandLine();
    PrintWriter err = command.getErr();
    err.println("error: " + printable(Objects.toString(problem.getMessage())));
    UnmatchedArgumentException.printSuggestions(problem, err);
    err.println("See '" + command.getCommandSpec().qualifiedName() + " --help'.");
    return Exit.USAGE.code();
  }

  static int failed(Exception problem, PrintWriter err) {
    if (problem instanceof ModuleFile.Diagnostic diagnostic) {
      err.println(printable(Objects.toString(diagnostic.getMessage())));
      return Exit.BAD_MODULE.code();
    }
    if (problem instanceof MillraceException refusal) {
      err.println("error: " + printable(Objects.toString(refusal.getMessage())));
      return Exit.of(refusal.fault()).code();
    }
    err.println("error: this is a bug in Millrace");
    problem.printStackTrace(err);
    return Exit.BUG.code();
  }

  /** Text from a module or a file must not steer the terminal. */
  static String printable(String text) {
    return Arrays.stream(text.split("\n", -1))
        .map(line -> line.replaceAll("\\p{C}", " "))
        .collect(Collectors.joining("\n"));
  }

  static final class Version implements CommandLine.IVersionProvider {
    @Override
    public String[] getVersion() {
      String version = MillraceCommand.class.getPackage().getImplementationVersion();
      return new String[] {"millrace " + Objects.requireNonNullElse(version, "(not packaged)")};
    }
  }
}
