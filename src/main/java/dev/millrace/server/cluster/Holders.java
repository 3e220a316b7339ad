package dev.millrace.server.cluster;

import static java.util.Comparator.comparing;

import dev.millrace.server.cluster.membership.Directory;
import dev.millrace.server.cluster.membership.Peer;
import dev.millrace.server.cluster.membership.PodRoutes;
import dev.millrace.server.cluster.membership.Pods;
import dev.millrace.server.cluster.membership.Replies;
import dev.millrace.server.cluster.membership.Table;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** Which pod holds each job, or each buffer. */
final class Holders<H extends Holding> {
  private final Pods pods;
  private final Directory directory;
  private final Table<H> table;
  private final String route;

  Holders(String name, Class<H> type, Pods pods, Directory directory, PodRoutes routes) {
    this.pods = pods;
    this.directory = directory;
    table = directory.table(name, type);
    route = "/lost-" + name;
    // A durable job comes back under its id, in a pod with a new one.
    table.observe(this::forgetLostIfFound);
    routes.add("DELETE", route, (request, _) -> forgetLost(request.getParameter("id")));
  }

  /** To all but its owner, a holding does not exist. */
  Optional<H> find(String id, String owner) {
    return find(id).filter(holding -> holding.owner().equals(owner));
  }

  /** That of a live pod, or else of a dead one. */
  Optional<H> find(String id) {
    return Optional.ofNullable(table.own().get(id))
        .or(() -> table.ofOthers(id).values().stream().max(comparing(this::isLive)));
  }

  Map<String, H> allOf(String owner) {
    Map<String, H> found = new HashMap<>();
    Stream.concat(table.own().keySet().stream(), table.keysOfOthers().stream())
        .forEach(id -> find(id, owner).ifPresent(holding -> found.put(id, holding)));
    return found;
  }

  Map<String, H> own() {
    return Map.copyOf(table.own());
  }

  boolean isLive(H holding) {
    return pods.isAlive(holding.pod());
  }

  /** Sends the news on its way. */
  void announce(Map<String, H> holdings) {
    table.putAll(holdings);
    holdings.keySet().forEach(this::forgetLost);
  }

  /** Returns when every pod knows. */
  void publish(Map<String, H> holdings) {
    if (!holdings.isEmpty()) {
      announce(holdings);
      directory.flush();
    }
  }

  /** Returns when every pod knows. */
  void withdraw(String id) {
    table.remove(id);
    directory.flush();
  }

  /** For what the engine has let expire. */
  void retract(String id) {
    table.remove(id);
  }

  /** Makes every pod forget what went with a dead one. */
  void dismiss(String id) {
    for (Peer peer : pods.all()) {
      peer.call(peer.request("DELETE", route, Map.of("id", id)), Replies::checkSuccess);
    }
  }

  private void forgetLostIfFound(String id) {
    if (table.ofOthers(id).values().stream().anyMatch(this::isLive)) {
      forgetLost(id);
    }
  }

  private void forgetLost(String id) {
    table.ofOthers(id).keySet().stream()
        .filter(pod -> !pods.isAlive(pod))
        .forEach(pod -> table.forget(pod, id));
  }
}
