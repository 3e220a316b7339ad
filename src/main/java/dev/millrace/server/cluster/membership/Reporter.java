package dev.millrace.server.cluster.membership;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.io.IOException;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.hc.client5.http.HttpHostConnectException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.http.HttpStatus;

/** Keeps one other pod's copy of this pod's entries up to date, and finds out when it has died. */
final class Reporter implements Runnable {
  private static final Logger log = LoggerFactory.getLogger(Reporter.class);
  private static final Duration HEARTBEAT = Duration.ofSeconds(1);
  private static final Duration RETRY = Duration.ofMillis(200);

  private final Peer peer;
  private final Pods pods;
  private final Directory directory;
  private Map<String, Set<String>> changedKeys = new HashMap<>();

  /** Counts of changes. The first is all that there was before this reporter. */
  private long noted = 1;

  private long delivered;
  private boolean ended;

  Reporter(Peer peer, Pods pods, Directory directory) {
    this.peer = peer;
    this.pods = pods;
    this.directory = directory;
  }

  synchronized void note(String table, Collection<String> keys) {
    changedKeys.computeIfAbsent(table, _ -> new HashSet<>()).addAll(keys);
    noted++;
    notifyAll();
  }

  /** Waits until the pod has all that was noted so far, or is taken for dead. */
  synchronized void flush() throws InterruptedException {
    for (long wanted = noted; delivered < wanted && !ended; ) {
      wait();
    }
  }

  @Override
  public void run() {
    try {
      reportWhileAlive();
    } catch (InterruptedException _) {
      Thread.currentThread().interrupt();
    } finally {
      end();
    }
  }

  private void reportWhileAlive() throws InterruptedException {
    long lastAnswer = System.nanoTime();
    for (boolean whole = true; pods.isCurrent(peer) && !pods.isLeaving(); ) {
      Map<String, Set<String>> keys;
      long upTo;
      synchronized (this) {
        keys = changedKeys;
        changedKeys = new HashMap<>();
        upTo = noted;
      }
      try {
        int status =
            peer.post(PodReport.ROUTE, whole ? directory.whole() : directory.changes(keys));
        if (status == HttpStatus.GONE.value()) {
          pods.part(peer, "has left", /* silent= */ false);
        }
        whole = status != HttpStatus.OK.value();
      } catch (HttpHostConnectException e) {
        // Nothing listens there, so its process has ended.
        pods.part(peer, "refuses connections", /* silent= */ false);
        return;
      } catch (IOException | RuntimeException e) {
        log.debug("A report to {} failed", peer, e);
        whole = true;
      }
      if (!whole) {
        lastAnswer = System.nanoTime();
        rest(upTo);
      } else if (System.nanoTime() - lastAnswer > pods.failureTimeout().toNanos()) {
        pods.part(peer, "does not answer", /* silent= */ true);
      } else {
        Thread.sleep(RETRY);
      }
    }
  }

  private synchronized void rest(long upTo) throws InterruptedException {
    delivered = upTo;
    notifyAll();
    long end = System.nanoTime() + HEARTBEAT.toNanos();
    for (long left; noted == delivered && (left = end - System.nanoTime()) > 0; ) {
      NANOSECONDS.timedWait(this, left);
    }
  }

  private synchronized void end() {
    ended = true;
    notifyAll();
  }
}
