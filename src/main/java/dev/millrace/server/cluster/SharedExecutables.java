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
import dev.millrace.engine.model.Models;
import dev.millrace.frontend.Program;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/**
 * The programs and options of executables, and their names. An id is a hash of both, so a pod that
 * compiles them arrives at the same id.
 */
final class SharedExecutables {

  @SuppressWarnings("ArrayRecordComponent") // It only travels, as JSON.
  record Source(byte[] program, CompileOptions options) {}

  record Use(long characters, long lastMillis) {}

  private final Executables local;
  private final Limits limits;
  private final Table<Source> sources;
  private final Table<Use> uses;
  private final Cache<Executable, Boolean> justPublished =
      Caffeine.newBuilder().weakKeys().expireAfterWrite(Duration.ofMinutes(1)).build();

  SharedExecutables(HazelcastInstance hazelcast, Engine engine) {
    local = engine.executables();
    limits = engine.limits();
    sources = new Table<>(hazelcast, "sources", Source.class);
    uses = new Table<>(hazelcast, "source-uses", Use.class);
  }

  /** Compiles it here if another pod was the first to. */
  Executable get(String id, String owner) {
    return local
        .find(id, owner)
        .or(() -> sources.get(id + owner).map(source -> compile(source, owner)))
        .orElseThrow(() -> notFound(id));
  }

  void publish(Executable executable, String owner) {
    String key = executable.id() + owner;
    if (justPublished.getIfPresent(executable) == null) {
      uses.put(key, new Use(executable.program().size(), System.currentTimeMillis()));
      if (!sources.has(key)) {
        sources.put(key, new Source(executable.program().toByteArray(), executable.options()));
      }
      justPublished.put(executable, true);
    }
  }

  /** Forgets an executable, and says whether it was known. */
  boolean withdraw(String id, String owner) {
    boolean known = Models.isExecutableId(id) && sources.has(id + owner);
    if (known) {
      remove(id + owner);
    }
    return known;
  }

  /** Holds them to the limits of one cache, dropping the least recently used. */
  void trim() {
    List<Map.Entry<String, Use>> newestFirst =
        uses.all().entrySet().stream()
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

  private Executable compile(Source source, String owner) {
    return local.compile(Program.of(source.program()), source.options(), owner).executable();
  }

  private void remove(String id) {
    sources.remove(id);
    uses.remove(id);
  }
}
