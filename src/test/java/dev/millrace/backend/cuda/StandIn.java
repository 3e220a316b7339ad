package dev.millrace.backend.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Path;
import java.util.List;

/**
 * The stand-in GPUs of {@code src/test/native}. Their libraries carry NVIDIA's names, so once they
 * are loaded the production code finds them. That cannot be undone, and so the tests that use them
 * have a tag that gives them a JVM of their own.
 */
final class StandIn implements AutoCloseable {
  static final String TAG = "stand-in";
  static final int ILLEGAL_ADDRESS = 700;

  private static final NativeLibrary DRIVER = install();

  private final long seed = Long.getLong("seed", 1);

  /** A fresh machine. */
  StandIn(int gpus, int driverVersion, long bytesPerGpu) {
    DRIVER.call("standInReset", gpus, driverVersion, bytesPerGpu, seed);
  }

  StandIn(int gpus) {
    this(gpus, 13000, 4L << 30);
  }

  private static NativeLibrary install() {
    Path folder = Path.of("target/stand-in").toAbsolutePath();
    try {
      Process build =
          new ProcessBuilder("sh", "src/test/native/build", folder.toString())
              .redirectErrorStream(true)
              .start();
      List<String> output = build.inputReader().readAllLines();
      assertThat(build.onExit().join().exitValue()).as(String.join("\n", output)).isZero();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    NativeLibrary driver = NativeLibrary.open(folder + "/libcuda.so.1").orElseThrow();
    for (String name :
        List.of(
            "libnvrtc.so.12",
            "libnvrtc.so.13",
            "libcublas.so.12",
            "libcublas.so.13",
            "libcusolver.so.12")) {
      assertThat(NativeLibrary.open(folder + "/" + name)).isPresent();
    }
    return driver;
  }

  /** After {@code skip} more calls of a function, the next {@code times} give the status. */
  void fail(String function, int status, int skip, int times) {
    try (Arena arena = Arena.ofConfined()) {
      DRIVER.call("standInFail", arena.allocateFrom(function), status, skip, times);
    }
  }

  /** The next kernel to run loses its context. */
  void crashNextKernel() {
    crashNextKernel(ILLEGAL_ADDRESS);
  }

  void crashNextKernel(int status) {
    DRIVER.call("standInCrash", status);
  }

  /** Makes one GPU of another generation, such as 70. */
  void architecture(int ordinal, int architecture) {
    DRIVER.call("standInArchitecture", ordinal, architecture);
  }

  /** How often a function was called. The name {@code kernel} counts the kernels that ran. */
  long calls(String function) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment count = arena.allocate(ValueLayout.JAVA_LONG);
      DRIVER.call("standInCalls", arena.allocateFrom(function), count);
      return count.get(ValueLayout.JAVA_LONG, 0);
    }
  }

  String takeViolations() {
    return report("standInViolations");
  }

  String leaks() {
    return report("standInLeaks");
  }

  /** Fails if a rule was broken or something was not given back. */
  @Override
  public void close() {
    assertThat(takeViolations()).as("broken rules, with -Dseed=" + seed).isEmpty();
    assertThat(leaks()).as("leaks").isEmpty();
  }

  private static String report(String function) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment text = arena.allocate(4096);
      DRIVER.call(function, text, text.byteSize());
      return text.getString(0);
    }
  }
}
