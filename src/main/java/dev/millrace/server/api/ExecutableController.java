package dev.millrace.server.api;

import dev.millrace.engine.Compilation;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Executables;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.text.HloPrinter;
import dev.millrace.server.http.Exchange;
import dev.millrace.server.http.Options;
import dev.millrace.server.http.Problem;
import dev.millrace.server.http.Routed;
import dev.millrace.server.http.Routed.To;
import dev.millrace.tensor.format.Refusals;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.DeleteMapping;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

@RestController
@Routed(To.ANY_POD)
final class ExecutableController {
  private enum Stage {
    ORIGINAL,
    OPTIMIZED
  }

  private enum GraphFormat {
    JSON,
    DOT
  }

  private final Catalog catalog;
  private final Executables executables;
  private final Bindings bindings;

  ExecutableController(Engine engine, Catalog catalog, Bindings bindings) {
    this.catalog = catalog;
    this.executables = engine.executables();
    this.bindings = bindings;
  }

  @PostMapping("/executables")
  void compile(Exchange exchange) throws IOException {
    ProgramRequest request =
        new ProgramRequest(exchange, executables, catalog, List.of("name", "arguments"));
    Optional<String> name = request.options().text("name");
    if (name.isEmpty() && !request.arguments().isEmpty()) {
      throw Refusals.invalid("arguments are bound to a name: give one, or post to /executions");
    }
    Compilation compilation = request.program().compile();
    Executable executable = compilation.executable();
    if (name.isPresent()) {
      Values values = new Values(catalog, exchange);
      catalog.bind(
          name.get(),
          executable,
          request.arguments().finish(executable.signature(), Map.of(), values),
          exchange.owner());
    }
    exchange
        .reply()
        .location("/executables/" + executable.id())
        .json(
            new ExecutableJson.Compiled(
                json(executable, catalog.names()),
                compilation.cached(),
                compilation.compileMillis()));
  }

  @GetMapping("/executables")
  @Routed(To.ALL_EXECUTABLES)
  void list(Exchange exchange) throws IOException {
    exchange.query();
    Map<String, String> names = catalog.names();
    exchange.reply().json(executables.list().stream().map(it -> json(it, names)).toList());
  }

  @GetMapping("/executables/{id}")
  void get(@PathVariable String id, Exchange exchange) throws IOException {
    exchange.query();
    Executable executable = catalog.executable(id);
    exchange
        .reply()
        .json(
            new ExecutableJson.Whole(
                json(executable, catalog.names()),
                executable.placement().map(ExecutableJson.Placement::new)));
  }

  @DeleteMapping("/executables/{id}")
  @Routed(To.EXECUTABLE_COPIES)
  void delete(@PathVariable String id, Exchange exchange) {
    exchange.query();
    executables.delete(id);
    bindings.dropStale();
    exchange.reply().status(HttpStatus.NO_CONTENT);
  }

  @GetMapping("/executables/{id}/hlo")
  void hlo(@PathVariable String id, Exchange exchange) throws IOException {
    Stage stage = exchange.query("stage").choice("stage", Stage.class).orElse(Stage.OPTIMIZED);
    exchange.reply().text(HloPrinter.print(module(catalog.executable(id), stage)));
  }

  @GetMapping("/executables/{id}/graph")
  void graph(@PathVariable String id, Exchange exchange) throws IOException {
    Options options = exchange.query("stage", "format");
    Stage stage = options.choice("stage", Stage.class).orElse(Stage.OPTIMIZED);
    Executable executable = catalog.executable(id);
    Graph graph =
        new Graph(
            module(executable, stage), executable.plan().filter(_ -> stage == Stage.OPTIMIZED));
    switch (options.choice("format", GraphFormat.class).orElse(GraphFormat.JSON)) {
      case JSON -> exchange.reply().json(graph.json());
      case DOT -> exchange.reply().text(graph.toDot());
    }
  }

  @GetMapping("/executables/{id}/code")
  void code(@PathVariable String id, Exchange exchange) throws IOException {
    Optional<String> asked = exchange.query("platform").text("platform");
    Executable executable = catalog.executable(id);
    String platform = asked.orElse(executable.platform());
    exchange
        .reply()
        .text(Problem.quoting(executable.program(), () -> executables.code(executable, platform)));
  }

  private static ExecutableJson json(Executable executable, Map<String, String> idsByName) {
    return new ExecutableJson(
        executable,
        idsByName.keySet().stream()
            .filter(it -> executable.id().equals(idsByName.get(it)))
            .toList());
  }

  private static HloModule module(Executable executable, Stage stage) {
    return stage == Stage.ORIGINAL ? executable.module() : executable.optimizedModule();
  }
}
