package dev.millrace.server.cluster;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.millrace.engine.model.ModelCoordinator;
import dev.millrace.server.cluster.membership.Pods;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Supplier;

/**
 * Keeps the models of all pods alike. One pod at a time changes a name, starting from its newest
 * state, and replies when each live pod has stored and loaded the outcome. A call needs no other
 * pod.
 */
final class SharedModels implements ModelCoordinator, AutoCloseable {
  private static final int COPIES_AT_ONCE = 4;

  private final ExecutorService copiers =
      Executors.newFixedThreadPool(
          COPIES_AT_ONCE, Thread.ofPlatform().name("millrace-copy-", 0).daemon().factory());
  private final ModelCopies copies;
  private final NameClaims claims;
  private final Pods pods;
  private final Set<String> queued = ConcurrentHashMap.newKeySet();
  private final CompletableFuture<Boolean> joined = new CompletableFuture<>();
  private volatile boolean ready;

  SharedModels(ModelCopies copies, NameClaims claims, Pods pods) {
    this.copies = copies;
    this.claims = claims;
    this.pods = pods;
    copies.observe(this::catchUpSoon);
  }

  @Override
  public <T> T change(String name, Supplier<T> change) {
    awaitJoining();
    if (pods.isLeaving()) {
      throw new MillraceException(Fault.UNAVAILABLE, "Millrace is shutting down");
    }
    return claims.holding(
        name,
        () -> {
          catchUp(name);
          T outcome = copies.change(name, change);
          List<String> problems = copies.awaitOthers(name);
          if (!problems.isEmpty()) {
            throw new MillraceException(
                Fault.UNAVAILABLE,
                "the change of '%s' is made, and need not be sent again, but %s"
                    .formatted(name, String.join("; and ", problems)));
          }
          return outcome;
        });
  }

  @Override
  public void beforeUse(String name) {
    awaitJoining();
    // Until a change has been answered, the state before it is as good.
    if (copies.isOutdated(name)
        && !(ready && claims.isClaimedElsewhere(name) && !copies.hasFailed(name))) {
      catchUp(name);
    }
  }

  /** Once it has tried to take all that the others had. Later it stays in service regardless. */
  @Override
  public boolean isReady() {
    if (!ready && joined.isDone()) {
      ready = copies.outdated().stream().allMatch(copies::hasFailed);
    }
    return ready;
  }

  /** Says that this pod has heard from all that it could find. */
  void joined() {
    joined.complete(true);
  }

  void reconcile() {
    copies.outdated().forEach(this::catchUpSoon);
    var _ = isReady();
  }

  @Override
  public void close() {
    copiers.shutdownNow();
  }

  private void catchUp(String name) {
    if (!copies.catchUp(name)) {
      throw new MillraceException(
          Fault.UNAVAILABLE,
          "this pod lacks the newest change of '%s', and its log says why; try another"
              .formatted(name));
    }
  }

  private void catchUpSoon(String name) {
    if (copies.isOutdated(name) && !copiers.isShutdown() && queued.add(name)) {
      copiers.execute(
          () -> {
            boolean caughtUp = false;
            try {
              caughtUp = copies.catchUp(name);
            } finally {
              queued.remove(name);
            }
            if (caughtUp) {
              // A change may have been announced just before the name left the queue.
              catchUpSoon(name);
            }
          });
    }
  }

  private void awaitJoining() {
    if (!joined.isDone()
        && !joined
            .copy()
            .completeOnTimeout(false, pods.failureTimeout().toMillis(), MILLISECONDS)
            .join()) {
      throw new MillraceException(
          Fault.UNAVAILABLE, "this pod is still looking for the others; try again");
    }
  }
}
