package dev.millrace.server.cluster;

import com.hazelcast.core.HazelcastInstance;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;

/** Which pod holds each job, or each buffer. This pod's own are found without the network. */
final class Holders<H extends Holding> {
  private final Table<H> table;
  private final Function<String, Set<String>> idsInEngine;
  private final Map<String, H> mine = new ConcurrentHashMap<>();

  /** {@code idsInEngine} lists what the engine holds for one principal. */
  Holders(
      HazelcastInstance hazelcast,
      String name,
      Class<H> type,
      Function<String, Set<String>> idsInEngine) {
    this.table = new Table<>(hazelcast, name, type);
    this.idsInEngine = idsInEngine;
  }

  /** To all but its owner, a holding does not exist. */
  Optional<H> find(String id, String owner) {
    return Optional.ofNullable(mine.get(id))
        .or(() -> table.get(id))
        .filter(holding -> holding.owner().equals(owner));
  }

  Map<String, H> findAll(Set<String> ids) {
    return table.getAll(ids);
  }

  Map<String, H> all() {
    return table.all();
  }

  void publish(Map<String, H> holdings) {
    Map<String, H> fresh = new HashMap<>(holdings);
    fresh.keySet().removeIf(mine::containsKey);
    table.putAll(fresh);
    mine.putAll(fresh);
  }

  void withdraw(String id) {
    table.remove(id);
    mine.remove(id);
  }

  /** Withdraws what the engine has deleted or let expire. */
  void prune() {
    Map<String, H> published = Map.copyOf(mine);
    Set<String> gone = new HashSet<>(published.keySet());
    published.values().stream()
        .map(Holding::owner)
        .distinct()
        .forEach(owner -> gone.removeAll(idsInEngine.apply(owner)));
    gone.forEach(this::withdraw);
  }

  /** Restores entries that went with other pods, or that those took for a dead pod's. */
  void republish() {
    table.putAll(mine);
  }

  /** Keeps the entries of pods that have left for a while, to tell their owners what happened. */
  void expireOutside(Set<String> pods, Duration retention) {
    table
        .all()
        .forEach(
            (id, holding) -> {
              if (!pods.contains(holding.pod())) {
                table.removeAfter(id, retention);
              }
            });
  }
}
