package dev.millrace.server.api;

import dev.millrace.engine.Compilation;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Executables;
import dev.millrace.engine.FeedLoop;
import dev.millrace.engine.Invocation;
import dev.millrace.frontend.Program;
import dev.millrace.server.http.Options;
import dev.millrace.server.http.Problem;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.Refusals;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The program that a request names, as text or as an executable, and its compilation. */
final class ProgramSource {
  static final List<String> OPTIONS =
      List.of(
          "hlo",
          "executable",
          "platform",
          "runHloPasses",
          "random",
          "seed",
          "feedLoop",
          "feedLoop.state",
          "feedLoop.steps");

  private final Executables executables;
  private final Catalog catalog;
  private final Options options;
  private @Nullable Program given;
  private @Nullable Compilation early;

  ProgramSource(Executables executables, Catalog catalog, Options options) {
    this.catalog = catalog;
    this.executables = executables;
    this.options = options;
  }

  void set(Program program) {
    if (given != null) {
      throw Refusals.invalid("hlo is given twice");
    }
    given = program;
  }

  boolean isGiven() {
    return given != null || options.text("executable").isPresent();
  }

  /** The shapes of the parameters, while the rest of the request is still being read. */
  List<Shape> parameters() {
    if (early == null) {
      early = compile();
    }
    return early.executable().signature().parameters();
  }

  Compilation compile() {
    Optional<String> id = options.text("executable");
    if (id.isPresent() == (given != null)) {
      throw Refusals.invalid(
          id.isPresent()
              ? "give hlo or executable, not both"
              : "give hlo, the text of a module, or executable, the id of a compiled one");
    }
    Compilation compilation =
        given != null ? compile(given) : recompile(catalog.executable(id.orElseThrow()));
    catalog.publish(compilation.executable());
    // It is cached by now, but it was this request that did the work.
    return early != null && early.executable().id().equals(compilation.executable().id())
        ? early
        : compilation;
  }

  private Compilation compile(Program hlo) {
    return Problem.quoting(hlo, () -> executables.compile(hlo, over(baseFor(hlo))));
  }

  private Compilation recompile(Executable executable) {
    return Problem.quoting(
        executable.program(), () -> executables.recompile(executable, over(executable.options())));
  }

  private CompileOptions over(CompileOptions base) {
    CompileOptions chosen = options.text("platform").map(base::withPlatform).orElse(base);
    chosen = options.flag("runHloPasses").map(chosen::withHloPasses).orElse(chosen);
    return options.hasGroup("feedLoop") ? chosen.withFeedLoop(feedLoop()) : chosen;
  }

  private FeedLoop feedLoop() {
    return new FeedLoop(
        options
            .count("feedLoop.state", 0)
            .orElseThrow(
                () -> Refusals.invalid("feedLoop needs state: how many parameters are the state")),
        options.number("feedLoop.steps", Invocation.ENDLESS).orElse(Invocation.ENDLESS));
  }

  /** The seed is part of the id only where there are elided constants for it to fill. */
  private CompileOptions baseFor(Program hlo) {
    return options.flag("random").orElse(false) && hlo.text().contains("{...}")
        ? CompileOptions.DEFAULTS.withRandomElidedConstants(
            options.number("seed", Long.MIN_VALUE).orElse(0L))
        : CompileOptions.DEFAULTS;
  }
}
