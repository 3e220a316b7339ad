package dev.millrace.engine;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import java.util.function.Function;

/**
 * The most recently used executables, bounded in number and in size, and beside them those that
 * models hold. The policy is plain recency, because an id that was just handed out must work: one
 * that weighs frequency may turn it away.
 */
final class ExecutableCache {
  /** Principals share nothing, or the time of a compilation would tell what another has sent. */
  record CacheKey(String owner, String id) {}

  private final long maxEntries;
  private final long maxBytes;
  private final SequencedMap<CacheKey, Executable> entries = new LinkedHashMap<>(16, 0.75f, true);
  private final Map<CacheKey, Integer> holds = new HashMap<>();
  private final Map<CacheKey, SharedCompilation> compiling = new ConcurrentHashMap<>();

  /** Those that were deleted while held. They go with their last hold. */
  private final Set<CacheKey> deleted = new HashSet<>();

  private long evictions;
  private boolean closed;

  ExecutableCache(long maxEntries, long maxBytes) {
    this.maxEntries = maxEntries;
    this.maxBytes = maxBytes;
  }

  /**
   * Of callers with one key at the same time, one compiles. A failure is not remembered.
   *
   * @param compiler is told when all of them have {@code abandoned} it
   */
  Executable getOrCompile(
      CacheKey key, BooleanSupplier abandoned, Function<BooleanSupplier, Executable> compiler) {
    Optional<Executable> cached = claim(key);
    if (cached.isPresent()) {
      return cached.get();
    }
    SharedCompilation mine = new SharedCompilation();
    SharedCompilation shared =
        compiling.merge(key, mine, (theirs, _) -> theirs.admit() ? theirs : mine);
    if (!shared.equals(mine)) {
      return shared.follow(abandoned);
    }
    try {
      // Another caller may have finished between the two looks.
      return mine.lead(
          abandoned, stops -> claim(key).orElseGet(() -> put(key, compiler.apply(stops))));
    } finally {
      compiling.remove(key, mine);
    }
  }

  synchronized Optional<Executable> get(CacheKey key) {
    return deleted.contains(key) ? Optional.empty() : Optional.ofNullable(entries.get(key));
  }

  /** The same, but undoes a deletion that a hold has put off. */
  synchronized Optional<Executable> claim(CacheKey key) {
    deleted.remove(key);
    return get(key);
  }

  private Executable put(CacheKey key, Executable executable) {
    insert(key, executable).forEach(Executable::retire);
    return executable;
  }

  void removeAllOf(String owner) {
    List<CacheKey> keys;
    synchronized (this) {
      keys = entries.keySet().stream().filter(key -> key.owner().equals(owner)).toList();
    }
    keys.forEach(this::remove);
  }

  boolean remove(CacheKey key) {
    Executable removed;
    synchronized (this) {
      if (holds.containsKey(key)) {
        return entries.containsKey(key) && deleted.add(key);
      }
      removed = entries.remove(key);
    }
    if (removed != null) {
      removed.retire();
    }
    return removed != null;
  }

  /** Keeps what is or will be under a key, until it is released as often. */
  synchronized void hold(CacheKey key) {
    holds.merge(key, 1, Integer::sum);
  }

  /** With the last hold, its constants leave their devices. */
  void release(CacheKey key) {
    Executable idle;
    List<Executable> gone = new ArrayList<>();
    synchronized (this) {
      if (holds.merge(key, -1, Integer::sum) > 0) {
        return;
      }
      holds.remove(key);
      idle = entries.get(key);
      if (deleted.remove(key) && idle != null) {
        gone.add(entries.remove(key));
      }
      gone.addAll(evict());
    }
    gone.forEach(Executable::retire);
    if (idle != null) {
      idle.trim();
    }
  }

  synchronized List<Executable> all() {
    return List.copyOf(entries.values());
  }

  synchronized List<Executable> allOf(String owner) {
    return entries.entrySet().stream()
        .filter(entry -> entry.getKey().owner().equals(owner) && !deleted.contains(entry.getKey()))
        .map(Map.Entry::getValue)
        .toList();
  }

  synchronized boolean isFull() {
    return closed || entries.size() >= maxEntries || bytes() >= maxBytes || evictions > 0;
  }

  synchronized int size() {
    return entries.size();
  }

  synchronized long bytes() {
    return entries.values().stream().mapToLong(Executable::footprintBytes).sum();
  }

  synchronized long evictions() {
    return evictions;
  }

  void close() {
    List<Executable> gone;
    synchronized (this) {
      closed = true;
      gone = all();
      entries.clear();
    }
    gone.forEach(Executable::retire);
  }

  /** Returns those that must go. */
  private synchronized List<Executable> insert(CacheKey key, Executable added) {
    if (closed) {
      return List.of(added);
    }
    Executable replaced = entries.put(key, added);
    List<Executable> gone = evict();
    if (replaced != null) {
      gone.add(replaced);
    }
    return gone;
  }

  /** The newest always stays, and those that are held do not count. */
  private List<Executable> evict() {
    List<CacheKey> excess = new ArrayList<>();
    long count = 0;
    long bytes = 0;
    for (Map.Entry<CacheKey, Executable> entry : entries.reversed().entrySet()) {
      if (!holds.containsKey(entry.getKey())) {
        bytes += entry.getValue().footprintBytes();
        if (++count > 1 && (count > maxEntries || bytes > maxBytes)) {
          excess.add(entry.getKey());
        }
      }
    }
    evictions += excess.size();
    return new ArrayList<>(excess.stream().map(entries::remove).toList());
  }
}
