package dev.millrace.backend.cuda;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/** NVIDIA's run-time compiler of CUDA C. It needs no GPU. */
final class Nvrtc {
  private static final int OUT_OF_MEMORY = 1;
  private static final int LONGEST_LOG = 2000;

  private final NativeLibrary library;

  /** Machine code, and what the compiler said of it. */
  static final class Output {
    final byte[] cubin;
    final String log;

    private Output(byte[] cubin, String log) {
      this.cubin = cubin;
      this.log = log;
    }
  }

  private Nvrtc(NativeLibrary library) {
    this.library = library;
  }

  /**
   * Opens a path or a name. NVRTC asks the loader for its builtins by name when it first compiles.
   * The one in NVIDIA's wheel does not look beside itself, so they are loaded from there now.
   */
  static Optional<Nvrtc> open(String file) {
    Optional<Nvrtc> nvrtc = NativeLibrary.open(file).map(Nvrtc::new);
    nvrtc
        .map(it -> Path.of(file).resolveSibling("libnvrtc-builtins.so." + it.version()))
        .ifPresent(builtins -> NativeLibrary.open(builtins.toString()));
    return nvrtc;
  }

  /**
   * The options for an architecture such as 90. A cubin, unlike PTX, also loads on a driver that is
   * older than the compiler. Contraction is off because it changes results.
   */
  static List<String> options(int architecture) {
    return List.of(
        "--gpu-architecture=sm_" + architecture,
        "--std=c++17",
        "--fmad=false",
        "--disable-warnings",
        "--ptxas-options=--verbose");
  }

  String version() {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment major = arena.allocate(JAVA_INT);
      MemorySegment minor = arena.allocate(JAVA_INT);
      call("nvrtcVersion", major, minor);
      return major.get(JAVA_INT, 0) + "." + minor.get(JAVA_INT, 0);
    }
  }

  boolean supports(int architecture) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment count = arena.allocate(JAVA_INT);
      call("nvrtcGetNumSupportedArchs", count);
      MemorySegment all = arena.allocate(JAVA_INT, count.get(JAVA_INT, 0));
      call("nvrtcGetSupportedArchs", all);
      return all.elements(JAVA_INT).anyMatch(one -> one.get(JAVA_INT, 0) == architecture);
    }
  }

  Output compile(String source, int architecture) {
    return PlatformThreads.handOver(() -> compileHere(source, options(architecture)));
  }

  private Output compileHere(String source, List<String> options) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment handle = arena.allocate(ADDRESS);
      MemorySegment none = MemorySegment.NULL;
      MemorySegment name = arena.allocateFrom("millrace.cu");
      call("nvrtcCreateProgram", handle, arena.allocateFrom(source), name, 0, none, none);
      try {
        MemorySegment program = handle.get(ADDRESS, 0);
        MemorySegment strings = arena.allocate(ADDRESS, options.size());
        for (int n = 0; n < options.size(); n++) {
          strings.setAtIndex(ADDRESS, n, arena.allocateFrom(options.get(n)));
        }
        int status = library.call("nvrtcCompileProgram", program, options.size(), strings);
        String log = fetch(arena, program, "nvrtcGetProgramLog").getString(0);
        if (status != 0) {
          throw new MillraceException(
              status == OUT_OF_MEMORY ? Fault.BUSY : Fault.UNSUPPORTED,
              "NVRTC could not compile the generated kernels (status %d): %s"
                  .formatted(status, log.substring(0, Math.min(log.length(), LONGEST_LOG))));
        }
        return new Output(fetch(arena, program, "nvrtcGetCUBIN").toArray(JAVA_BYTE), log);
      } finally {
        call("nvrtcDestroyProgram", handle);
      }
    }
  }

  private MemorySegment fetch(Arena arena, MemorySegment program, String getter) {
    MemorySegment size = arena.allocate(JAVA_LONG);
    call(getter + "Size", program, size);
    MemorySegment bytes = arena.allocate(size.get(JAVA_LONG, 0));
    call(getter, program, bytes);
    return bytes;
  }

  private void call(String function, Object... arguments) {
    int status = library.call(function, arguments);
    if (status != 0) {
      throw new MillraceException(Fault.DEVICE_FAILED, function + " failed with status " + status);
    }
  }
}
