package dev.millrace.runtime;

import dev.millrace.compiler.plan.Target;
import dev.millrace.device.Device;
import dev.millrace.device.Platform;
import dev.millrace.device.PlatformSettings;
import dev.millrace.runtime.lapack.DenseSolver;
import dev.millrace.tensor.MillraceException;
import java.util.List;
import java.util.Optional;

/**
 * A kind of device and the generator of its kernels. Making one is cheap and needs no device, and
 * neither do {@link #target} and {@link #code}. Several threads may use one at once.
 */
public interface Backend {
  /** The platform's name in requests, such as {@code cpu}. */
  String name();

  Target target();

  /** Roughly the arithmetic that a device does in the time that it reads a byte of its memory. */
  default double flopsPerByte() {
    return 8;
  }

  /**
   * Finds the devices. It is called at most once.
   *
   * @throws MillraceException as unavailable, saying what is missing, if there are none to use
   */
  Platform open(PlatformSettings settings);

  /** Generates one kernel for each region. It is called only after {@link #open} has succeeded. */
  GeneratedCode compile(List<Region> regions);

  /** The library that solves large eigenproblems on one of its devices, if that has one. */
  default Optional<DenseSolver> solver(Device device) {
    return Optional.empty();
  }

  /** What {@link #compile} would generate, for people to read. */
  String code(List<Region> regions);
}
