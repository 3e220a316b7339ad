package dev.millrace.backend.cuda;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.TestEngines;
import dev.millrace.testing.SharedCases;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;

/**
 * Compiles generated source with NVIDIA's own compiler, which {@code scripts/install-cuda-tools}
 * fetches. The programs take the four pairs of CUDA version and architecture in turn; {@code
 * -Dsample=all} gives every shared case to two of them.
 */
class NvrtcTest {
  static final Path TOOLS =
      Optional.ofNullable(System.getenv("MILLRACE_CUDA_TOOLS"))
          .map(Path::of)
          .orElse(Path.of(System.getProperty("user.home"), ".cache/millrace-cuda"));

  private static final Pattern SPILL = Pattern.compile("([1-9]\\d*) bytes spill stores");
  private static final boolean ALL = "all".equals(System.getProperty("sample"));

  @AutoClose private static final Engine ENGINE = TestEngines.on(new CudaBackend()).build();

  @TestFactory
  Stream<DynamicTest> samplesCompileWithoutSpills() {
    List<Samples.Sample> samples = Samples.all();
    return IntStream.range(0, samples.size())
        .mapToObj(
            n ->
                DynamicTest.dynamicTest(
                    samples.get(n).name(),
                    () -> assertThat(spilledBytes(samples.get(n).hlo(), n)).isZero()));
  }

  @TestFactory
  Stream<DynamicTest> sharedCasesCompile() {
    List<SharedCases.Case> cases = SharedCases.sample(5);
    return IntStream.range(0, cases.size())
        .mapToObj(
            n ->
                DynamicTest.dynamicTest(
                    cases.get(n).name(),
                    () -> {
                      long spilled = spilledBytes(cases.get(n).hlo(), n);
                      if (spilled > 0) {
                        System.out.println(cases.get(n).name() + " spills " + spilled + " bytes");
                      }
                    }));
  }

  @Test
  void aFailedCompileSaysWhy() {
    Nvrtc nvrtc = nvrtc(13);
    assertThatThrownBy(() -> nvrtc.compile("undeclared x;", 90)).hasMessageContaining("undeclared");
    assertThat(nvrtc.supports(90)).isTrue();
    assertThat(nvrtc.supports(35)).isFalse();
  }

  /** For these, as under CUDA 12.0, the parameters of a kernel end at 4,096 bytes. */
  @TestFactory
  Stream<DynamicTest> samplesCompileForTheOldestGpus() {
    return DynamicTest.stream(
        Samples.all().stream()
            .filter(it -> ALL || it.name().matches(".*600 arrays|scatter of 9 .*")),
        Samples.Sample::name,
        sample -> assertThat(nvrtc(12).compile(code(sample.hlo()), 60).cubin).isNotEmpty());
  }

  @Test
  void onlyCuda12CompilesForVolta() {
    assertThat(nvrtc(12).supports(70)).isTrue();
    assertThat(nvrtc(13).supports(Toolkit.OLDEST_ARCHITECTURE_OF_13)).isTrue();
    assertThat(nvrtc(13).supports(72)).isFalse();
  }

  /** NVIDIA's wheel has no search path in its library. This JVM has the builtins already. */
  @Test
  void findsItsBuiltinsUnderCudaHomeWithoutASearchPath(@TempDir Path home) throws Exception {
    String builtins = "lib/libnvrtc-builtins.so." + nvrtc(13).version();
    Files.createDirectory(home.resolve("lib"));
    Files.createSymbolicLink(home.resolve(builtins), TOOLS.resolve("13/" + builtins));
    try (FileChannel copy =
        FileChannel.open(
            Files.copy(TOOLS.resolve("13/lib/libnvrtc.so.13"), home.resolve("lib/libnvrtc.so.13")),
            StandardOpenOption.READ,
            StandardOpenOption.WRITE)) {
      // conda-forge's build has had the path added at its end.
      ByteBuffer end = ByteBuffer.allocate(1 << 20);
      long offset = copy.size() - end.capacity();
      copy.read(end, offset);
      int searchPath = new String(end.array(), ISO_8859_1).lastIndexOf("$ORIGIN");
      assertThat(searchPath).isPositive();
      copy.write(ByteBuffer.wrap("/absent".getBytes(ISO_8859_1)), offset + searchPath);
    }
    ProcessBuilder java =
        new ProcessBuilder(
                ProcessHandle.current().info().command().orElseThrow(),
                "-cp",
                System.getProperty("java.class.path"),
                CompileOnce.class.getName())
            .redirectErrorStream(true);
    java.environment().put("CUDA_HOME", home.toString());
    Process process = java.start();
    String output = process.inputReader().readAllAsString();
    assertThat(process.waitFor()).as(output).isZero();
  }

  static final class CompileOnce {
    public static void main(String[] arguments) {
      new Toolkit(13).nvrtc(List.of(90)).compile("__global__ void nothing() {}", 90);
    }
  }

  @Test
  void noTextOfTheUserReachesTheSource() {
    String hlo =
        """
        HloModule secret_module
        ENTRY secret_entry {
          secret_x = f32[4] parameter(0), metadata={op_name="secret */ #include <x>"}
          ROOT secret_y = f32[4] exponential(secret_x), metadata={source_file="secret.py"}
        }""";
    assertThat(code(hlo)).contains("expf(").doesNotContain("secret");
  }

  private static long spilledBytes(String hlo, int turn) {
    String code = code(hlo);
    long spilled = 0;
    for (int pair : ALL ? List.of(turn % 4, (turn + 1) % 4) : List.of(turn % 4)) {
      Nvrtc.Output output = nvrtc(pair < 2 ? 12 : 13).compile(code, pair % 2 == 0 ? 80 : 90);
      assertThat(output.cubin).startsWith(0x7f, 'E', 'L', 'F');
      spilled +=
          SPILL.matcher(output.log).results().mapToLong(m -> Long.parseLong(m.group(1))).sum();
    }
    return spilled;
  }

  private static String code(String hlo) {
    return ENGINE.executables().code(ENGINE.compile(hlo, CompileOptions.on("reference")), "cuda");
  }

  private static Nvrtc nvrtc(int version) {
    Optional<Nvrtc> library =
        Nvrtc.open("%s/%d/lib/libnvrtc.so.%d".formatted(TOOLS, version, version));
    String missing = "NVRTC " + version + " is not installed: run scripts/install-cuda-tools";
    assumeTrue(library.isPresent() || "true".equals(System.getenv("CI")), missing);
    return library.orElseThrow(() -> new AssertionError(missing));
  }
}
