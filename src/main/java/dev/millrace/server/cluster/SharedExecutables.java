package dev.millrace.server.cluster;

import static java.util.Comparator.comparingLong;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.hazelcast.core.HazelcastInstance;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Executables;
import dev.millrace.engine.Limit;
import dev.millrace.engine.Limits;
import dev.millrace.frontend.Program;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * The programs and options of executables, and their names. An id is a hash of both, so a pod that
 * compiles them arrives at the same id.
 */
final class SharedExecutables {
  private static final Pattern ID = Pattern.compile("[0-9a-f]{32}");

  @SuppressWarnings("ArrayRecordComponent") // It only travels, as JSON.
  record Source(byte[] program, CompileOptions options) {}

  record Use(long characters, long lastMillis) {}

  private final Executables local;
  private final Limits limits;
  private final Table<Source> sources;
  private final Table<Use> uses;
  private final Table<String> names;
  private final Cache<Executable, Boolean> justPublished =
      Caffeine.newBuilder().weakKeys().expireAfterWrite(Duration.ofMinutes(1)).build();

  SharedExecutables(HazelcastInstance hazelcast, Engine engine) {
    local = engine.executables();
    limits = engine.limits();
    sources = new Table<>(hazelcast, "sources", Source.class);
    uses = new Table<>(hazelcast, "source-uses", Use.class);
    names = new Table<>(hazelcast, "names", String.class);
    // Those from this pod's store. Where the cluster has the name too, it knows better.
    local.names().forEach(names::putIfAbsent);
  }

  /** Compiles it here if another pod was the first to. */
  Executable get(String idOrName) {
    return idOf(idOrName)
        .flatMap(id -> local.find(id).or(() -> sources.get(id).map(this::compile)))
        .orElseThrow(() -> notFound(idOrName));
  }

  Optional<String> idOf(String idOrName) {
    return ID.matcher(idOrName).matches() ? Optional.of(idOrName) : names.get(idOrName);
  }

  Map<String, String> names() {
    return names.all();
  }

  void name(Executable executable, String name) {
    names.put(name, executable.id());
  }

  void publish(Executable executable) {
    if (justPublished.getIfPresent(executable) == null) {
      uses.put(executable.id(), new Use(executable.program().size(), System.currentTimeMillis()));
      if (!sources.has(executable.id())) {
        sources.put(
            executable.id(), new Source(executable.program().toByteArray(), executable.options()));
      }
      justPublished.put(executable, true);
    }
  }

  /** Forgets an executable and its names, and says whether it was known. */
  boolean withdraw(String id) {
    boolean known = sources.has(id);
    names.all().entrySet().stream()
        .filter(name -> name.getValue().equals(id))
        .forEach(name -> names.remove(name.getKey(), id));
    remove(id);
    return known;
  }

  /** Holds those without a name to the limits of one cache, dropping the least recently used. */
  void trim() {
    Set<String> named = Set.copyOf(names.all().values());
    List<Map.Entry<String, Use>> newestFirst =
        uses.all().entrySet().stream()
            .filter(use -> !named.contains(use.getKey()))
            .sorted(comparingLong(use -> -use.getValue().lastMillis()))
            .toList();
    long newer = 0;
    long newerCharacters = 0;
    for (Map.Entry<String, Use> use : newestFirst) {
      if (newer >= limits.get(Limit.CACHE_ENTRIES)
          || newerCharacters >= limits.get(Limit.CACHE_SIZE)) {
        remove(use.getKey());
      }
      newer++;
      newerCharacters += use.getValue().characters();
    }
  }

  static MillraceException notFound(String idOrName) {
    return new MillraceException(
        Fault.NOT_FOUND,
        "the cluster has no executable '" + idOrName + "'; if it was evicted, compile it again");
  }

  private Executable compile(Source source) {
    return local.compile(Program.of(source.program()), source.options()).executable();
  }

  private void remove(String id) {
    sources.remove(id);
    uses.remove(id);
  }
}
