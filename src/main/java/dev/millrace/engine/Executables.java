package dev.millrace.engine;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.millrace.device.MemoryFullException;
import dev.millrace.frontend.Program;
import dev.millrace.hlo.HloModule;
import dev.millrace.runtime.Backend;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The executables of an engine, by id and by name. Requests for one module compile it once, however
 * many come at the same time, and a failure is not remembered.
 */
public final class Executables {
  private static final Logger log = LoggerFactory.getLogger(Executables.class);
  private static final long SECONDS_TO_RESTORE = 10;
  private static final Pattern NAME = Pattern.compile("[A-Za-z0-9][A-Za-z0-9._-]{0,127}");

  private final Platforms platforms;
  private final Limits limits;
  private final Optional<ExecutableStore> store;
  private final Compilations compilations;
  private final ExecutableCache cache;
  private final ConcurrentMap<String, String> idsByName = new ConcurrentHashMap<>();
  private final ConcurrentMap<String, CompletableFuture<Executable>> compiling =
      new ConcurrentHashMap<>();
  private final CompletableFuture<Void> restored;
  private final LongAdder hits = new LongAdder();
  private final LongAdder compiled = new LongAdder();
  private final LongAdder failed = new LongAdder();
  private final LongAdder compileNanos = new LongAdder();

  Executables(
      Platforms platforms,
      Limits limits,
      Optional<ExecutableStore> store,
      ExecutorService threads) {
    this.platforms = platforms;
    this.limits = limits;
    this.store = store;
    compilations = new Compilations(platforms, limits, threads);
    cache = new ExecutableCache(limits, idsByName::containsValue);
    store.ifPresent(it -> idsByName.putAll(it.names()));
    restored =
        store
            .map(it -> CompletableFuture.runAsync(() -> restore(it), threads))
            .orElseGet(() -> CompletableFuture.completedFuture(null));
  }

  public Compilation compile(String text, CompileOptions options) {
    return compile(Program.of(text), options);
  }

  public Compilation compile(Program program, CompileOptions options) {
    if (program.size() > limits.get(Limit.HLO_SIZE)) {
      throw Limit.HLO_SIZE.refusal(
          Fault.TOO_LARGE,
          "the module has %d bytes, and the limit is %d"
              .formatted(program.size(), limits.get(Limit.HLO_SIZE)));
    }
    String platform = options.platform().orElseGet(platforms::defaultName);
    return compile(
        new CompileKey(
            program,
            platform,
            options.runHloPasses(),
            options.elidedConstantSeed(),
            options.feedLoop()));
  }

  /** The same module under other options, which costs nothing if they are its own. */
  public Compilation recompile(Executable executable, CompileOptions options) {
    if (options.equals(executable.options())) {
      hits.increment();
      return new Compilation(executable, true, 0);
    }
    return compile(executable.program(), options);
  }

  public Optional<Executable> find(String idOrName) {
    String id = idsByName.getOrDefault(idOrName, idOrName);
    return cache
        .get(id)
        .or(() -> store.flatMap(it -> it.read(id)).map(source -> compile(source).executable()));
  }

  public Executable get(String idOrName) {
    return find(idOrName).orElseThrow(() -> notFound(idOrName));
  }

  /**
   * Those in the cache, the least recently used first. Just after a start it waits for the store.
   */
  public List<Executable> list() {
    restored.copy().completeOnTimeout(null, SECONDS_TO_RESTORE, SECONDS).join();
    return cache.all();
  }

  /** Forgets an executable and its names. Executions that use it go on. */
  public synchronized void delete(String idOrName) {
    String id = idsByName.getOrDefault(idOrName, idOrName);
    if (idsByName.values().removeIf(id::equals)) {
      store.ifPresent(it -> it.writeNames(idsByName));
    }
    boolean stored = store.map(it -> it.delete(id)).orElse(false);
    if (!cache.remove(id) && !stored) {
      throw notFound(idOrName);
    }
  }

  /** Gives an executable a name, taking it from any other. One with a name is never evicted. */
  public synchronized void name(Executable executable, String name) {
    if (!NAME.matcher(name).matches() || ExecutableStore.isId(name)) {
      throw new MillraceException(
          Fault.INVALID_ARGUMENT,
          "a name has 1 to 128 letters, digits, dots, dashes and underscores, starts with a letter"
              + " or a digit, and does not look like an id");
    }
    Map<String, String> changed = new TreeMap<>(idsByName);
    changed.put(name, executable.id());
    cache.checkRoomToKeep(executable, changed.values());
    store.ifPresent(
        it -> {
          it.write(executable.id(), executable.source(), changed::containsValue);
          it.writeNames(changed);
        });
    idsByName.put(name, executable.id());
    if (cache.get(executable.id()).isEmpty()) {
      compile(executable.source());
    }
  }

  /** Each name, in order, with the id that it stands for. */
  public Map<String, String> names() {
    return new TreeMap<>(idsByName);
  }

  /** The code that a platform's back end generates for a module, even where it has no device. */
  public String code(Executable executable, String platform) {
    Backend backend =
        platforms
            .backend(platform)
            .orElseThrow(
                () ->
                    new MillraceException(
                        Fault.INVALID_ARGUMENT, "the reference platform generates no code"));
    return compilations.code(executable, backend);
  }

  /** Another module under an executable's options. It is not cached, and its caller retires it. */
  Executable variant(Executable executable, HloModule module) {
    return compilations.variant(executable, module);
  }

  /** Tries something that takes device memory, and again without the constants that lie idle. */
  <T> T makingRoom(Supplier<T> allocation) {
    try {
      return allocation.get();
    } catch (MemoryFullException _) {
      cache.all().forEach(Executable::trim);
      return allocation.get();
    }
  }

  Counters.Cache counts() {
    return new Counters.Cache(
        hits.sum(),
        compiled.sum(),
        failed.sum(),
        Duration.ofNanos(compileNanos.sum()),
        cache.evictions(),
        cache.size(),
        cache.bytes());
  }

  void clear() {
    cache.close();
  }

  private Compilation compile(CompileKey source) {
    long start = System.nanoTime();
    String id = source.id();
    Optional<Executable> cached = cache.get(id);
    if (cached.isEmpty()) {
      CompletableFuture<Executable> mine = new CompletableFuture<>();
      CompletableFuture<Executable> theirs = compiling.putIfAbsent(id, mine);
      // Another request may have finished between the two looks.
      cached = theirs == null ? cache.get(id) : Optional.of(Compilations.join(theirs));
      if (theirs == null) {
        try {
          mine.complete(cached.orElseGet(() -> compileAndKeep(id, source)));
        } catch (RuntimeException | Error e) {
          mine.completeExceptionally(e);
        } finally {
          compiling.remove(id, mine);
        }
      }
      if (cached.isEmpty()) {
        return new Compilation(Compilations.join(mine), false, (System.nanoTime() - start) / 1e6);
      }
    }
    hits.increment();
    return new Compilation(cached.get(), true, (System.nanoTime() - start) / 1e6);
  }

  private Executable compileAndKeep(String id, CompileKey source) {
    long start = System.nanoTime();
    Executable executable;
    try {
      executable = compilations.compile(id, source);
    } catch (RuntimeException e) {
      failed.increment();
      throw e;
    }
    compiled.increment();
    compileNanos.add(System.nanoTime() - start);
    cache.put(executable);
    try {
      store.ifPresent(it -> it.write(id, source, idsByName::containsValue));
    } catch (MillraceException e) {
      log.warn("Executable {} will not survive a restart: {}", id, e.getMessage());
    }
    return executable;
  }

  /** Compiles what the last start left, the named first, until the cache is full. */
  private void restore(ExecutableStore from) {
    List<String> ids = new ArrayList<>(idsByName.values());
    ids.addAll(from.idsNewestFirst());
    for (String id : ids) {
      if (cache.isFull() || Thread.currentThread().isInterrupted()) {
        return;
      }
      try {
        restore(from, id);
      } catch (RuntimeException e) {
        log.warn("Stored executable {} cannot be used here: {}", id, e.getMessage());
      }
    }
  }

  /** Synchronized, or it could bring back an executable that is being deleted. */
  private synchronized void restore(ExecutableStore from, String id) {
    if (cache.get(id).isEmpty()) {
      from.read(id).ifPresent(this::compile);
    }
  }

  private static MillraceException notFound(String idOrName) {
    return new MillraceException(
        Fault.NOT_FOUND,
        "there is no executable '" + idOrName + "'; if it has left the cache, compile it again");
  }
}
