package dev.millrace.testing;

import dev.millrace.frontend.Program;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Binary programs that JAX wrote. {@code write.py}, which lies beside them, has their source. */
public final class ExportedPrograms {
  public static final Path FOLDER = Path.of("src/test/resources/programs");

  /** A program, and what JAX got from it: JSON data for each argument and each result. */
  public record Recorded(String file, JsonNode arguments, JsonNode results) {
    @Override
    public String toString() {
      return file;
    }
  }

  private ExportedPrograms() {}

  public static byte[] bytes(String file) {
    try {
      return Files.readAllBytes(FOLDER.resolve(file));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public static Program program(String file) {
    return Program.of(bytes(file));
  }

  public static List<Recorded> recorded() throws IOException {
    return Files.readAllLines(FOLDER.resolve("cases.jsonl")).stream()
        .map(line -> JsonMapper.shared().readValue(line, Recorded.class))
        .toList();
  }
}
