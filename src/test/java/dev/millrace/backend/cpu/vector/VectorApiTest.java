package dev.millrace.backend.cpu.vector;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Each starts a JVM as users do, since the one that runs the tests has no C2. */
class VectorApiTest {
  private static final String EXPORT = "--add-exports=java.base/jdk.internal.module=ALL-UNNAMED";

  @Test
  void onceCompiledTheKernelsAllocateNothingAndGiveTheSameBits() throws Exception {
    assertThat(run("warm", EXPORT)).contains("path: VECTORS").doesNotContain("incubator modules");
  }

  @Test
  void aLibraryUserMayAddTheModule() throws Exception {
    assertThat(run("once", "--add-modules=jdk.incubator.vector")).contains("path: VECTORS");
  }

  @Test
  void withoutTheModuleArraysStandInAndTheLogNamesTheFlag() throws Exception {
    assertThat(run("once")).contains("path: ARRAYS", "--add-modules jdk.incubator.vector");
  }

  @Test
  void withoutC2ArraysStandIn() throws Exception {
    assertThat(run("once", EXPORT, "-XX:TieredStopAtLevel=1")).contains("path: ARRAYS");
  }

  private static String run(String mode, String... flags) throws Exception {
    List<String> command = new ArrayList<>(List.of(flags));
    command.addFirst(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(
        List.of(
            "--enable-native-access=ALL-UNNAMED",
            "-cp",
            System.getProperty("java.class.path"),
            PortablePrograms.class.getName(),
            mode));
    Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
    String output = new String(process.getInputStream().readAllBytes(), UTF_8);
    assertThat(process.waitFor()).as(output).isZero();
    return output;
  }
}
