package dev.millrace.engine;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.millrace.device.MemoryFullException;
import dev.millrace.engine.ExecutableCache.CacheKey;
import dev.millrace.engine.model.ModelServices.ExecutableSource;
import dev.millrace.engine.model.ModelServices.HeldExecutable;
import dev.millrace.engine.store.ExecutableFiles;
import dev.millrace.frontend.Program;
import dev.millrace.hlo.HloModule;
import dev.millrace.runtime.Backend;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The executables of an engine. Each belongs to whoever sent its program, and to anyone else it
 * does not exist; methods without an owner act for the one whose name is empty. Requests for one
 * module compile it once, however many come at the same time, and a failure is not remembered.
 */
public final class Executables {
  private static final Logger log = LoggerFactory.getLogger(Executables.class);
  private static final long SECONDS_TO_RESTORE = 10;

  private final Platforms platforms;
  private final Limits limits;
  private final Optional<ExecutableFiles> files;
  private final ExecutorService threads;
  private final Compilations compilations;
  private final ExecutableCache cache;
  private final ExecutableCache specializations;
  private final ConcurrentMap<String, CompletableFuture<Void>> restoredByOwner =
      new ConcurrentHashMap<>();
  private final LongAdder hits = new LongAdder();

  Executables(
      Platforms platforms,
      Limits limits,
      Optional<ExecutableFiles> files,
      ExecutorService threads) {
    this.platforms = platforms;
    this.limits = limits;
    this.files = files;
    this.threads = threads;
    long bytes = limits.get(Limit.CACHE_SIZE);
    cache = new ExecutableCache(limits.get(Limit.CACHE_ENTRIES), bytes);
    specializations = new ExecutableCache(limits.get(Limit.SPECIALIZATIONS), bytes);
    compilations = new Compilations(platforms, limits, specializations, threads);
    var _ = restored("");
  }

  public Compilation compile(String text, CompileOptions options) {
    return compile(Program.of(text), options);
  }

  public Compilation compile(Program program, CompileOptions options) {
    return compile(program, options, "");
  }

  public Compilation compile(Program program, CompileOptions options, String owner) {
    return compile(program, options, owner, () -> false);
  }

  /**
   * The same for a caller who may leave. The work stops once all who asked for it have been
   * interrupted or are {@code abandoned}, which is asked on the calling thread and must not block.
   */
  public Compilation compile(
      Program program, CompileOptions options, String owner, BooleanSupplier abandoned) {
    Compilation compilation = compile(sourceOf(program, options), owner, abandoned);
    files.ifPresent(it -> save(compilation.executable(), owner, it));
    return compilation;
  }

  /** The same module under other options, which costs nothing if they are its own. */
  public Compilation recompile(
      Executable executable, CompileOptions options, String owner, BooleanSupplier abandoned) {
    if (options.equals(executable.options())) {
      hits.increment();
      return new Compilation(executable, true, 0);
    }
    return compile(executable.program(), options, owner, abandoned);
  }

  public Optional<Executable> find(String id, String owner) {
    return cache
        .get(new CacheKey(owner, id))
        .or(
            () ->
                files
                    .flatMap(it -> it.read(id, owner, CompileKey::read))
                    .map(source -> compile(source, owner).executable()));
  }

  public Executable get(String id) {
    return get(id, "");
  }

  public Executable get(String id, String owner) {
    return find(id, owner).orElseThrow(() -> notFound(id));
  }

  public List<Executable> list() {
    return list("");
  }

  /**
   * Those in the cache, the least recently used first. Just after a start it waits for the store.
   */
  public List<Executable> list(String owner) {
    restored(owner).copy().completeOnTimeout(null, SECONDS_TO_RESTORE, SECONDS).join();
    return cache.allOf(owner);
  }

  public void delete(String id) {
    delete(id, "");
  }

  /** Forgets an executable. Executions and models that use it go on. */
  public synchronized void delete(String id, String owner) {
    boolean stored = files.map(it -> it.delete(id, owner)).orElse(false);
    if (!cache.remove(new CacheKey(owner, id)) && !stored) {
      throw notFound(id);
    }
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

  /** An executable's code for when some of its arguments are a version's weights. */
  WeightedPlans.Runners runners(Executable executable, WeightBinding binding) {
    return executable.weightedPlans().get(binding.numbers());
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
        compilations.succeeded(),
        compilations.failed(),
        compilations.time(),
        cache.evictions() + specializations.evictions(),
        cache.size() + specializations.size(),
        cache.bytes() + specializations.bytes());
  }

  void clear() {
    cache.close();
    specializations.close();
  }

  HeldExecutable hold(String id, String owner, ExecutableSource source) throws IOException {
    CacheKey key = new CacheKey(owner, id);
    cache.hold(key);
    try {
      Executable executable = cache.claim(key).orElse(null);
      if (executable == null) {
        try (InputStream in = source.open()) {
          executable = compile(CompileKey.read(in), owner).executable();
        }
      }
      return new HeldExecutable(executable, () -> cache.release(key));
    } catch (IOException | RuntimeException | Error e) {
      cache.release(key);
      throw e;
    }
  }

  HeldExecutable hold(Program program, CompileOptions options, String owner) {
    CompileKey source = sourceOf(program, options);
    try {
      return hold(source.id(), owner, source::open);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private CompileKey sourceOf(Program program, CompileOptions options) {
    limits.checkSize(program);
    return new CompileKey(
        program,
        options.platform().orElseGet(platforms::defaultName),
        options.runHloPasses(),
        options.elidedConstantSeed(),
        options.feedLoop());
  }

  private Compilation compile(CompileKey source, String owner) {
    return compile(source, owner, () -> false);
  }

  private Compilation compile(CompileKey source, String owner, BooleanSupplier abandoned) {
    long start = System.nanoTime();
    CacheKey key = new CacheKey(owner, source.id());
    AtomicBoolean cached = new AtomicBoolean(true);
    Executable executable =
        cache.getOrCompile(
            key,
            abandoned,
            stops -> {
              cached.set(false);
              return compilations.compile(key.id(), source, stops);
            });
    hits.add(cached.get() ? 1 : 0);
    return new Compilation(executable, cached.get(), (System.nanoTime() - start) / 1e6);
  }

  private static void save(Executable executable, String owner, ExecutableFiles files) {
    try {
      files.add(executable.id(), owner, executable.source().open());
    } catch (MillraceException e) {
      log.warn("Executable {} will not survive a restart: {}", executable.id(), e.getMessage());
    }
  }

  /** Compiles what the last start left of an owner's, newest first, until the cache is full. */
  private CompletableFuture<Void> restored(String owner) {
    if (files.isEmpty()) {
      return CompletableFuture.completedFuture(null);
    }
    return restoredByOwner.computeIfAbsent(
        owner,
        _ -> {
          List<String> ids = files.get().idsNewestFirst(owner);
          return CompletableFuture.runAsync(() -> ids.forEach(id -> restore(id, owner)), threads);
        });
  }

  /** Synchronized, or it could bring back an executable that is being deleted. */
  private synchronized void restore(String id, String owner) {
    try {
      if (!cache.isFull() && !Thread.currentThread().isInterrupted()) {
        var _ = find(id, owner);
      }
    } catch (RuntimeException e) {
      log.warn("Stored executable {} cannot be used here: {}", id, e.getMessage());
    }
  }

  private static MillraceException notFound(String id) {
    return new MillraceException(
        Fault.NOT_FOUND,
        "there is no executable '" + id + "'; if it has left the cache, compile it again");
  }
}
