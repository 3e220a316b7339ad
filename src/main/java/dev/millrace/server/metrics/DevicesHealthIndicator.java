package dev.millrace.server.metrics;

import dev.millrace.engine.Engine;
import dev.millrace.status.DeviceStatus;
import java.util.LinkedHashMap;
import java.util.Map;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.stereotype.Component;

/**
 * A platform that this machine never had is only a detail. A device that has failed takes the
 * service out of readiness, because its work would fall to a slower platform until a restart.
 */
@Component
final class DevicesHealthIndicator implements HealthIndicator {
  private final Engine engine;

  DevicesHealthIndicator(Engine engine) {
    this.engine = engine;
  }

  @Override
  public Health health() {
    Map<String, String> failed = new LinkedHashMap<>();
    for (DeviceStatus device : engine.devices()) {
      device.failure().ifPresent(why -> failed.put(device.id(), why));
    }
    return (failed.isEmpty() ? Health.up() : Health.outOfService())
        .withDetail("defaultPlatform", engine.defaultPlatform())
        .withDetail("unavailablePlatforms", engine.unavailablePlatforms())
        .withDetail("failedDevices", failed)
        .build();
  }
}
