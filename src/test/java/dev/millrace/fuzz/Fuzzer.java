package dev.millrace.fuzz;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.Jazzer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/**
 * Runs Jazzer, in a JVM of its own, on a class with a {@code public static void
 * fuzzerTestOneInput(byte[])}. {@code -Dfuzz.runs} and {@code -Dfuzz.seed} choose the inputs, and
 * one that fails is kept in {@code target/fuzz}.
 */
public final class Fuzzer {
  private static final int LONGEST_INPUT = 4096;

  private Fuzzer() {}

  /** Fails if the target throws, hangs or runs out of memory on a mutation of the samples. */
  public static void run(Class<?> target, List<byte[]> samples, int usualRuns, Path scratch)
      throws IOException, InterruptedException {
    run(target, "dev.millrace.**", samples, usualRuns, scratch);
  }

  /** The same, guided by some classes alone: instrumenting them takes most of a short run. */
  static void run(
      Class<?> target, String classes, List<byte[]> samples, int usualRuns, Path scratch)
      throws IOException, InterruptedException {
    Path corpus = Files.createDirectories(scratch.resolve("corpus"));
    for (int i = 0; i < samples.size(); i++) {
      Files.write(corpus.resolve("sample-" + i), samples.get(i));
    }
    Path findings = Files.createDirectories(Path.of("target", "fuzz")).toAbsolutePath();
    Path log = scratch.resolve("log");
    Process jazzer =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Xmx1g",
                "-XX:TieredStopAtLevel=1",
                "--enable-native-access=ALL-UNNAMED",
                "-XX:+EnableDynamicAgentLoading",
                "-cp",
                System.getProperty("java.class.path"),
                Jazzer.class.getName(),
                "--target_class=" + target.getName(),
                "--instrumentation_includes=" + classes,
                "--custom_hook_includes=" + classes,
                "--reproducer_path=" + scratch,
                "-artifact_prefix=" + findings + "/",
                "-seed=" + Integer.getInteger("fuzz.seed", 1),
                "-runs=" + Integer.getInteger("fuzz.runs", usualRuns),
                "-max_len=" + LONGEST_INPUT,
                "-timeout=60",
                corpus.toString())
            .redirectErrorStream(true)
            .redirectOutput(log.toFile())
            .start();
    try {
      int status = jazzer.waitFor();
      String output = new String(Files.readAllBytes(log), UTF_8);
      String ending = output.substring(Math.max(0, output.length() - 8000));
      assertThat(status).as(ending).isZero();
      assertThat(output).as(ending).contains("Instrumented dev.millrace.");
    } finally {
      jazzer.destroyForcibly();
    }
  }
}
