package dev.millrace.server.api;

import static com.fasterxml.jackson.annotation.JsonInclude.Include.NON_ABSENT;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.millrace.engine.Executable;
import dev.millrace.status.PlacementReport;
import dev.millrace.tensor.Shape;
import java.util.List;
import java.util.Optional;

/** An executable, with the names that stand for it. */
record ExecutableJson(
    String id,
    String module,
    String platform,
    boolean runHloPasses,
    List<String> names,
    List<Shape> parameters,
    List<String> parameterNames,
    Shape result,
    List<String> resultNames,
    List<Shape> infeeds,
    List<Shape> outfeeds,
    int replicaCount,
    int partitionCount,
    long kernelCount,
    long flops,
    long peakMemoryBytes) {

  record Compiled(@JsonUnwrapped ExecutableJson brief, boolean cached, double compileMillis) {}

  /** {@code unused} are the entries of its files that the program has no parameter for. */
  record Published(@JsonUnwrapped Compiled compiled, int version, List<String> unused) {}

  record Whole(
      @JsonUnwrapped ExecutableJson brief,
      @JsonInclude(NON_ABSENT) Optional<Placement> placement) {}

  record Placement(int copiesBefore, int copiesAfter, List<Cluster> clusters) {
    Placement(PlacementReport it) {
      this(it.copiesBefore(), it.copiesAfter(), it.clusters().stream().map(Cluster::new).toList());
    }
  }

  record Cluster(String computation, String side, List<String> instructions) {
    Cluster(PlacementReport.Cluster it) {
      this(it.computation(), it.onHost() ? "host" : "device", it.instructions());
    }
  }

  ExecutableJson(Executable it, List<String> names) {
    this(
        it.id(),
        it.original().name(),
        it.platform(),
        it.options().runHloPasses(),
        names,
        it.signature().parameters(),
        it.signature().parameterNames(),
        it.signature().result(),
        it.signature().resultNames(),
        it.signature().infeeds(),
        it.signature().outfeeds(),
        it.original().replicaCount(),
        it.original().partitionCount(),
        it.kernelCount(),
        (long) it.flops(),
        it.peakBytes());
  }
}
