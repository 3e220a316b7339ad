package dev.millrace;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millrace.cli.MillraceCommand;
import dev.millrace.cli.ServeCommand;
import dev.millrace.server.MillraceServer;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintWriter;
import java.util.List;

/** The jar's entry point: the service, or a command. */
public final class Millrace {
  private Millrace() {}

  public static void main(String[] arguments) {
    List<String> words = List.of(arguments);
    if (MillraceCommand.asksToServe(words)) {
      MillraceServer.start(ServeCommand.properties(words).toArray(String[]::new));
      return;
    }
    // A command reports for itself. Without Spring, the log would go to standard output.
    System.setProperty("slf4j.provider", "org.slf4j.helpers.NOP_FallbackServiceProvider");
    System.setProperty("slf4j.internal.verbosity", "WARN");
    // Not System.out, which hides that a reader has gone or a disk is full.
    PrintWriter out = new PrintWriter(new FileOutputStream(FileDescriptor.out), false, UTF_8);
    System.exit(MillraceCommand.execute(words, out, new PrintWriter(System.err, true, UTF_8)));
  }
}
