package dev.millrace.engine;

import dev.millrace.backend.reference.EvaluatorRunner;
import dev.millrace.device.Platform;
import dev.millrace.device.PlatformSettings;
import dev.millrace.device.SharedDevice;
import dev.millrace.device.TransferSettings;
import dev.millrace.device.host.HostPlatform;
import dev.millrace.runtime.Backend;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import io.github.resilience4j.bulkhead.BulkheadRegistry;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The platforms by name. Each looks for its devices when they are first wanted. */
final class Platforms implements AutoCloseable {
  static final String REFERENCE = EvaluatorRunner.PLATFORM;

  private static final Logger log = LoggerFactory.getLogger(Platforms.class);

  private final List<Backend> backends;
  private final Optional<String> chosenDefault;
  private final TransferSettings transfers;
  private final BulkheadRegistry bulkheads;
  private final Map<String, Entry> entries = new LinkedHashMap<>();

  private final class Entry {
    private final String name;
    private final Supplier<Platform> opener;
    private volatile @Nullable Platform platform;
    private List<SharedDevice> devices = List.of();
    private @Nullable String whyAbsent;

    Entry(String name, Supplier<Platform> opener) {
      this.name = name;
      this.opener = opener;
    }

    synchronized List<SharedDevice> devices() {
      if (platform == null && whyAbsent == null) {
        try {
          platform = opener.get();
          devices =
              platform.devices().stream()
                  .map(d -> new SharedDevice(name, d, bulkheads.bulkhead(d.id()), transfers))
                  .toList();
        } catch (MillraceException e) {
          whyAbsent = String.valueOf(e.getMessage());
          log.info("The {} platform is not available: {}", name, whyAbsent);
        }
      }
      return devices;
    }

    synchronized Optional<String> whyUnusable() {
      if (devices().isEmpty()) {
        return Optional.ofNullable(whyAbsent);
      }
      return devices.stream().anyMatch(device -> device.failure().isEmpty())
          ? Optional.empty()
          : devices.getFirst().failure().map(MillraceException::getMessage);
    }

    // Takes no lock: the timer must not wait while a GPU is being opened.
    Optional<Platform> opened() {
      return Optional.ofNullable(platform);
    }

    synchronized void close() {
      devices.forEach(SharedDevice::close);
      if (platform != null) {
        platform.close();
      }
      platform = null;
      devices = List.of();
      whyAbsent = "the engine is closed";
    }
  }

  Platforms(
      List<Backend> backends,
      Optional<String> chosenDefault,
      PlatformSettings settings,
      TransferSettings transfers,
      BulkheadRegistry bulkheads) {
    this.backends = backends;
    this.chosenDefault = chosenDefault;
    this.transfers = transfers;
    this.bulkheads = bulkheads;
    for (Backend backend : backends) {
      entries.put(backend.name(), new Entry(backend.name(), () -> backend.open(settings)));
    }
    entries.put(REFERENCE, new Entry(REFERENCE, () -> new HostPlatform(REFERENCE, settings)));
    chosenDefault.ifPresent(this::entry);
  }

  String defaultName() {
    return chosenDefault.orElseGet(
        () ->
            entries.values().stream()
                .filter(entry -> entry.whyUnusable().isEmpty())
                .map(entry -> entry.name)
                .findFirst()
                .orElse(REFERENCE));
  }

  /** The back end of a platform, whether it has devices here or not. The reference has none. */
  Optional<Backend> backend(String platform) {
    String name = entry(platform).name;
    return backends.stream().filter(backend -> backend.name().equals(name)).findFirst();
  }

  /** The devices of a platform that can be used. It never falls back on another. */
  List<SharedDevice> devices(String platform) {
    Entry entry = entry(platform);
    Optional<String> why = entry.whyUnusable();
    if (why.isPresent()) {
      throw new MillraceException(
          Fault.UNAVAILABLE, "the " + platform + " platform is not available: " + why.get());
    }
    return entry.devices();
  }

  /** A device that is in service, by its id, or the first such of a platform, by its name. */
  SharedDevice device(String name) {
    int colon = name.indexOf(':');
    List<SharedDevice> devices = devices(colon < 0 ? name : name.substring(0, colon));
    for (SharedDevice device : devices) {
      if (colon < 0 ? device.failure().isEmpty() : device.id().equals(name)) {
        device.checkInService();
        return device;
      }
    }
    throw new MillraceException(
        Fault.UNAVAILABLE, "there is no device '" + name + "'; its platform has " + devices);
  }

  List<SharedDevice> allDevices() {
    return entries.values().stream().flatMap(entry -> entry.devices().stream()).toList();
  }

  long spareBytes() {
    return opened().mapToLong(Platform::spareBytes).sum();
  }

  void releaseSpare(Duration unusedFor) {
    opened().forEach(platform -> platform.releaseSpare(unusedFor));
  }

  Map<String, String> unavailable() {
    Map<String, String> reasons = new LinkedHashMap<>();
    entries.forEach((name, entry) -> entry.whyUnusable().ifPresent(why -> reasons.put(name, why)));
    return reasons;
  }

  @Override
  public void close() {
    entries.values().forEach(Entry::close);
  }

  private Stream<Platform> opened() {
    return entries.values().stream().flatMap(entry -> entry.opened().stream());
  }

  private Entry entry(String name) {
    Entry entry = entries.get(name);
    if (entry == null) {
      throw new MillraceException(
          Fault.INVALID_ARGUMENT,
          "there is no platform '" + name + "'; use one of " + entries.keySet());
    }
    return entry;
  }
}
