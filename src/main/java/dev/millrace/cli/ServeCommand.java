package dev.millrace.cli;

import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;

/**
 * The help of {@code serve}, and its arguments as properties. The main class starts the service.
 */
@Command(
    name = "serve",
    description = {
      "Starts the service. This is also what happens when no command is named.",
      "With a PROGRAM it serves that as a model, named after its file or by --name. WEIGHTS are"
          + " safetensors or npz files, or a folder of them."
    },
    customSynopsis = "millrace serve [PROGRAM [WEIGHTS]... [--name=NAME]] [--PROPERTY=VALUE]...",
    footer = "%nAny Spring or Millrace property is an option, such as --server.port=9000.")
public final class ServeCommand {
  ServeCommand() {}

  /** Spring's arguments for a command line that asks for the service. */
  public static List<String> properties(List<String> arguments) {
    List<String> properties = new ArrayList<>();
    boolean named = !arguments.isEmpty() && arguments.getFirst().equals("serve");
    int files = 0;
    for (int i = named ? 1 : 0; i < arguments.size(); i++) {
      String word = arguments.get(i);
      if (word.equals("--name") && i + 1 < arguments.size()) {
        properties.add("--millrace.model.name=" + arguments.get(++i));
      } else if (word.startsWith("--") || !named) {
        properties.add(word.replaceFirst("^--name=", "--millrace.model.name="));
      } else if (files++ == 0) {
        properties.add("--millrace.model.program=" + word);
      } else {
        properties.add("--millrace.model.weights[" + (files - 2) + "]=" + word);
      }
    }
    return properties;
  }
}
