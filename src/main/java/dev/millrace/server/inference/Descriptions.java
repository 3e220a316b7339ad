package dev.millrace.server.inference;

import dev.millrace.engine.model.VersionStatus;
import dev.millrace.server.inference.ModelTensors.Slot;
import dev.millrace.status.VersionStatistics;
import dev.millrace.status.VersionStatistics.Tally;
import java.time.Instant;
import java.util.List;

/**
 * What the protocol says of a server and its models. The components have the protocol's names,
 * which are the same in its JSON and in its gRPC messages.
 */
public final class Descriptions {
  private Descriptions() {}

  public record ServerMetadata(String name, String version, List<String> extensions) {}

  public record ModelMetadata(
      String name,
      String platform,
      List<String> versions,
      List<TensorMetadata> inputs,
      List<TensorMetadata> outputs) {}

  public record TensorMetadata(String name, String datatype, List<Long> shape) {
    TensorMetadata(Slot slot) {
      this(slot.name(), slot.datatype(), slot.dimensions());
    }
  }

  /** The same in Triton's words, which its tools ask for. */
  public record ModelConfig(
      String name,
      String platform,
      int max_batch_size,
      List<TensorConfig> input,
      List<TensorConfig> output) {}

  public record TensorConfig(String name, String data_type, List<Long> dims) {
    TensorConfig(Slot slot) {
      this(slot.name(), "TYPE_" + slot.datatype(), slot.dimensions());
    }
  }

  /** One version, and why it is not ready if it is not. */
  public record IndexEntry(String name, String version, Readiness state, String reason) {
    IndexEntry(String name, VersionStatus version) {
      this(
          name,
          String.valueOf(version.number()),
          switch (version.state()) {
            case LOADED, STORED -> Readiness.READY;
            case LOADING -> Readiness.LOADING;
            case FAILED -> Readiness.UNAVAILABLE;
          },
          version.problem().orElse(""));
    }
  }

  public enum Readiness {
    READY,
    LOADING,
    UNAVAILABLE
  }

  public record ModelStatistics(List<StatisticsEntry> model_stats) {}

  public record StatisticsEntry(
      String name,
      String version,
      long last_inference,
      long inference_count,
      long execution_count,
      RequestTimes inference_stats,
      List<BatchTimes> batch_stats) {
    static StatisticsEntry of(String name, VersionStatus version) {
      VersionStatistics counted = version.statistics();
      List<BatchTimes> batches =
          counted.batches().entrySet().stream()
              .map(it -> new BatchTimes(it.getKey(), Time.NONE, new Time(it.getValue()), Time.NONE))
              .toList();
      // Each request of a batch has waited for all of it.
      Time compute =
          new Time(
              batches.stream().mapToLong(it -> it.batch_size * it.compute_infer.count).sum(),
              batches.stream().mapToLong(it -> it.batch_size * it.compute_infer.ns).sum());
      return new StatisticsEntry(
          name,
          String.valueOf(version.number()),
          counted.lastRequest().map(Instant::toEpochMilli).orElse(0L),
          counted.succeeded().count(),
          counted.executions(),
          new RequestTimes(
              new Time(counted.succeeded()),
              new Time(counted.failed()),
              new Time(counted.queue()),
              Time.NONE,
              compute,
              Time.NONE,
              Time.NONE,
              Time.NONE),
          batches);
    }
  }

  /**
   * Triton's tools expect all of these, though copies are not timed apart and nothing is cached.
   */
  public record RequestTimes(
      Time success,
      Time fail,
      Time queue,
      Time compute_input,
      Time compute_infer,
      Time compute_output,
      Time cache_hit,
      Time cache_miss) {}

  public record BatchTimes(
      int batch_size, Time compute_input, Time compute_infer, Time compute_output) {}

  public record Time(long count, long ns) {
    static final Time NONE = new Time(0, 0);

    Time(Tally tally) {
      this(tally.count(), tally.time().toNanos());
    }
  }
}
