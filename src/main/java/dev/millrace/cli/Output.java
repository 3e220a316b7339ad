package dev.millrace.cli;

import dev.millrace.status.OutfeedPage;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.tensor.format.Json;
import dev.millrace.tensor.format.JsonLiteralWriter;
import dev.millrace.tensor.format.LiteralFormat;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import picocli.CommandLine;
import picocli.CommandLine.ParameterException;
import tools.jackson.core.JsonGenerator;

/**
 * Where a run's values go.
 *
 * @param printed how values are printed, if they are
 * @param file takes the results in their place; those of several replicas as a tuple
 */
record Output(PrintWriter out, Optional<JsonLiteralWriter> printed, Optional<Target> file) {
  record Target(Path path, LiteralFormat format) {}

  static Output parse(String choice, CommandLine command) {
    Optional<JsonLiteralWriter> printed =
        switch (choice) {
          case "none" -> Optional.empty();
          case "base64" -> Optional.of(JsonLiteralWriter.BASE64);
          case "summary" -> Optional.of(JsonLiteralWriter.SUMMARY);
          default -> Optional.of(JsonLiteralWriter.DATA);
        };
    Optional<Target> file =
        LiteralFormat.ofFileName(choice).map(format -> new Target(Path.of(choice), format));
    if (file.isEmpty() && !List.of("none", "base64", "summary", "data").contains(choice)) {
      throw new ParameterException(
          command,
          "--output must be data, base64, summary, none, or a file that ends in .npy, .npz,"
              + " .safetensors, .json, .pb or .bin");
    }
    file.ifPresent(target -> LocalFiles.checkWritable(target.path()));
    return new Output(command.getOut(), printed, file);
  }

  void checkHolds(Shape result) {
    try {
      file.ifPresent(target -> target.format().checkHolds(result));
    } catch (MillraceException e) {
      throw new MillraceException(Fault.INVALID_ARGUMENT, "--output: " + e.getMessage(), e);
    }
  }

  void writeResults(List<Literal> results) {
    if (file.isPresent()) {
      Literal all = results.size() == 1 ? results.getFirst() : new TupleLiteral(results);
      checkHolds(all.shape());
      LocalFiles.write(file.get().path(), stream -> file.get().format().write(all, stream));
    } else {
      printed.ifPresent(
          writer -> results.forEach(value -> line(json -> writer.write(value, json))));
    }
    flush();
  }

  void writeOutfeed(List<OutfeedPage.Entry> entries) {
    printed.ifPresent(writer -> entries.forEach(entry -> line(json -> write(entry, writer, json))));
    flush();
  }

  private static void write(OutfeedPage.Entry entry, JsonLiteralWriter writer, JsonGenerator json) {
    json.writeStartObject()
        .writeNumberProperty("replica", entry.replica())
        .writeNumberProperty("step", entry.step());
    writer.write(entry.value(), json.writeName("value"));
    json.writeEndObject();
  }

  private void line(Consumer<JsonGenerator> content) {
    try (JsonGenerator json = Json.generator(out)) {
      content.accept(json);
    }
    out.println();
  }

  /** An endless program stops when its reader has gone. */
  private void flush() {
    if (out.checkError()) {
      throw new MillraceException(Fault.CANCELLED, "could not write to standard output");
    }
  }
}
