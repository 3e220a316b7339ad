package dev.millrace.server.api;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.millrace.engine.Compilation;
import dev.millrace.engine.Job;
import dev.millrace.engine.JobStatus;
import dev.millrace.engine.Result;
import dev.millrace.server.http.Problem;
import dev.millrace.status.Progress;
import java.util.Objects;
import org.springframework.stereotype.Component;
import tools.jackson.core.JsonGenerator;

/** Shows jobs, with what the request that made each one asked for. */
@Component
final class JobJson {
  private record Submission(Compilation compilation, OutputStyle output) {}

  /** An entry goes when the engine has forgotten its job. */
  private final Cache<Job, Submission> submissions = Caffeine.newBuilder().weakKeys().build();

  private final Catalog catalog;

  JobJson(Catalog catalog) {
    this.catalog = catalog;
  }

  void remember(Job job, Compilation compilation, OutputStyle output) {
    submissions.put(job, new Submission(compilation, output));
  }

  OutputStyle output(Job job) {
    return submission(job).output();
  }

  Outcome outcome(Job job, Result result) {
    return new Outcome(submission(job).compilation(), result);
  }

  void write(Job job, JobStatus status, OutputStyle output, JsonGenerator json) {
    status.result().ifPresent(result -> catalog.publish(result.values()));
    json.writeStartObject();
    writeState(job, status, json);
    status
        .result()
        .ifPresentOrElse(
            result -> outcome(job, result).writeFields(output, json),
            () -> json.writeNullProperty("results"));
    json.writeEndObject();
  }

  /** For a list, where results of any size would be in the way. */
  void writeWithoutResults(Job job, JsonGenerator json) {
    json.writeStartObject();
    writeState(job, job.status(), json);
    json.writeEndObject();
  }

  private void writeState(Job job, JobStatus status, JsonGenerator json) {
    json.writeStringProperty("id", job.id()).writeStringProperty("state", status.state().name());
    Outcome.writeProgram(submission(job).compilation(), json);
    json.writeArrayPropertyStart("replicas");
    for (Progress replica : status.replicas()) {
      json.writeStartObject()
          .writeStringProperty("device", replica.device())
          .writeNumberProperty("infeedSteps", replica.infeedSteps())
          .writeNumberProperty("outfeedSteps", replica.outfeedSteps())
          .writeStringProperty("waitingOn", replica.waitingOn().orElse(null))
          .writeEndObject();
    }
    json.writeEndArray().writeName("problem");
    status
        .problem()
        .ifPresentOrElse(
            problem -> Problem.of(problem, job.executable().program()).write(json),
            json::writeNull);
  }

  // A list can show a job a moment before its request has been noted.
  private Submission submission(Job job) {
    return Objects.requireNonNullElseGet(
        submissions.getIfPresent(job),
        () -> new Submission(new Compilation(job.executable(), true, 0), OutputStyle.DATA));
  }
}
