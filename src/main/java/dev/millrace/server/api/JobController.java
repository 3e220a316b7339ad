package dev.millrace.server.api;

import dev.millrace.engine.Buffers;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Job;
import dev.millrace.engine.JobStatus;
import dev.millrace.engine.Jobs;
import dev.millrace.engine.Result;
import dev.millrace.engine.Value;
import dev.millrace.server.http.Exchange;
import dev.millrace.server.http.Options;
import dev.millrace.server.http.Routed;
import dev.millrace.server.http.Routed.To;
import dev.millrace.status.LoopState;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.LiteralFormat;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.DeleteMapping;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

@RestController
final class JobController {
  private final Jobs jobs;
  private final Buffers buffers;
  private final Catalog catalog;
  private final JobJson view;

  private record StateJson(long step, Object value) {}

  JobController(Engine engine, Catalog catalog, JobJson view) {
    this.buffers = engine.buffers();
    this.catalog = catalog;
    this.jobs = engine.jobs();
    this.view = view;
  }

  @GetMapping("/jobs")
  @Routed(To.ALL_JOBS)
  void list(Exchange exchange) throws IOException {
    exchange.query();
    exchange
        .reply()
        .json(
            jobs.list(exchange.owner()).stream()
                .map(job -> view.brief(job, job.status()))
                .toList());
  }

  @GetMapping("/jobs/{id}")
  @Routed(To.JOB)
  void get(@PathVariable String id, Exchange exchange) throws IOException {
    Options options = exchange.query("wait", "output");
    Job job = jobs.get(id, exchange.owner());
    OutputStyle output = OutputStyle.onHost(options, view.output(job));
    LiteralFormat format = exchange.reply().acceptedFormat();
    JobStatus status = job.await(exchange.patience(options, Duration.ZERO));
    if (format == LiteralFormat.JSON) {
      exchange.reply().json(view.json(job, status, output));
    } else {
      view.outcome(job, resultOf(status)).send(format, exchange.reply());
    }
  }

  @GetMapping("/jobs/{id}/state")
  @Routed(To.JOB_PART)
  void state(@PathVariable String id, Exchange exchange) throws IOException {
    Options options = exchange.query("replica", "output");
    Job job = jobs.get(id, exchange.owner());
    int replica = options.count("replica", 0).orElse(0);
    OutputStyle output = options.choice("output", OutputStyle.class).orElse(OutputStyle.DATA);
    LiteralFormat format = exchange.reply().acceptedFormat();
    LoopState state = job.state(replica);
    if (format != LiteralFormat.JSON) {
      exchange.reply().header("Millrace-Step", state.step()).literal(format, state.value());
      return;
    }
    Value value = Value.of(state.value());
    if (output == OutputStyle.BUFFERS) {
      String device = job.status().replicas().get(replica).device();
      value = buffers.uploadArrays(state.value(), device, exchange.owner());
      catalog.publish(List.of(value));
    }
    exchange.reply().json(new StateJson(state.step(), output.json(value)));
  }

  @PostMapping("/jobs/{id}/cancel")
  @Routed(To.JOB_PART)
  void cancel(@PathVariable String id, Exchange exchange) throws IOException {
    exchange.query();
    Job job = jobs.get(id, exchange.owner());
    exchange.reply().json(view.json(job, job.cancel(), view.output(job)));
  }

  @DeleteMapping("/jobs/{id}")
  @Routed(To.JOB)
  void delete(@PathVariable String id, Exchange exchange) throws IOException {
    exchange.query();
    if (jobs.deleteStranded(id, exchange.owner())) {
      exchange.reply().status(HttpStatus.NO_CONTENT);
      return;
    }
    Job job = jobs.get(id, exchange.owner());
    if (job.status().state().hasEnded()) {
      jobs.delete(job);
      exchange.reply().status(HttpStatus.NO_CONTENT);
    } else {
      exchange.reply().json(view.json(job, job.cancel(), view.output(job)));
    }
  }

  private static Result resultOf(JobStatus status) {
    return status
        .result()
        .orElseThrow(
            () ->
                new MillraceException(
                    Fault.WRONG_STATE,
                    "the job is "
                        + status.state()
                        + " and has no results; ask for JSON to see why"));
  }
}
