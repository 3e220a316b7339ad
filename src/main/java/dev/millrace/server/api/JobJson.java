package dev.millrace.server.api;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Job;
import dev.millrace.engine.JobStatus;
import dev.millrace.engine.Result;
import dev.millrace.server.http.Problem;
import dev.millrace.status.Progress;
import dev.millrace.tensor.MillraceException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/**
 * Shows jobs. What the request that made one asked for is in its labels, and outlasts a restart.
 */
@Component
final class JobJson {
  private static final String OUTPUT = "output";
  private static final String VERSION = "version";
  private static final String CACHED = "cached";
  private static final String COMPILE_MILLIS = "compileMillis";
  private static final String OWNED = "owned";

  /** For a list, where results of any size would be in the way. */
  record Brief(
      String id,
      JobStatus.State state,
      @JsonUnwrapped Outcome.ProgramJson program,
      boolean durable,
      List<Progress> replicas,
      Optional<Problem> problem) {}

  record Whole(@JsonUnwrapped Brief brief, @JsonUnwrapped Object results) {}

  private record NoResults(@Nullable Void results) {}

  private final Catalog catalog;

  JobJson(Catalog catalog) {
    this.catalog = catalog;
  }

  static Map<String, String> labels(ResolvedProgram program, OutputStyle output) {
    Map<String, String> labels = new HashMap<>();
    labels.put(OUTPUT, output.name());
    labels.put(CACHED, String.valueOf(program.compilation().cached()));
    labels.put(COMPILE_MILLIS, String.valueOf(program.compilation().compileMillis()));
    labels.put(OWNED, String.valueOf(program.owned()));
    program.version().ifPresent(version -> labels.put(VERSION, version.toString()));
    return labels;
  }

  OutputStyle output(Job job) {
    return OutputStyle.valueOf(job.labels().getOrDefault(OUTPUT, OutputStyle.DATA.name()));
  }

  Outcome outcome(Job job, Result result) {
    return new Outcome(
        program(job),
        Double.parseDouble(job.labels().getOrDefault(COMPILE_MILLIS, "0")),
        isOwned(job),
        result);
  }

  Whole json(Job job, JobStatus status, OutputStyle output) {
    status.result().ifPresent(result -> catalog.publish(result.values()));
    Optional<Object> results = status.result().map(it -> outcome(job, it).resultJson(output));
    return new Whole(brief(job, status), results.orElseGet(() -> new NoResults(null)));
  }

  Brief brief(Job job, JobStatus status) {
    return new Brief(
        job.id(),
        status.state(),
        program(job),
        job.isDurable(),
        status.replicas(),
        status.problem().map(it -> problem(job, it)));
  }

  private static Outcome.ProgramJson program(Job job) {
    return new Outcome.ProgramJson(
        job.executableId(),
        Optional.ofNullable(job.labels().get(VERSION)).map(Integer::valueOf),
        Boolean.parseBoolean(job.labels().get(CACHED)),
        job.platform());
  }

  private static boolean isOwned(Job job) {
    return Boolean.parseBoolean(job.labels().get(OWNED));
  }

  /** Only who may read the program gets an excerpt of it. */
  private static Problem problem(Job job, MillraceException failure) {
    return job.executable()
        .filter(_ -> isOwned(job))
        .map(Executable::program)
        .map(program -> Problem.of(failure, program))
        .orElseGet(() -> Problem.of(failure));
  }
}
