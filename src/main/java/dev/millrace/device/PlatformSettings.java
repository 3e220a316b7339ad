package dev.millrace.device;

import dev.millrace.tensor.HostMemory;
import java.nio.file.Path;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * What the operator chose for every platform.
 *
 * @param hostDevices how many virtual devices a platform in host memory has
 * @param memoryBytes the limit on a GPU's memory; absent, the platform picks one from what it has
 * @param hostMemory what all the platforms in host memory draw on together
 * @param cacheDirectory where machine code may be kept between starts
 * @param tensorFloat32 whether a GPU may round the inputs of f32 products whose precision allows it
 */
public record PlatformSettings(
    int hostDevices,
    OptionalLong memoryBytes,
    MemoryBudget hostMemory,
    Optional<Path> cacheDirectory,
    boolean tensorFloat32) {
  public static final int DEFAULT_HOST_DEVICES = 8;

  /** Without a limit, the host's platforms get half of what the machine or its container has. */
  public PlatformSettings(
      int hostDevices,
      OptionalLong memoryBytes,
      Optional<Path> cacheDirectory,
      boolean tensorFloat32) {
    this(
        hostDevices,
        memoryBytes,
        new MemoryBudget(memoryBytes.orElseGet(() -> HostMemory.machineBytes() / 2)),
        cacheDirectory,
        tensorFloat32);
  }
}
