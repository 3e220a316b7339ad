package dev.millrace.server.cluster;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Comparator.comparingLong;

import dev.millrace.server.http.Exchange;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hc.core5.http.ClassicHttpResponse;
import org.springframework.http.HttpStatus;
import org.springframework.web.util.UriUtils;

/** The requests that concern every pod. If one does not answer they fail: no list is partial. */
record Survey(SharedCatalog catalog, Pods pods) {
  /** Lists buffers or executables. */
  void list(String path, Exchange exchange) throws IOException {
    exchange.reply().json(gather(path, exchange).values());
  }

  /** Oldest first, with those of pods that have left. */
  void listJobs(Exchange exchange) throws IOException {
    Map<String, Object> live = gather("/jobs", exchange);
    Set<String> alive = pods.ids();
    List<Object> jobs =
        catalog.jobs().all().entrySet().stream()
            .filter(job -> job.getValue().owner().equals(exchange.owner()))
            .filter(job -> live.containsKey(job.getKey()) || !alive.contains(job.getValue().pod()))
            .sorted(comparingLong(job -> job.getValue().submittedMillis()))
            .map(job -> live.getOrDefault(job.getKey(), job.getValue().asLost(job.getKey())))
            .toList();
    exchange.reply().json(jobs);
  }

  /** The directory goes first, or a pod that has just deleted it could compile it again. */
  void deleteExecutable(String idOrName, Exchange exchange) {
    exchange.query();
    String id = idOrName;
    String path = "/executables/" + UriUtils.encode(id, UTF_8);
    boolean found = catalog.withdraw(id, exchange.owner());
    for (Peer peer : pods.all()) {
      found |= peer.call(peer.request("DELETE", path, exchange), Survey::wasFound);
    }
    if (!found) {
      throw SharedExecutables.notFound(idOrName);
    }
    exchange.reply().status(HttpStatus.NO_CONTENT);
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

  private static boolean wasFound(ClassicHttpResponse reply) throws IOException {
    if (reply.getCode() == HttpStatus.NOT_FOUND.value()) {
      return false;
    }
    Replies.checkSuccess(reply);
    return true;
  }
}
