package dev.millrace.server.cluster;

import static java.util.Comparator.comparingInt;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Executables;
import dev.millrace.engine.Limit;
import dev.millrace.frontend.Program;
import dev.millrace.server.cluster.membership.Peer;
import dev.millrace.server.cluster.membership.PodRoutes;
import dev.millrace.server.cluster.membership.Pods;
import dev.millrace.server.cluster.membership.Replies;
import dev.millrace.server.http.Problem;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.ReadBudget;
import dev.millrace.tensor.format.Refusals;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hc.client5.http.classic.methods.HttpUriRequestBase;
import org.apache.hc.core5.http.ClassicHttpResponse;
import org.apache.hc.core5.http.io.entity.InputStreamEntity;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.json.JsonMapper;

/**
 * The executables of all pods. An id is a hash of a program and its options, so a pod that fetches
 * and compiles those arrives at the same id. Two more pods keep them, in case the first dies.
 */
final class SharedExecutables {
  private static final Logger log = LoggerFactory.getLogger(SharedExecutables.class);
  private static final String ROUTE = "/executables";
  private static final String OPTIONS = "Millrace-Options";
  private static final int SPARES = 2;

  private record Key(String id, String owner) {
    Key(HttpServletRequest request) {
      this(request.getParameter("id"), request.getParameter("owner"));
    }

    HttpUriRequestBase request(String method, Peer peer) {
      return peer.request(method, ROUTE, Map.of("id", id, "owner", owner));
    }
  }

  private record Source(Program program, CompileOptions options) {
    static Source read(InputStream program, String options) throws IOException {
      return new Source(
          Program.read(program, ReadBudget.UNLIMITED),
          JsonMapper.shared().readValue(options, CompileOptions.class));
    }

    String optionsAsText() {
      return JsonMapper.shared().writeValueAsString(options);
    }
  }

  private final Executables local;
  private final Pods pods;
  private final long spareBytes;
  private final Cache<Key, Source> spares;

  /** The pods that have been sent each executable of this one. */
  private final LoadingCache<Executable, Set<String>> keepers =
      Caffeine.newBuilder().weakKeys().build(_ -> ConcurrentHashMap.newKeySet());

  SharedExecutables(Engine engine, Pods pods, PodRoutes routes) {
    this.local = engine.executables();
    this.pods = pods;
    spareBytes = engine.limits().get(Limit.CACHE_SIZE);
    long leastBytes = spareBytes / (SPARES * engine.limits().get(Limit.CACHE_ENTRIES));
    spares =
        Caffeine.newBuilder()
            .maximumWeight(spareBytes)
            .<Key, Source>weigher(
                (_, it) ->
                    Math.clamp(Math.max(it.program().size(), leastBytes), 1, Integer.MAX_VALUE))
            .build();
    routes.add("GET", ROUTE, this::send);
    routes.add(
        "PUT",
        ROUTE,
        (request, _) ->
            spares.put(
                new Key(request),
                Source.read(request.getInputStream(), request.getHeader(OPTIONS))));
    routes.add("DELETE", ROUTE, (request, _) -> deleteHere(new Key(request)));
  }

  /** Compiles it here if another pod was the first to. */
  Executable get(String id, String owner) {
    return local.find(id, owner).orElseGet(() -> compile(new Key(id, owner)));
  }

  void publish(Executable executable, String owner) {
    if (executable.program().size() > spareBytes) {
      return;
    }
    Set<String> have = keepers.get(executable);
    have.removeIf(pod -> !pods.isAlive(pod));
    Key key = new Key(executable.id(), owner);
    for (Peer peer : inOrderFor(key)) {
      if (have.size() < SPARES && !have.contains(peer.id()) && offer(key, executable, peer)) {
        have.add(peer.id());
      }
    }
  }

  void deleteEverywhere(String id, String owner) {
    Key key = new Key(id, owner);
    boolean found = false;
    for (Peer peer : pods.all()) {
      found |= peer.call(key.request("DELETE", peer), Replies::wasFound);
    }
    if (!found) {
      throw notFound(key);
    }
  }

  private Executable compile(Key key) {
    Source source = Optional.ofNullable(spares.getIfPresent(key)).orElseGet(() -> fetch(key));
    return local.compile(source.program(), source.options(), key.owner()).executable();
  }

  /** A pod that does not answer may be the one that has it, so that is no 404. */
  private Source fetch(Key key) {
    MillraceException failure = notFound(key);
    for (Peer peer : inOrderFor(key)) {
      try {
        Optional<Source> source = peer.call(key.request("GET", peer), SharedExecutables::receive);
        if (source.isPresent()) {
          return source.get();
        }
      } catch (MillraceException e) {
        failure = e;
      }
    }
    throw failure;
  }

  private boolean offer(Key key, Executable executable, Peer peer) {
    Source source = new Source(executable.program(), executable.options());
    HttpUriRequestBase request = key.request("PUT", peer);
    request.setHeader(OPTIONS, source.optionsAsText());
    request.setEntity(
        new InputStreamEntity(source.program().open(), source.program().size(), null));
    try {
      return peer.send(request, Replies::checkSuccess);
    } catch (MillraceException | Problem.Raised e) {
      log.debug("Executable {} is not kept by {}", key.id(), peer, e);
      return false;
    }
  }

  private void send(HttpServletRequest request, HttpServletResponse response) throws IOException {
    Key key = new Key(request);
    Source source =
        Optional.ofNullable(spares.getIfPresent(key))
            .or(
                () ->
                    local
                        .find(key.id(), key.owner())
                        .map(it -> new Source(it.program(), it.options())))
            .orElseThrow(() -> notFound(key));
    response.setHeader(OPTIONS, source.optionsAsText());
    response.setContentLengthLong(source.program().size());
    source.program().open().transferTo(response.getOutputStream());
  }

  private static Optional<Source> receive(ClassicHttpResponse reply) throws IOException {
    return Replies.wasFound(reply)
        ? Optional.of(Source.read(Replies.body(reply), reply.getFirstHeader(OPTIONS).getValue()))
        : Optional.empty();
  }

  private void deleteHere(Key key) {
    boolean wasSpare = spares.asMap().remove(key) != null;
    try {
      local.delete(key.id(), key.owner());
    } catch (MillraceException e) {
      if (!wasSpare || e.fault() != Fault.NOT_FOUND) {
        throw e;
      }
    }
  }

  /** The same order on each pod, so that the first to be asked is one that was sent it. */
  private List<Peer> inOrderFor(Key key) {
    return pods.others().stream()
        .sorted(comparingInt(peer -> peer.id().hashCode() ^ key.id().hashCode()))
        .toList();
  }

  private static MillraceException notFound(Key key) {
    return new MillraceException(
        Fault.NOT_FOUND,
        "the cluster has no executable %s; if it has left the cache, compile it again"
            .formatted(Refusals.quote(key.id())));
  }
}
