package dev.millrace.server.api;

import dev.millrace.engine.Compilation;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Invocation;
import dev.millrace.engine.Job;
import dev.millrace.engine.Result;
import dev.millrace.engine.Value;
import dev.millrace.server.http.Exchange;
import dev.millrace.server.http.Options;
import dev.millrace.server.http.Problem;
import dev.millrace.server.http.Routed;
import dev.millrace.server.http.Routed.To;
import dev.millrace.tensor.format.LiteralFormat;
import dev.millrace.tensor.format.Refusals;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

@RestController
@Routed(To.ANY_POD)
final class ExecutionController {
  private static final List<String> REPORTS = List.of("compare", "findNonFinite", "profile");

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
    ProgramRequest request =
        new ProgramRequest(exchange, engine.executables(), catalog, InvocationReader.OPTIONS);
    Options options = request.options();
    OutputStyle output = options.choice("output", OutputStyle.class).orElse(OutputStyle.DATA);
    Compilation compilation = request.program().compile();
    Executable executable = compilation.executable();
    Invocation invocation =
        new InvocationReader(
                exchange,
                request,
                engine,
                new Values(catalog, exchange),
                executable,
                boundArguments(exchange, options))
            .read()
            .keepOnDevice(output == OutputStyle.BUFFERS);
    if (wantsJob(exchange, options) || executable.signature().hasFeeds()) {
      Job job = Problem.quoting(executable.program(), invocation::submit);
      jobs.remember(job, compilation, output);
      catalog.publish(job);
      exchange
          .reply()
          .status(HttpStatus.ACCEPTED)
          .location("/jobs/" + job.id())
          .json(jobs.json(job, job.status(), output));
    } else {
      LiteralFormat format = exchange.reply().acceptedFormat();
      checkFormat(format, executable, output, options);
      invocation.cancelWhen(exchange.watchForHangUp());
      Result result = Problem.quoting(executable.program(), invocation::run);
      if (output != OutputStyle.BUFFERS) {
        // They stay in memory for as long as the client takes to read them.
        result.values().forEach(value -> exchange.budget().charge(value.shape()));
      }
      catalog.publish(result.values());
      reply(exchange, format, new Outcome(compilation, result), output);
    }
  }

  private Map<Integer, Value> boundArguments(Exchange exchange, Options options) {
    return options
        .text("executable")
        .map(name -> catalog.bound(name, catalog.executable(name), exchange))
        .orElse(Map.of());
  }

  private static boolean wantsJob(Exchange exchange, Options options) {
    String preference = exchange.header("Prefer");
    return options.flag("async").orElse(false)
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
        || REPORTS.stream().anyMatch(report -> options.flag(report).orElse(false))) {
      throw Refusals.invalid(
          "buffers, summaries and " + REPORTS + " come as JSON, not as " + format.mediaType());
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
