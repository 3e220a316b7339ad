package dev.millrace.server.api;

import dev.millrace.engine.Compilation;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.FeedLoop;
import dev.millrace.engine.Invocation;
import dev.millrace.engine.model.Caller;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.engine.model.Models;
import dev.millrace.frontend.Program;
import dev.millrace.server.http.Exchange;
import dev.millrace.server.http.Options;
import dev.millrace.server.http.Problem;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.Refusals;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The program that a request gives or names, and its compilation. A model's name is resolved once,
 * and its version stays loaded until this is closed.
 */
final class ProgramSource implements AutoCloseable {
  static final List<String> OPTIONS =
      List.of(
          "hlo",
          "hloBase64",
          "executable",
          "version",
          "platform",
          "runHloPasses",
          "random",
          "seed",
          "feedLoop",
          "feedLoop.state",
          "feedLoop.steps");

  private final Engine engine;
  private final Catalog catalog;
  private final Options options;
  private final boolean executes;
  private final Exchange exchange;
  private final Caller caller;
  private @Nullable Program given;
  private @Nullable Compilation early;
  private @Nullable ModelLease lease;
  private @Nullable ModelLease loop;
  private @Nullable FeedLoop loopAsked;

  /**
   * @param executes whether the route runs the program
   */
  ProgramSource(
      Engine engine, Catalog catalog, Options options, Exchange exchange, boolean executes) {
    this.executes = executes;
    this.engine = engine;
    this.catalog = catalog;
    this.options = options;
    this.exchange = exchange;
    this.caller = exchange.caller();
  }

  static OptionalInt version(Options options) {
    return options.count("version", 0).map(OptionalInt::of).orElse(OptionalInt.empty());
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
      // Only a request that has been read to its end can show that its client has gone.
      early =
          resolve(exchange.isBodyRead() ? exchange.watchForHangUp() : () -> false).compilation();
    }
    return early.executable().signature().parameters();
  }

  /** The version that the request names, if it names a model. */
  Optional<ModelLease> model() {
    Optional<String> name = options.text("executable").filter(it -> !Models.isExecutableId(it));
    OptionalInt version = version(options);
    if (name.isEmpty()) {
      if (version.isPresent() && isGiven()) {
        throw Refusals.invalid("version needs the name of a model in executable");
      }
      return Optional.empty();
    }
    // A form may give the version after a part that needed the parameters.
    if (lease == null || lease.version() != version.orElse(lease.version())) {
      close();
      lease = engine.models().lease(name.get(), version, caller);
    }
    return Optional.of(inLoopIfAsked(lease));
  }

  /** To run a model in a feed loop is to call it, and its weights stay out of the loop. */
  private ModelLease inLoopIfAsked(ModelLease model) {
    CompileOptions own = model.executable().options();
    if (!executes || !options.hasGroup("feedLoop") || own.feedLoop().isPresent()) {
      return model;
    }
    FeedLoop asked = feedLoop();
    if (loop == null || !asked.equals(loopAsked)) {
      closeLoop();
      Supplier<ModelLease> wrap = () -> model.inLoop(asked.state(), asked.steps());
      loop = model.isOwned() ? Problem.quoting(model.executable().program(), wrap) : wrap.get();
      loopAsked = asked;
    }
    return loop;
  }

  private void closeLoop() {
    if (loop != null) {
      loop.close();
      loop = null;
    }
  }

  ResolvedProgram resolve() {
    return resolve(exchange.watchForHangUp());
  }

  private ResolvedProgram resolve(BooleanSupplier hungUp) {
    Optional<String> id = options.text("executable");
    if (id.isPresent() == (given != null)) {
      throw Refusals.invalid(
          id.isPresent()
              ? "give hlo or executable, not both"
              : "give hlo (or hloBase64), a program, or executable, the id of a compiled one");
    }
    Optional<ModelLease> model = model();
    Compilation compilation;
    if (model.isPresent()) {
      compilation = recompile(model.get(), hungUp);
    } else {
      compilation =
          given != null
              ? compile(given, hungUp)
              : recompile(catalog.executable(id.get(), caller.id()), hungUp);
      catalog.publish(compilation.executable(), caller.id());
    }
    // It is cached by now, but it was this request that did the work.
    if (early != null && early.executable().id().equals(compilation.executable().id())) {
      compilation = early;
    }
    return new ResolvedProgram(
        compilation, model.map(ModelLease::version), model.map(ModelLease::isOwned).orElse(true));
  }

  @Override
  public void close() {
    closeLoop();
    if (lease != null) {
      lease.close();
    }
  }

  private Compilation compile(Program hlo, BooleanSupplier hungUp) {
    return Problem.quoting(
        hlo, () -> engine.executables().compile(hlo, over(baseFor(hlo)), caller.id(), hungUp));
  }

  private Compilation recompile(ModelLease model, BooleanSupplier hungUp) {
    CompileOptions own = model.executable().options();
    if (over(own).equals(own)) {
      return recompile(model.executable(), hungUp);
    }
    model.checkOwned("compile it with other options");
    Compilation variant = recompile(model.executable(), hungUp);
    catalog.publish(variant.executable(), caller.id());
    return variant;
  }

  private Compilation recompile(Executable executable, BooleanSupplier hungUp) {
    return Problem.quoting(
        executable.program(),
        () ->
            engine
                .executables()
                .recompile(executable, over(executable.options()), caller.id(), hungUp));
  }

  private CompileOptions over(CompileOptions base) {
    CompileOptions chosen = options.text("platform").map(base::withPlatform).orElse(base);
    chosen = options.flag("runHloPasses").map(chosen::withHloPasses).orElse(chosen);
    if (!options.hasGroup("feedLoop")) {
      return chosen;
    }
    FeedLoop asked = feedLoop();
    List<Integer> bound = base.feedLoop().map(FeedLoop::bound).orElse(List.of());
    return chosen.withFeedLoop(new FeedLoop(asked.state(), asked.steps(), bound));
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
