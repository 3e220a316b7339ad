package dev.millrace.frontend.stablehlo;

import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.testing.EveryPlatform;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/** One of the programs in {@code operations.mlir}, whose comments say what it takes and gives. */
public record SampleProgram(String text) {
  public static List<SampleProgram> all() throws IOException {
    String file = Files.readString(Path.of("src/test/resources/stablehlo/operations.mlir"));
    return Arrays.stream(file.split("// -----\n", -1)).skip(1).map(SampleProgram::new).toList();
  }

  public List<Literal> arguments() {
    return notes("takes").map(EveryPlatform::array).toList();
  }

  public Literal result() {
    List<Literal> results = notes("gives").map(EveryPlatform::array).toList();
    return results.size() == 1 ? results.getFirst() : new TupleLiteral(results);
  }

  @Override
  public String toString() {
    return notes("name").findFirst().orElseThrow();
  }

  private Stream<String> notes(String key) {
    String start = "// " + key + ": ";
    return text.lines().filter(it -> it.startsWith(start)).map(it -> it.substring(start.length()));
  }
}
