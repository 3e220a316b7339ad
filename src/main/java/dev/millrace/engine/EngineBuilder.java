package dev.millrace.engine;

import dev.millrace.device.PlatformSettings;
import dev.millrace.device.TransferSettings;
import dev.millrace.engine.store.EngineStore;
import dev.millrace.runtime.Backend;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import io.github.resilience4j.bulkhead.BulkheadConfig;
import io.github.resilience4j.bulkhead.BulkheadRegistry;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/** The settings of an {@link Engine}. Each has a default. */
public final class EngineBuilder {
  private static final BulkheadConfig DEFAULT_BULKHEAD =
      BulkheadConfig.custom().maxConcurrentCalls(32).maxWaitDuration(Duration.ofSeconds(1)).build();

  private Limits limits = Limits.DEFAULTS;
  private int hostDevices = PlatformSettings.DEFAULT_HOST_DEVICES;
  private Optional<String> defaultPlatform = Optional.empty();
  private TransferSettings transfers = TransferSettings.DEFAULTS;
  private BulkheadRegistry bulkheads = BulkheadRegistry.of(DEFAULT_BULKHEAD);
  private Optional<Path> storeDirectory = Optional.empty();
  private Optional<Path> cacheDirectory = Optional.empty();
  private boolean storeExecutables = true;
  private boolean suspendJobs = true;
  private boolean tensorFloat32;
  private List<Backend> backends = Backends.all();

  EngineBuilder() {}

  public EngineBuilder limits(Limits value) {
    limits = value;
    return this;
  }

  /** How many virtual devices {@code cpu} and {@code reference} each have. */
  public EngineBuilder hostDevices(int count) {
    if (count < 1) {
      throw new MillraceException(Fault.INVALID_ARGUMENT, "there must be at least one host device");
    }
    hostDevices = count;
    return this;
  }

  /** The platform for whatever names none, in place of the best that is usable. */
  public EngineBuilder defaultPlatform(String name) {
    defaultPlatform = Optional.of(name);
    return this;
  }

  /**
   * How values travel between the host and a device.
   *
   * @param separateStreams whether copies have streams of their own, and so overlap compute
   * @param packed whether the arrays of one value cross as one block, which suits many small ones
   */
  public EngineBuilder transfers(boolean separateStreams, boolean packed) {
    transfers =
        new TransferSettings(
            separateStreams, packed ? TransferSettings.Mode.LITERAL : TransferSettings.Mode.DIRECT);
    return this;
  }

  /** Where each device gets the bulkhead around its transfers, under the device's id. */
  public EngineBuilder bulkheads(BulkheadRegistry registry) {
    bulkheads = registry;
    return this;
  }

  /** Where models and executables are kept between starts. Without it nothing is written. */
  public EngineBuilder storeDirectory(Path directory) {
    storeDirectory = Optional.of(directory);
    return this;
  }

  /** False keeps only models in the store, and no program that was merely compiled or run. */
  public EngineBuilder storeExecutables(boolean value) {
    storeExecutables = value;
    return this;
  }

  /** False gives jobs that are not durable the grace of a shutdown, and then stops them. */
  public EngineBuilder suspendJobs(boolean value) {
    suspendJobs = value;
    return this;
  }

  /** Where back ends may keep machine code between starts. */
  public EngineBuilder cacheDirectory(Path directory) {
    cacheDirectory = Optional.of(directory);
    return this;
  }

  /** Lets a GPU use TF32 for the f32 products whose {@code operand_precision} allows it. */
  public EngineBuilder tensorFloat32(boolean allowed) {
    tensorFloat32 = allowed;
    return this;
  }

  /** The back ends that compile, best first, in place of those that come with Millrace. */
  EngineBuilder backends(List<Backend> value) {
    backends = List.copyOf(value);
    return this;
  }

  public Engine build() {
    return new Engine(this);
  }

  boolean suspendsJobs() {
    return suspendJobs;
  }

  Limits limits() {
    return limits;
  }

  Platforms newPlatforms() {
    PlatformSettings settings =
        new PlatformSettings(hostDevices, limits.deviceMemory(), cacheDirectory, tensorFloat32);
    return new Platforms(backends, defaultPlatform, settings, transfers, bulkheads);
  }

  EngineStore openStore() {
    return storeDirectory
        .map(path -> EngineStore.open(path, limits.get(Limit.STORE_SIZE)))
        .orElseGet(EngineStore::inMemory);
  }

  boolean storesExecutables() {
    return storeExecutables;
  }
}
