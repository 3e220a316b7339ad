package dev.millrace.server.cluster;

import static java.util.Comparator.comparingLong;

import dev.millrace.server.cluster.membership.Peer;
import dev.millrace.server.cluster.membership.Pods;
import dev.millrace.server.cluster.membership.Replies;
import dev.millrace.server.http.Exchange;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.springframework.http.HttpStatus;

/** The requests that concern every pod. If one does not answer they fail: no list is partial. */
record Survey(SharedCatalog catalog, Pods pods) {
  /** Lists buffers or executables. */
  void list(String path, Exchange exchange) throws IOException {
    exchange.reply().json(gather(path, exchange).values());
  }

  /** Oldest first, with those of pods that have left. */
  void listJobs(Exchange exchange) throws IOException {
    Map<String, Object> live = gather("/jobs", exchange);
    List<Object> jobs =
        catalog.jobs().allOf(exchange.owner()).entrySet().stream()
            .filter(job -> live.containsKey(job.getKey()) || !catalog.jobs().isLive(job.getValue()))
            .sorted(comparingLong(job -> job.getValue().submittedMillis()))
            .map(job -> live.getOrDefault(job.getKey(), absent(job.getKey(), job.getValue())))
            .toList();
    exchange.reply().json(jobs);
  }

  void deleteExecutable(String id, Exchange exchange) {
    exchange.query();
    catalog.executables().deleteEverywhere(id, exchange.owner());
    exchange.reply().status(HttpStatus.NO_CONTENT);
  }

  private Holding.AbsentJob absent(String id, Holding.OfJob job) {
    return catalog.isAway(job) ? job.asAway(id) : job.asLost(id);
  }

  /** The JSON of each item that some pod lists, by its id. */
  private Map<String, Object> gather(String path, Exchange exchange) {
    exchange.query();
    Map<String, Object> items = new LinkedHashMap<>();
    for (Peer peer : pods.all()) {
      peer.call(peer.request("GET", path, exchange), Replies::json)
          .forEach(item -> items.putIfAbsent(item.path("id").asString(), item));
    }
    return items;
  }
}
