package dev.millrace.server.metrics;

import dev.millrace.engine.Counters;
import dev.millrace.engine.Engine;
import dev.millrace.server.http.RequestMemory;
import dev.millrace.status.DeviceStatus;
import dev.millrace.tensor.HostMemory;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.time.Duration;
import java.util.function.Supplier;
import java.util.function.ToDoubleFunction;
import org.springframework.stereotype.Component;

/** Every meter is read when it is scraped, so measuring costs a request nothing. */
@Component
final class EngineMetrics implements MeterBinder {
  private final Engine engine;
  private final RequestMemory requests;

  EngineMetrics(Engine engine, RequestMemory requests) {
    this.engine = engine;
    this.requests = requests;
  }

  @Override
  public void bindTo(MeterRegistry registry) {
    bindCounters(new Meters<>(registry, Tags.empty(), engine::counters));
    for (DeviceStatus device : engine.devices()) {
      Tags tags = Tags.of("device", device.id(), "platform", device.platform());
      bindDevice(new Meters<>(registry, tags, () -> current(device)));
    }
  }

  private void bindCounters(Meters<Counters> meters) {
    meters.total("compilations", c -> (double) c.cache().compilations(), "outcome", "succeeded");
    meters.total("compilations", c -> (double) c.cache().failedCompilations(), "outcome", "failed");
    meters.total("compilation.seconds", c -> seconds(c.cache().compileTime()));
    meters.total("cache.hits", c -> (double) c.cache().hits());
    meters.total("cache.evictions", c -> (double) c.cache().evictions());
    meters.level("cache.entries", c -> c.cache().entries());
    meters.level("cache.bytes", c -> (double) c.cache().bytes());
    meters.total("executions", c -> (double) c.executions().succeeded(), "outcome", "succeeded");
    meters.total("executions", c -> (double) c.executions().failed(), "outcome", "failed");
    meters.total("execution.seconds", c -> seconds(c.executions().deviceTime()));
    meters.level("executions.running", c -> c.executions().running());
    meters.level("jobs", c -> c.jobs().queued(), "state", "queued");
    meters.level("jobs", c -> c.jobs().running(), "state", "running");
    meters.level("jobs", c -> c.jobs().ended(), "state", "ended");
    meters.level("infeed.queued.values", c -> c.jobs().infeedValues());
    meters.level("outfeed.queued.bytes", c -> (double) c.jobs().outfeedBytes());
    meters.level("buffers", Counters::buffers);
    meters.level("spare.memory.bytes", c -> (double) c.spareBytes());
    meters.level("request.memory.bytes", _ -> (double) requests.usedBytes());
    meters.level("host.memory.bytes", _ -> (double) HostMemory.heldBytes());
  }

  private static void bindDevice(Meters<DeviceStatus> meters) {
    meters.level("device.failed", d -> d.failure().isPresent() ? 1 : 0);
    meters.level("device.memory.used.bytes", d -> (double) d.memory().usedBytes());
    meters.level("device.memory.constant.bytes", d -> (double) d.memory().constantBytes());
    meters.level("device.memory.limit.bytes", d -> (double) d.memory().limitBytes());
    meters.total("stream.events", d -> (double) d.streams().created(), "event", "created");
    meters.total("stream.events", d -> (double) d.streams().reused(), "event", "reused");
    meters.total("stream.events", d -> (double) d.streams().dropped(), "event", "dropped");
    meters.level("streams", d -> d.streams().borrowed(), "state", "borrowed");
    meters.level("streams", d -> d.streams().idle(), "state", "idle");
    meters.total("transfers", d -> (double) d.transfers().toDevice(), "to", "device");
    meters.total("transfers", d -> (double) d.transfers().toHost(), "to", "host");
    meters.total("transfer.bytes", d -> (double) d.transfers().bytesToDevice(), "to", "device");
    meters.total("transfer.bytes", d -> (double) d.transfers().bytesToHost(), "to", "host");
    meters.total("transfers.rejected", d -> (double) d.transfers().rejected());
  }

  private DeviceStatus current(DeviceStatus first) {
    return engine.devices().stream().filter(d -> d.id().equals(first.id())).findAny().orElse(first);
  }

  private static double seconds(Duration time) {
    return (double) time.toNanos() / 1e9;
  }

  /** Registers meters that read one source. */
  private record Meters<T>(MeterRegistry registry, Tags tags, Supplier<T> source) {
    void level(String name, ToDoubleFunction<T> value, String... moreTags) {
      Gauge.builder("millrace." + name, () -> value.applyAsDouble(source.get()))
          .tags(tags.and(moreTags))
          .register(registry);
    }

    // Micrometer holds the object weakly; the registry outlives its meters.
    void total(String name, ToDoubleFunction<T> value, String... moreTags) {
      FunctionCounter.builder("millrace." + name, registry, _ -> value.applyAsDouble(source.get()))
          .tags(tags.and(moreTags))
          .register(registry);
    }
  }
}
