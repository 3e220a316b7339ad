package dev.millrace.backend.cuda;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The libraries of the CUDA toolkit that are installed here and that the driver can serve. */
record Toolkit(int driverVersion) {
  private static final Logger log = LoggerFactory.getLogger(Toolkit.class);
  private static final String CUSOLVER = "cusolver";
  private static final List<Integer> VERSIONS = List.of(13, 12);

  /** CUDA 13 has dropped the architectures before this one, in cuBLAS as in NVRTC. */
  static final int OLDEST_ARCHITECTURE_OF_13 = 75;

  /** The NVRTC that compiles for the most of these architectures; of two such, the newer. */
  Nvrtc nvrtc(List<Integer> architectures) {
    Nvrtc best = null;
    long most = -1;
    for (int version : versionsUpTo(driverVersion)) {
      Optional<Nvrtc> found =
          most == architectures.size()
              ? Optional.empty()
              : paths("nvrtc", version).flatMap(path -> Nvrtc.open(path).stream()).findFirst();
      long count = found.map(it -> architectures.stream().filter(it::supports).count()).orElse(-1L);
      if (count > most) {
        best = found.orElseThrow();
        most = count;
      }
    }
    if (best == null) {
      throw missing("nvrtc", driverVersion);
    }
    return best;
  }

  NativeLibrary cublas(List<Integer> architectures) {
    return library("cublas", newestFor(architectures));
  }

  /** It is optional, and large, so it is loaded only when it is first wanted. */
  Optional<NativeLibrary> cusolver(List<Integer> architectures) {
    Optional<NativeLibrary> found = find(CUSOLVER, newestFor(architectures));
    if (found.isEmpty()) {
      log.info("cuSOLVER is not installed, so large eigenproblems run on the host");
    }
    return found;
  }

  private int newestFor(List<Integer> architectures) {
    return architectures.stream().anyMatch(it -> it < OLDEST_ARCHITECTURE_OF_13)
        ? 12
        : driverVersion;
  }

  static NativeLibrary library(String name, int newest) {
    return find(name, newest).orElseThrow(() -> missing(name, newest));
  }

  private static Optional<NativeLibrary> find(String name, int newest) {
    return versionsUpTo(newest).stream()
        .flatMap(version -> paths(name, version))
        .flatMap(path -> NativeLibrary.open(path).stream())
        .findFirst();
  }

  private static List<Integer> versionsUpTo(int newest) {
    return VERSIONS.stream().filter(version -> version <= newest).toList();
  }

  /** The bare name comes first, for the system's loader to find. */
  private static Stream<String> paths(String name, int version) {
    List<String> folders = new ArrayList<>(List.of(""));
    Optional.ofNullable(System.getenv("CUDA_HOME"))
        .ifPresent(home -> folders.addAll(List.of(home + "/lib64/", home + "/lib/")));
    folders.add("/usr/local/cuda/lib64/");
    folders.add("/usr/local/cuda-" + version + "/lib64/");
    return folders.stream().map(folder -> folder + file(name, version));
  }

  private static String file(String name, int version) {
    // cuSOLVER's own version is one behind the toolkit's.
    return "lib" + name + ".so." + (name.equals(CUSOLVER) ? version - 1 : version);
  }

  private static MillraceException missing(String name, int newest) {
    List<String> files = versionsUpTo(newest).stream().map(it -> file(name, it)).toList();
    return new MillraceException(
        Fault.UNAVAILABLE,
        "cannot load %s: install it, and set CUDA_HOME or LD_LIBRARY_PATH"
            .formatted(String.join(" or ", files)));
  }
}
