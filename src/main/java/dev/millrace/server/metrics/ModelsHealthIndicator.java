package dev.millrace.server.metrics;

import dev.millrace.engine.Engine;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.stereotype.Component;

/**
 * Keeps traffic away until the models of the store and the model directory are loaded. One that
 * cannot be loaded does not take the others down. Health needs no token, so it names none.
 */
@Component
record ModelsHealthIndicator(Engine engine) implements HealthIndicator {
  @Override
  public Health health() {
    return (engine.models().isReady() ? Health.up() : Health.outOfService()).build();
  }
}
