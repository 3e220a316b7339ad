package dev.millrace.server.api;

import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Job;
import dev.millrace.server.http.Exchange;
import dev.millrace.server.http.Options;
import dev.millrace.server.http.Routed;
import dev.millrace.server.http.Routed.To;
import dev.millrace.tensor.format.LiteralFormat;
import dev.millrace.tensor.format.Refusals;
import java.io.IOException;
import java.util.Locale;
import java.util.Map;
import java.util.function.BooleanSupplier;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

@RestController
@Routed(To.ANY_POD)
final class ExecutionController {
  private final Engine engine;
  private final Catalog catalog;
  private final JobJson jobs;

  ExecutionController(Engine engine, Catalog catalog, JobJson jobs) {
    this.engine = engine;
    this.catalog = catalog;
    this.jobs = jobs;
  }

  @PostMapping("/executions")
  void execute(Exchange exchange) throws IOException {
    LiteralFormat format;
    OutputStyle output;
    Outcome outcome;
    // A client that is slow to read its reply must not keep a model's version loaded.
    try (var request = ProgramRequest.toExecute(exchange, engine, catalog)) {
      Options options = request.options();
      output = options.choice("output", OutputStyle.class).orElse(OutputStyle.DATA);
      ResolvedProgram program = request.program().resolve();
      Executable executable = program.executable();
      InvocationReader.Prepared prepared =
          new InvocationReader(exchange, request, engine, new Values(catalog, exchange), executable)
              .read(output == OutputStyle.BUFFERS);
      if (wantsJob(exchange, options) || executable.signature().hasFeeds()) {
        Map<String, String> labels = JobJson.labels(program, output);
        accept(program.quoting(() -> prepared.submit().apply(labels)), output, exchange);
        return;
      }
      format = exchange.reply().acceptedFormat();
      checkFormat(format, executable, output, options);
      BooleanSupplier hungUp = exchange.watchForHangUp();
      outcome = new Outcome(program, program.quoting(() -> prepared.runUnless().apply(hungUp)));
    }
    if (output != OutputStyle.BUFFERS) {
      // They stay in memory for as long as the client takes to read them.
      outcome.result().values().forEach(value -> exchange.budget().charge(value.shape()));
    }
    catalog.publish(outcome.result().values());
    reply(exchange, format, outcome, output);
  }

  private void accept(Job job, OutputStyle output, Exchange exchange) throws IOException {
    catalog.publish(job);
    exchange
        .reply()
        .status(HttpStatus.ACCEPTED)
        .location("/jobs/" + job.id())
        .json(jobs.json(job, job.status(), output));
  }

  private static boolean wantsJob(Exchange exchange, Options options) {
    String preference = exchange.header("Prefer");
    return options.flag("async").orElse(false)
        || options.flag("durable").orElse(false)
        || (preference != null && preference.toLowerCase(Locale.ROOT).contains("respond-async"));
  }

  private static void checkFormat(
      LiteralFormat format, Executable executable, OutputStyle output, Options options) {
    if (format == LiteralFormat.JSON) {
      return;
    }
    format.checkHolds(executable.signature().result());
    if (output == OutputStyle.BUFFERS
        || output == OutputStyle.SUMMARY
        || InvocationReader.REPORTS.stream()
            .anyMatch(report -> options.flag(report).orElse(false))) {
      throw Refusals.invalid(
          "buffers, summaries and "
              + InvocationReader.REPORTS
              + " come as JSON, not as "
              + format.mediaType());
    }
  }

  private static void reply(
      Exchange exchange, LiteralFormat format, Outcome outcome, OutputStyle output)
      throws IOException {
    if (format == LiteralFormat.JSON) {
      exchange.reply().json(outcome.json(output));
    } else {
      outcome.send(format, exchange.reply());
    }
  }
}
