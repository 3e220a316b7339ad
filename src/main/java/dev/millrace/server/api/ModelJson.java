package dev.millrace.server.api;

import static com.fasterxml.jackson.annotation.JsonInclude.Include.NON_EMPTY;

import com.fasterxml.jackson.annotation.JsonInclude;
import dev.millrace.engine.model.ModelStatus;
import dev.millrace.engine.model.VersionStatus;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.OptionalInt;

/** A model, as one caller may see it. */
record ModelJson(
    String name,
    Optional<String> owner,
    List<String> callers,
    OptionalInt serving,
    List<VersionJson> versions,
    @JsonInclude(NON_EMPTY) List<Rejection> rejected,
    Counts statistics) {

  record VersionJson(
      int version,
      String executable,
      long weightBytes,
      boolean batching,
      @JsonInclude(NON_EMPTY) Optional<String> runsAlone,
      String state,
      @JsonInclude(NON_EMPTY) Optional<String> problem) {
    VersionJson(VersionStatus it) {
      this(
          it.number(),
          it.executable(),
          it.weightBytes(),
          it.batching(),
          it.runsAlone(),
          it.state().name().toLowerCase(Locale.ROOT),
          it.problem());
    }
  }

  record Rejection(int version, String problem) {}

  record Counts(long requests, long executions) {}

  ModelJson(ModelStatus it) {
    this(
        it.name(),
        it.owner(),
        it.callers(),
        it.serving(),
        it.versions().stream().map(VersionJson::new).toList(),
        it.rejected().entrySet().stream()
            .map(e -> new Rejection(e.getKey(), e.getValue()))
            .toList(),
        new Counts(
            it.versions().stream().mapToLong(v -> v.statistics().requests()).sum(),
            it.versions().stream().mapToLong(v -> v.statistics().executions()).sum()));
  }
}
