package dev.millrace.server.api;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.mapping;
import static java.util.stream.Collectors.toList;

import dev.millrace.engine.Compilation;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Inspection;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.engine.model.ModelStatus;
import dev.millrace.engine.model.Models;
import dev.millrace.engine.model.Publication;
import dev.millrace.engine.model.VersionStatus;
import dev.millrace.server.http.Exchange;
import dev.millrace.server.http.Options;
import dev.millrace.server.http.Problem;
import dev.millrace.server.http.Routed;
import dev.millrace.server.http.Routed.To;
import dev.millrace.status.PlacementReport;
import dev.millrace.tensor.Signature;
import dev.millrace.tensor.format.Refusals;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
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

  /** The options that only a model has. */
  private static final List<String> OF_MODEL = List.of("name", "arguments", "callers", "batching");

  private final Engine engine;
  private final Catalog catalog;

  ExecutableController(Engine engine, Catalog catalog) {
    this.engine = engine;
    this.catalog = catalog;
  }

  @PostMapping("/executables")
  void compile(Exchange exchange) throws IOException {
    Object reply;
    try (ProgramRequest request = ProgramRequest.toCompile(exchange, engine, catalog, OF_MODEL)) {
      Optional<String> name = request.options().text("name");
      if (name.isEmpty()
          && (!request.arguments().isEmpty()
              || OF_MODEL.stream().anyMatch(it -> request.options().text(it).isPresent()))) {
        throw Refusals.invalid(
            "arguments, callers and batching are bound to a name: give one, or post to /executions");
      }
      request.program().model().ifPresent(model -> model.checkOwned("copy it"));
      Compilation compilation = request.program().resolve().compilation();
      reply =
          name.isPresent()
              ? publish(name.get(), compilation, request, exchange)
              : json(compilation, exchange);
      exchange.reply().location("/executables/" + compilation.executable().id());
    }
    exchange.reply().json(reply);
  }

  @GetMapping("/executables")
  @Routed(To.ALL_EXECUTABLES)
  void list(Exchange exchange) throws IOException {
    exchange.query();
    Function<Executable, ExecutableJson> view = view(exchange);
    exchange.reply().json(engine.executables().list(exchange.owner()).stream().map(view).toList());
  }

  @GetMapping("/executables/{id}")
  void get(@PathVariable String id, Exchange exchange) throws IOException {
    Options options = exchange.query("version");
    Executable executable;
    boolean owned = true;
    if (Models.isExecutableId(id)) {
      executable = catalog.executable(id, exchange.owner());
    } else {
      try (ModelLease model = lease(id, options, exchange)) {
        executable = model.executable();
        owned = model.isOwned();
      }
    }
    Optional<PlacementReport> placement = owned ? executable.placement() : Optional.empty();
    exchange
        .reply()
        .json(
            new ExecutableJson.Whole(
                view(exchange).apply(executable), placement.map(ExecutableJson.Placement::new)));
  }

  @DeleteMapping("/executables/{id}")
  @Routed(To.EXECUTABLE_COPIES)
  void delete(@PathVariable String id, Exchange exchange) {
    exchange.query();
    if (Models.isExecutableId(id)) {
      engine.executables().delete(id, exchange.owner());
    } else {
      engine.models().delete(id, exchange.caller());
    }
    exchange.reply().status(HttpStatus.NO_CONTENT);
  }

  @GetMapping("/executables/{id}/hlo")
  void hlo(@PathVariable String id, Exchange exchange) throws IOException {
    Options options = exchange.query("stage", "version", "dimensions");
    Stage stage = options.choice("stage", Stage.class).orElse(Stage.OPTIMIZED);
    exchange.reply().text(at(stage, inspected(id, options, exchange)).hlo());
  }

  @GetMapping("/executables/{id}/graph")
  void graph(@PathVariable String id, Exchange exchange) throws IOException {
    Options options = exchange.query("stage", "format", "version", "dimensions");
    Stage stage = options.choice("stage", Stage.class).orElse(Stage.OPTIMIZED);
    Inspection module = at(stage, inspected(id, options, exchange));
    switch (options.choice("format", GraphFormat.class).orElse(GraphFormat.JSON)) {
      case JSON -> exchange.reply().json(module.graph());
      case DOT -> exchange.reply().text(module.dot());
    }
  }

  @GetMapping("/executables/{id}/code")
  void code(@PathVariable String id, Exchange exchange) throws IOException {
    Options options = exchange.query("platform", "version", "dimensions");
    Executable executable = inspected(id, options, exchange);
    String platform = options.text("platform").orElse(executable.platform());
    exchange
        .reply()
        .text(
            Problem.quoting(
                executable.program(), () -> engine.executables().code(executable, platform)));
  }

  private ExecutableJson.Published publish(
      String name, Compilation compilation, ProgramRequest request, Exchange exchange) {
    Signature signature = compilation.executable().signature();
    Publication publication =
        engine.models().publication(name, compilation.executable()).by(exchange.caller());
    Optional<ModelLease> promoted = request.program().model();
    promoted.ifPresent(publication::weightsOf);
    request.options().texts("callers").ifPresent(publication::callers);
    request.options().flag("batching").ifPresent(publication::batching);
    List<String> unused = request.arguments().dropUnused(signature);
    int version =
        publication
            .weights(request.arguments().finish(signature, Set.of(), new Values(catalog, exchange)))
            .consumingWeights()
            .publish();
    return new ExecutableJson.Published(json(compilation, exchange), version, unused);
  }

  private Executable inspected(String idOrName, Options options, Exchange exchange) {
    Executable executable = owned(idOrName, options, exchange);
    return Problem.quoting(
        executable.program(), () -> executable.specialize(options.sizes("dimensions")));
  }

  /** An executable whose insides the caller may see. */
  private Executable owned(String idOrName, Options options, Exchange exchange) {
    if (Models.isExecutableId(idOrName)) {
      return catalog.executable(idOrName, exchange.owner());
    }
    try (ModelLease model = lease(idOrName, options, exchange)) {
      model.checkOwned("read its program");
      return model.executable();
    }
  }

  private ModelLease lease(String name, Options options, Exchange exchange) {
    return engine.models().lease(name, ProgramSource.version(options), exchange.caller());
  }

  private ExecutableJson.Compiled json(Compilation it, Exchange exchange) {
    return new ExecutableJson.Compiled(
        view(exchange).apply(it.executable()), it.cached(), it.compileMillis());
  }

  /** Shows an executable with the names of the caller's models that serve it. */
  private Function<Executable, ExecutableJson> view(Exchange exchange) {
    Map<String, List<String>> names =
        engine.models().list(exchange.caller()).stream()
            .collect(
                groupingBy(
                    model -> model.servingVersion().map(VersionStatus::executable).orElse(""),
                    mapping(ModelStatus::name, toList())));
    return it -> new ExecutableJson(it, names.getOrDefault(it.id(), List.of()));
  }

  private static Inspection at(Stage stage, Executable executable) {
    return stage == Stage.ORIGINAL ? executable.original() : executable.optimized();
  }
}
