package dev.millrace;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a user starts in a JVM of its own. */
@Timeout(120)
class EntryPointsTest {
  private static final Pattern JAVA_BLOCK = Pattern.compile("(?ms)^```java\\R(.*?)^```");

  @TempDir Path folder;

  @Test
  void theEmbeddingExampleCompilesAndRuns() throws Exception {
    assertThat(java("examples/Embed.java")).contains("f32[3] {1.0, 4.0, 9.0}");
  }

  @Test
  void theExampleOfAModelCompilesAndRuns() throws Exception {
    assertThat(java("examples/CallModel.java")).contains("[4.5, 4.5]");
  }

  @ParameterizedTest
  @ValueSource(strings = {"README.md", "docs/embedding.md"})
  void thePagesShowThoseExamples(String page) throws IOException {
    String example =
        Files.readString(Path.of("examples/Embed.java"))
            + Files.readString(Path.of("examples/CallModel.java"));
    assertThat(JAVA_BLOCK.matcher(Files.readString(Path.of(page))).results())
        .isNotEmpty()
        .allSatisfy(block -> assertThat(example).containsIgnoringWhitespaces(block.group(1)));
  }

  @Test
  void aCommandPrintsOnlyItsResultAndLoadsNoSpring() throws Exception {
    Path module = Files.writeString(folder.resolve("m.hlo"), "e { x = s32[] parameter(0) }");
    Path classes = folder.resolve("classes.log");
    String printed =
        java(
            "-Xlog:class+load:file=" + classes,
            Millrace.class.getName(),
            "run",
            module.toString(),
            "-7");
    assertThat(printed).isEqualToIgnoringNewLines("{\"shape\":\"s32[]\",\"data\":-7}");
    assertThat(Files.readAllLines(classes))
        .noneMatch(line -> line.contains("org.springframework."));
  }

  private String java(String... arguments) throws IOException, InterruptedException {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(List.of("-cp", System.getProperty("java.class.path")));
    command.addAll(List.of(arguments));
    Path errors = folder.resolve("errors.log");
    Process process = new ProcessBuilder(command).redirectError(errors.toFile()).start();
    String printed = new String(process.getInputStream().readAllBytes(), UTF_8);
    assertThat(process.waitFor()).as(Files.readString(errors)).isZero();
    return printed;
  }
}
