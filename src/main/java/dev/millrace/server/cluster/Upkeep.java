package dev.millrace.server.cluster;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.millrace.server.cluster.membership.Directory;
import dev.millrace.server.cluster.membership.Pods;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.context.SmartLifecycle;

/**
 * Joins the cluster, and keeps this pod in step. It compares states, so no missed event matters.
 */
final class Upkeep implements SmartLifecycle {
  private static final Logger log = LoggerFactory.getLogger(Upkeep.class);
  private static final long PAUSE_SECONDS = 2;

  // One for each chore, so that an address that does not answer holds up only the search.
  private final ScheduledExecutorService threads =
      Executors.newScheduledThreadPool(
          3, Thread.ofPlatform().name("millrace-cluster-", 0).daemon().factory());
  private final SharedCatalog catalog;
  private final SharedModels models;
  private final Pods pods;
  private final Directory directory;
  private volatile boolean running;

  Upkeep(SharedCatalog catalog, SharedModels models, Pods pods, Directory directory) {
    this.catalog = catalog;
    this.models = models;
    this.pods = pods;
    this.directory = directory;
    catalog.reconcile();
  }

  /** It starts after the web server, and leaves once the jobs have drained. */
  @Override
  public int getPhase() {
    return DEFAULT_PHASE - 1;
  }

  @Override
  public void start() {
    running = true;
    threads.execute(
        () -> {
          attempt(this::join);
          repeat(pods::discover);
          repeat(catalog::reconcile);
          repeat(models::reconcile);
        });
  }

  @Override
  public void stop() {
    threads.shutdownNow();
    catalog.prepareToLeave();
    pods.leave();
    running = false;
  }

  @Override
  public boolean isRunning() {
    return running;
  }

  private void join() {
    // The second round meets the pods that those of the first have told of.
    for (int round = 0; round < 2; round++) {
      pods.discover();
      directory.awaitReports();
    }
    models.joined();
  }

  private void repeat(Runnable chore) {
    if (!threads.isShutdown()) {
      var _ = threads.scheduleWithFixedDelay(() -> attempt(chore), 0, PAUSE_SECONDS, SECONDS);
    }
  }

  private void attempt(Runnable chore) {
    try {
      chore.run();
    } catch (RuntimeException e) {
      if (!threads.isShutdown()) {
        log.warn("The upkeep of the cluster failed, and will be tried again", e);
      }
    }
  }
}
