package dev.millrace.server.cluster;

import static java.util.concurrent.TimeUnit.MINUTES;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.RemovalCause;
import dev.millrace.engine.Buffer;
import dev.millrace.engine.Buffers;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Limit;
import dev.millrace.engine.Value;
import dev.millrace.engine.Weight;
import dev.millrace.server.cluster.Holding.OfBuffer;
import dev.millrace.server.cluster.membership.Peer;
import dev.millrace.server.cluster.membership.Pods;
import dev.millrace.server.cluster.membership.Replies;
import dev.millrace.server.http.Exchange;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.LiteralFormat;
import dev.millrace.tensor.format.ShapeText;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.apache.hc.client5.http.classic.methods.HttpUriRequestBase;
import org.apache.hc.core5.http.HttpHeaders;
import org.jspecify.annotations.Nullable;

/**
 * The buffers of all pods, as arguments here. Another pod's is copied to the same device of this
 * one; no buffer ever changes, so the copy serves for as long as the original exists.
 */
final class SharedBuffers {
  /** No principal has this name, so no route lists or deletes a copy. */
  private static final String OWNER_OF_COPIES = "cluster";

  private static final Duration LONGEST_IDLE = Duration.ofMinutes(10);

  private final Buffers local;
  private final Pods pods;
  private final Holders<OfBuffer> holdings;
  private final Cache<String, Buffer> copies;

  SharedBuffers(Engine engine, Pods pods, Holders<OfBuffer> holdings) {
    this.local = engine.buffers();
    this.pods = pods;
    this.holdings = holdings;
    copies =
        Caffeine.newBuilder()
            .expireAfterAccess(LONGEST_IDLE)
            // Copying it again tells the original's pod that it is still in use.
            .expireAfterWrite(Duration.ofMillis(engine.limits().get(Limit.BUFFER_LIFETIME) / 2))
            .<String, Buffer>removalListener((_, copy, cause) -> free(copy, cause))
            .build();
  }

  Holders<OfBuffer> holdings() {
    return holdings;
  }

  Buffer get(String id, Exchange exchange) {
    OfBuffer holding = holdings.find(id, exchange.owner()).orElse(null);
    if (holding == null || holding.pod().equals(pods.self())) {
      return local.get(id, exchange.owner());
    }
    Peer peer = pods.find(holding.pod()).orElseThrow(() -> holding.loss(id).raise());
    return copies.get(id, _ -> copy(id, holding, peer, exchange));
  }

  void publish(List<? extends Value> values) {
    Map<String, OfBuffer> found = new HashMap<>();
    values.forEach(value -> collect(value, found));
    holdings.publish(found);
  }

  /** Retracts what the engine has let expire, and frees the copies whose original has gone. */
  void reconcile() {
    Map<String, OfBuffer> announced = holdings.own();
    Set<String> gone = new HashSet<>(announced.keySet());
    announced.values().stream()
        .map(OfBuffer::owner)
        .distinct()
        .forEach(owner -> local.list(owner).forEach(buffer -> gone.remove(buffer.id())));
    gone.forEach(holdings::retract);
    copies.cleanUp();
    copies.asMap().keySet().removeIf(id -> holdings.find(id).filter(holdings::isLive).isEmpty());
  }

  private void collect(Value value, Map<String, OfBuffer> found) {
    switch (value) {
      case Buffer it ->
          found.put(
              it.id(), new OfBuffer(pods.self(), it.owner(), it.shape().toString(), it.device()));
      case Value.Tuple tuple -> tuple.elements().forEach(element -> collect(element, found));
      case Value.Host _, Weight _ -> {}
    }
  }

  private Buffer copy(String id, OfBuffer holding, Peer peer, Exchange exchange) {
    Shape shape = ShapeText.parse(holding.shape());
    HttpUriRequestBase request = peer.request("GET", "/buffers/" + id, exchange);
    request.setHeader(HttpHeaders.ACCEPT, LiteralFormat.RAW.mediaType());
    Literal literal =
        peer.call(
                request,
                reply -> LiteralFormat.RAW.read(Replies.body(reply), shape, exchange.budget()))
            .toLiteral(shape);
    Buffer copy = local.upload(Value.of(literal), holding.device(), OWNER_OF_COPIES);
    copy.pin();
    return copy;
  }

  /** A request may have taken a copy just before it expired, and not have started to run yet. */
  private static void free(@Nullable Buffer copy, RemovalCause cause) {
    if (copy != null) {
      CompletableFuture.delayedExecutor(cause.wasEvicted() ? 1 : 0, MINUTES).execute(copy::close);
    }
  }
}
