package dev.millrace.server.cluster;

import dev.millrace.server.cluster.membership.Directory;
import dev.millrace.server.cluster.membership.Pods;
import dev.millrace.server.cluster.membership.Table;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * A lock for each name, among the pods that can reach each other. A pod announces its claim to all,
 * and only then looks for theirs, so of two that claim at once at least one sees the other. The one
 * with the higher id steps back. A claim ends with its pod.
 */
final class NameClaims {
  private final Pods pods;
  private final Directory directory;
  private final Table<Boolean> claims;
  private final NameLocks turns = new NameLocks();

  NameClaims(Pods pods, Directory directory) {
    this.pods = pods;
    this.directory = directory;
    claims = directory.table("claims", Boolean.class);
  }

  <T> T holding(String name, Supplier<T> action) {
    return turns.holding(
        name,
        () -> {
          try {
            acquire(name);
            return action.get();
          } finally {
            claims.remove(name);
          }
        });
  }

  boolean isClaimedElsewhere(String name) {
    return rivals(name).findAny().isPresent();
  }

  private void acquire(String name) {
    while (true) {
      directory.await(() -> !isClaimedElsewhere(name));
      claims.put(name, true);
      directory.flush();
      directory.await(() -> !isClaimedElsewhere(name) || isOutranked(name));
      if (!isClaimedElsewhere(name)) {
        return;
      }
      claims.remove(name);
    }
  }

  private boolean isOutranked(String name) {
    return rivals(name).anyMatch(pod -> pod.compareTo(pods.self()) < 0);
  }

  private Stream<String> rivals(String name) {
    return claims.ofOthers(name).keySet().stream().filter(pods::isAlive);
  }
}
