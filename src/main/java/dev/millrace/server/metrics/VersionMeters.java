package dev.millrace.server.metrics;

import dev.millrace.engine.model.Usage;
import dev.millrace.status.VersionStatistics;
import io.micrometer.core.instrument.DistributionSummary;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.Timer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.ToDoubleFunction;
import java.util.function.ToLongFunction;
import java.util.stream.LongStream;

/** The meters of one version of a model. */
final class VersionMeters implements Usage.Observer {
  private static final String PREFIX = "millrace.model.";

  /** From a quarter of a millisecond to 16 seconds, each twice the last. */
  private static final Duration[] TIME_BUCKETS =
      LongStream.rangeClosed(0, 16)
          .mapToObj(doublings -> Duration.ofNanos(250_000L << doublings))
          .toArray(Duration[]::new);

  private final MeterRegistry registry;
  private final Tags tags;
  private final List<Meter> meters = new ArrayList<>();
  private final Timer requestTime;
  private final Timer queueTime;
  private final Timer computeTime;
  private final DistributionSummary batchSize;

  private VersionMeters(MeterRegistry registry, Tags tags) {
    this.registry = registry;
    this.tags = tags;
    requestTime = timer("request.duration");
    queueTime = timer("queue.duration");
    computeTime = timer("compute.duration");
    batchSize =
        DistributionSummary.builder(PREFIX + "batch.size")
            .serviceLevelObjectives(1, 2, 4, 8, 16, 32, 64)
            .tags(tags)
            .register(registry);
    meters.add(batchSize);
  }

  static VersionMeters register(MeterRegistry registry, Tags tags, Usage usage) {
    VersionMeters version = new VersionMeters(registry, tags);
    version.countRequests("succeeded", usage, it -> it.succeeded().count());
    version.countRequests("failed", usage, it -> it.failed().count());
    version.gauge("active.requests", usage, VersionStatistics::active);
    version.gauge("queued.requests", usage, VersionStatistics::queued);
    usage.observe(version);
    return version;
  }

  void remove() {
    meters.forEach(registry::remove);
  }

  @Override
  public void ended(boolean succeeded, Duration time) {
    if (succeeded) {
      requestTime.record(time);
    }
  }

  @Override
  public void dequeued(Duration waited) {
    queueTime.record(waited);
  }

  @Override
  public void executed(int requests, Duration time) {
    computeTime.record(time);
    batchSize.record(requests);
  }

  private Timer timer(String name) {
    Timer timer =
        Timer.builder(PREFIX + name)
            .serviceLevelObjectives(TIME_BUCKETS)
            .tags(tags)
            .register(registry);
    meters.add(timer);
    return timer;
  }

  private void countRequests(String outcome, Usage usage, ToLongFunction<VersionStatistics> count) {
    meters.add(
        FunctionCounter.builder(
                PREFIX + "requests", usage, it -> (double) count.applyAsLong(it.statistics()))
            .tags(tags.and("outcome", outcome))
            .register(registry));
  }

  private void gauge(String name, Usage usage, ToDoubleFunction<VersionStatistics> level) {
    meters.add(
        Gauge.builder(PREFIX + name, usage, it -> level.applyAsDouble(it.statistics()))
            .tags(tags)
            .register(registry));
  }
}
