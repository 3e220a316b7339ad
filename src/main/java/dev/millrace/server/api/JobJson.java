package dev.millrace.server.api;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.millrace.engine.Compilation;
import dev.millrace.engine.Job;
import dev.millrace.engine.JobStatus;
import dev.millrace.engine.Result;
import dev.millrace.server.http.Problem;
import dev.millrace.status.Progress;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/** Shows jobs, with what the request that made each one asked for. */
@Component
final class JobJson {
  /** For a list, where results of any size would be in the way. */
  record Brief(
      String id,
      JobStatus.State state,
      @JsonUnwrapped Outcome.ProgramJson program,
      List<Progress> replicas,
      Optional<Problem> problem) {}

  record Whole(@JsonUnwrapped Brief brief, @JsonUnwrapped Object results) {}

  private record NoResults(@Nullable Void results) {}

  private record Submission(ResolvedProgram program, OutputStyle output) {}

  /** An entry goes when the engine has forgotten its job. */
  private final Cache<Job, Submission> submissions = Caffeine.newBuilder().weakKeys().build();

  private final Catalog catalog;

  JobJson(Catalog catalog) {
    this.catalog = catalog;
  }

  void remember(Job job, ResolvedProgram program, OutputStyle output) {
    submissions.put(job, new Submission(program, output));
  }

  OutputStyle output(Job job) {
    return submission(job).output();
  }

  Outcome outcome(Job job, Result result) {
    return new Outcome(submission(job).program(), result);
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
        new Outcome.ProgramJson(submission(job).program()),
        status.replicas(),
        status.problem().map(submission(job).program()::problem));
  }

  // A list can show a job a moment before its request has been noted.
  private Submission submission(Job job) {
    return Objects.requireNonNullElseGet(
        submissions.getIfPresent(job),
        () ->
            new Submission(
                new ResolvedProgram(
                    new Compilation(job.executable(), true, 0), Optional.empty(), false),
                OutputStyle.DATA));
  }
}
