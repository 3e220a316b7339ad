package dev.millrace.server.metrics;

import dev.millrace.engine.Engine;
import dev.millrace.engine.model.Models;
import dev.millrace.engine.model.Usage;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.HashMap;
import java.util.Map;
import org.springframework.stereotype.Component;

/** Gives each version of each model its meters, for as long as the version exists. */
@Component
final class ModelMetrics implements MeterBinder {
  private final Models models;

  ModelMetrics(Engine engine) {
    this.models = engine.models();
  }

  @Override
  public void bindTo(MeterRegistry registry) {
    Map<String, Map<Usage, VersionMeters>> byModel = new HashMap<>();
    models.observe(name -> update(name, byModel, registry));
  }

  private synchronized void update(
      String model, Map<String, Map<Usage, VersionMeters>> byModel, MeterRegistry registry) {
    Map<Integer, Usage> versions = models.usage(model);
    Map<Usage, VersionMeters> meters = byModel.computeIfAbsent(model, _ -> new HashMap<>());
    // The old go first: a version can take the number of one that it replaces.
    meters.forEach(
        (usage, old) -> {
          if (!versions.containsValue(usage)) {
            old.remove();
          }
        });
    meters.keySet().retainAll(versions.values());
    versions.forEach(
        (number, usage) ->
            meters.computeIfAbsent(
                usage,
                _ ->
                    VersionMeters.register(
                        registry, Tags.of("model", model, "version", number.toString()), usage)));
    if (meters.isEmpty()) {
      byModel.remove(model);
    }
  }
}
