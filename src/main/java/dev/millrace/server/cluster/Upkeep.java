package dev.millrace.server.cluster;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.Set;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps the directory and this pod in step. It compares states, so no missed event can matter. */
final class Upkeep implements AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(Upkeep.class);
  private static final long PAUSE_SECONDS = 2;

  // One for each chore: a compilation, or a directory that waits for a dead pod, stops only its
  // own.
  private final ScheduledExecutorService threads =
      Executors.newScheduledThreadPool(
          3, Thread.ofPlatform().name("millrace-cluster-", 0).daemon().factory());
  private final SharedCatalog catalog;
  private final Pods pods;
  private Set<String> knownPods = Set.of();

  Upkeep(SharedCatalog catalog, Pods pods) {
    this.catalog = catalog;
    this.pods = pods;
    threads.execute(() -> attempt(catalog::publishRestored));
    repeat(pods::hangUpOnDeparted);
    repeat(this::reconcile);
  }

  @Override
  public void close() {
    threads.shutdownNow();
  }

  private void reconcile() {
    catalog.prune();
    Set<String> alive = pods.ids();
    if (!alive.equals(knownPods)) {
      log.info("Pods in the cluster: {}", alive.size());
      catalog.membershipChanged(alive);
      knownPods = alive;
    }
  }

  private void repeat(Runnable chore) {
    var _ = threads.scheduleWithFixedDelay(() -> attempt(chore), 0, PAUSE_SECONDS, SECONDS);
  }

  private void attempt(Runnable chore) {
    try {
      chore.run();
    } catch (RuntimeException e) {
      if (!threads.isShutdown()) {
        log.warn("The upkeep of the cluster's directory failed, and will be tried again", e);
      }
    }
  }
}
