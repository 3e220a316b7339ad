package dev.millrace.server.cluster.membership;

import static java.util.concurrent.TimeUnit.SECONDS;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.io.IOException;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import javax.net.ssl.SSLException;
import org.apache.hc.client5.http.classic.methods.HttpUriRequestBase;
import org.apache.hc.client5.http.impl.classic.CloseableHttpClient;
import org.apache.hc.core5.http.HttpHost;
import org.apache.hc.core5.io.CloseMode;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import tools.jackson.databind.json.JsonMapper;

/**
 * The pods that this one takes to be alive. There is no leader and no vote: a pod is alive from
 * when it answers this one until its {@link Reporter} gives up.
 */
public final class Pods implements HealthIndicator, AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(Pods.class);
  private static final String IDENTITY = "/identity";
  private static final String FAREWELL = "/farewell";

  /** How long a pod that leaves may go on with the requests that it was passed. */
  private static final long SECONDS_TO_FINISH = 60;

  private final Peer self;
  private final Seeds seeds;
  private final Dialer dialer;
  private final Function<PodAddress, Peer> connect;
  private final CloseableHttpClient scout;
  private final Map<String, Peer> others = new ConcurrentHashMap<>();
  private final List<Consumer<Peer>> greeters = new CopyOnWriteArrayList<>();
  private final Set<HttpHost> strangers = ConcurrentHashMap.newKeySet();

  /** Where pods were, or are said to be. A network that has split may heal. */
  private final Cache<HttpHost, Boolean> rumours =
      Caffeine.newBuilder().expireAfterWrite(Duration.ofHours(1)).build();

  private volatile boolean leaving;

  Pods(
      PodAddress address,
      Seeds seeds,
      Dialer dialer,
      Function<PodAddress, Peer> connect,
      PodRoutes routes) {
    this.self = connect.apply(address);
    this.seeds = seeds;
    this.dialer = dialer;
    this.connect = connect;
    scout = dialer.newClient();
    routes.add(
        "GET",
        IDENTITY,
        (_, response) -> {
          checkStaying();
          PodRoutes.reply(response, address);
        });
    routes.add(
        "POST",
        FAREWELL,
        (request, _) -> {
          Peer peer =
              others.get(JsonMapper.shared().readValue(request.getInputStream(), String.class));
          if (peer != null) {
            part(peer, "has left", /* silent= */ false);
          }
        });
  }

  public String self() {
    return self.id();
  }

  public boolean isAlive(String id) {
    return id.equals(self()) || others.containsKey(id);
  }

  /** Another pod, unless it has left. */
  public Optional<Peer> find(String id) {
    return Optional.ofNullable(others.get(id));
  }

  public List<Peer> others() {
    return List.copyOf(others.values());
  }

  /** This one first. */
  public List<Peer> all() {
    return Stream.concat(Stream.of(self), others.values().stream()).toList();
  }

  public Duration failureTimeout() {
    return dialer.failureTimeout();
  }

  /** Looks for pods at each address that is configured or has been heard of. */
  public void discover() {
    Set<HttpHost> hosts = new HashSet<>(seeds.resolve());
    hosts.addAll(rumours.asMap().keySet());
    all().forEach(peer -> hosts.remove(peer.address().httpHost()));
    try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
      hosts.forEach(host -> threads.execute(() -> probe(host)));
    }
  }

  /** Tells the others, so that they need not wait to find out. */
  public void leave() {
    leaving = true;
    try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
      for (Peer peer : others()) {
        var _ = threads.submit(() -> peer.post(FAREWELL, self()));
      }
    }
  }

  @Override
  public Health health() {
    return Health.up().withDetail("count", others.size() + 1).build();
  }

  @Override
  public void close() {
    leaving = true;
    List<Peer> peers = all();
    others.clear();
    peers.forEach(Peer::close);
    scout.close(CloseMode.IMMEDIATE);
  }

  PodAddress address() {
    return self.address();
  }

  public boolean isLeaving() {
    return leaving;
  }

  boolean isCurrent(Peer peer) {
    return peer.equals(others.get(peer.id()));
  }

  void checkStaying() {
    if (leaving) {
      throw new MillraceException(Fault.GONE, "this pod is leaving the cluster");
    }
  }

  void onArrival(Consumer<Peer> greeter) {
    greeters.add(greeter);
  }

  /** Meets a pod that has called before it gets its answer, so that each knows the other. */
  void heardFrom(PodAddress caller, List<PodAddress> itsPeers) {
    if (!isAlive(caller.id())) {
      probe(caller.httpHost());
    }
    itsPeers.stream()
        .filter(pod -> !isAlive(pod.id()))
        .forEach(pod -> rumours.put(pod.httpHost(), true));
  }

  /** The calls to a {@code silent} pod are broken off, as it will never answer them. */
  void part(Peer peer, String why, boolean silent) {
    if (others.remove(peer.id(), peer)) {
      log.info("Pods in the cluster: {}, as {} {}", others.size() + 1, peer, why);
      rumours.put(peer.address().httpHost(), true);
      CompletableFuture.delayedExecutor(silent ? 0 : SECONDS_TO_FINISH, SECONDS)
          .execute(peer::close);
    }
  }

  private void probe(HttpHost host) {
    try {
      HttpUriRequestBase request = dialer.request("GET", host, PodRoutes.PREFIX + IDENTITY);
      meet(dialer.callInTime(scout, host, request, reply -> Replies.read(reply, PodAddress.class)));
      strangers.remove(host);
    } catch (SSLException e) {
      if (strangers.add(host)) {
        log.warn(
            "What listens at {} is no pod with this millrace.cluster.secret and name: {}",
            host.toHostString(),
            e.getMessage());
      }
    } catch (IOException | RuntimeException e) {
      log.debug("No pod answers at {}", host, e);
    }
  }

  private synchronized void meet(PodAddress address) {
    if (!leaving && !isAlive(address.id())) {
      Peer peer = connect.apply(address);
      others.put(peer.id(), peer);
      log.info("Pods in the cluster: {}, with {}", others.size() + 1, peer);
      greeters.forEach(greeter -> greeter.accept(peer));
    }
  }
}
