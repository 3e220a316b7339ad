package dev.millrace.runtime.lapack;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The C functions of the library in the jars of {@code org.bytedeco:openblas}. */
final class OpenBlas {
  /** The library has a fixed table of buffers, and ends the process when that runs out. */
  static final int MAX_CALLS = 48;

  private static final Logger log = LoggerFactory.getLogger(OpenBlas.class);

  /** Each needs those before it. Arm has no quadmath. */
  private static final List<String> FILES =
      List.of("libgcc_s.so.1", "libquadmath.so.0", "libgfortran.so.5", "libopenblas.so.0");

  private final SymbolLookup symbols;
  private final Map<String, MethodHandle> functions = new ConcurrentHashMap<>();
  private final Semaphore calls = new Semaphore(MAX_CALLS);

  private static final class Loaded {
    static final Optional<OpenBlas> LIBRARY = load();
  }

  private OpenBlas(SymbolLookup symbols) {
    this.symbols = symbols;
    // Its own threads spin while they wait, which makes it several times slower on busy cores.
    call("openblas_set_num_threads", 1);
    // Each matrix has been checked already.
    call("LAPACKE_set_nancheck", 0);
  }

  /** The library, which the first call loads; empty if this machine has none that works. */
  static Optional<OpenBlas> get() {
    return Loaded.LIBRARY;
  }

  /**
   * Calls a function of integers and native segments. What a {@code void} one gives has no meaning.
   */
  int call(String name, Object... arguments) {
    MethodHandle function = functions.computeIfAbsent(name, _ -> link(name, arguments));
    enter();
    try {
      return (int) function.invokeExact(arguments);
    } catch (Throwable e) {
      throw new IllegalStateException("cannot call " + name, e);
    } finally {
      leave();
    }
  }

  /** A function that may be called between {@link #enter} and {@link #leave}. */
  MethodHandle link(String name, FunctionDescriptor signature) {
    return Linker.nativeLinker().downcallHandle(symbols.findOrThrow(name), signature);
  }

  void enter() {
    calls.acquireUninterruptibly();
  }

  void leave() {
    calls.release();
  }

  private MethodHandle link(String name, Object[] arguments) {
    MemoryLayout[] layouts =
        Arrays.stream(arguments)
            .map(it -> it instanceof MemorySegment ? ADDRESS : JAVA_INT)
            .toArray(MemoryLayout[]::new);
    return link(name, FunctionDescriptor.of(JAVA_INT, layouts))
        .asSpreader(Object[].class, arguments.length);
  }

  private static Optional<OpenBlas> load() {
    String machine = System.getProperty("os.name") + " " + System.getProperty("os.arch");
    String folder =
        switch (machine) {
          case "Linux amd64" -> "/org/bytedeco/openblas/linux-x86_64/";
          case "Linux aarch64" -> "/org/bytedeco/openblas/linux-arm64/";
          default -> null;
        };
    if (folder == null || OpenBlas.class.getResource(folder + FILES.getLast()) == null) {
      log.info("No OpenBLAS for {} is on the class path, so linear algebra is slower", machine);
      return Optional.empty();
    }
    try {
      Optional<SymbolLookup> last = Optional.empty();
      for (String file : FILES) {
        last = open(folder + file);
      }
      return last.map(OpenBlas::new);
    } catch (IOException | IllegalArgumentException | IllegalCallerException e) {
      log.warn("Cannot load OpenBLAS, so linear algebra is slower: {}", e.toString());
      return Optional.empty();
    }
  }

  /** A loaded library needs its file no longer, so nothing is left behind. */
  private static Optional<SymbolLookup> open(String resource) throws IOException {
    try (InputStream bytes = OpenBlas.class.getResourceAsStream(resource)) {
      if (bytes == null) {
        return Optional.empty();
      }
      Path file = Files.createTempFile("millrace-", ".so");
      try {
        try (var out = Files.newOutputStream(file)) {
          bytes.transferTo(out);
        }
        return Optional.of(SymbolLookup.libraryLookup(file, Arena.global()));
      } finally {
        Files.delete(file);
      }
    }
  }
}
