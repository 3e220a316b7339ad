package dev.millrace.runtime.lapack;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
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

  static final int ROW_MAJOR = 101;
  static final int COLUMN_MAJOR = 102;

  private static final int OUT_OF_MEMORY = -1010;
  private static final MemorySegment ZERO = Arena.global().allocateFrom(JAVA_DOUBLE, 0, 0);
  private static final MemorySegment ONE = Arena.global().allocateFrom(JAVA_FLOAT, 1, 0);
  private static final MemorySegment WIDE_ONE = Arena.global().allocateFrom(JAVA_DOUBLE, 1, 0);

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

  /** How CBLAS takes 0 or 1 of some type: a real by value, and a complex number by address. */
  static Object scalar(ElementType type, int value) {
    return switch (type) {
      case F32 -> (float) value;
      case F64 -> (double) value;
      default -> value == 0 ? ZERO : type == ElementType.C64 ? ONE : WIDE_ONE;
    };
  }

  /** Calls the routine for a matrix's type, on column-major arguments, and gives its status. */
  int lapack(ColumnMajor matrix, String name, Object... arguments) {
    Object[] all = new Object[arguments.length + 1];
    all[0] = COLUMN_MAJOR;
    System.arraycopy(arguments, 0, all, 1, arguments.length);
    int status = call("LAPACKE_" + matrix.letter() + name, all);
    if (status <= OUT_OF_MEMORY) {
      throw new MillraceException(
          Fault.TOO_LARGE,
          "the host has no memory for %s of %d by %d"
              .formatted(name, matrix.rows(), matrix.columns()));
    }
    if (status < 0) {
      throw new IllegalStateException(name + " refuses its argument " + -status);
    }
    return status;
  }

  /**
   * Calls a function of numbers and native segments. What a {@code void} one gives has no meaning.
   */
  int call(String name, Object... arguments) {
    MethodHandle function = functions.computeIfAbsent(name, _ -> link(name, arguments));
    calls.acquireUninterruptibly();
    try {
      return (int) function.invokeExact(arguments);
    } catch (Throwable e) {
      throw new IllegalStateException("cannot call " + name, e);
    } finally {
      calls.release();
    }
  }

  private MethodHandle link(String name, Object[] arguments) {
    MemoryLayout[] layouts =
        Arrays.stream(arguments).map(OpenBlas::layout).toArray(MemoryLayout[]::new);
    return Linker.nativeLinker()
        .downcallHandle(symbols.findOrThrow(name), FunctionDescriptor.of(JAVA_INT, layouts))
        .asSpreader(Object[].class, arguments.length);
  }

  private static MemoryLayout layout(Object argument) {
    return switch (argument) {
      case MemorySegment _ -> ADDRESS;
      case Float _ -> JAVA_FLOAT;
      case Double _ -> JAVA_DOUBLE;
      default -> JAVA_INT;
    };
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
