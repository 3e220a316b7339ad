package dev.millrace.server.cluster.membership;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/**
 * What each pod says of itself, in {@link Table}s. A pod writes only its own entries and keeps a
 * copy of everyone's, so nothing conflicts and no look-up needs the network.
 */
public final class Directory {
  /** Deaths are not announced to those who wait, so they look again this often. */
  private static final long RECHECK_MILLIS = 200;

  private record Heard(long sequence, long nanos) {}

  private final Pods pods;
  private final Map<String, Table<?>> tables = new ConcurrentHashMap<>();
  private final Map<Peer, Reporter> reporters = new ConcurrentHashMap<>();
  private final Map<String, Heard> heard = new ConcurrentHashMap<>();
  private final AtomicLong sequence = new AtomicLong();

  Directory(Pods pods, PodRoutes routes) {
    this.pods = pods;
    pods.onArrival(this::startReporting);
    routes.add(
        "POST",
        PodReport.ROUTE,
        (request, _) -> {
          pods.checkStaying();
          PodReport report =
              JsonMapper.shared().readValue(request.getInputStream(), PodReport.class);
          pods.heardFrom(report.sender(), report.peers());
          receive(report);
        });
  }

  /** Call it before the web server starts. Values travel as JSON. */
  public <V> Table<V> table(String name, Class<V> type) {
    Table<V> table =
        new Table<>(type, keys -> reporters.values().forEach(it -> it.note(name, keys)));
    tables.put(name, table);
    return table;
  }

  /** Waits until every live pod has this one's entries as they are now. */
  public void flush() {
    try {
      for (Reporter reporter : reporters.values()) {
        reporter.flush();
      }
    } catch (InterruptedException e) {
      throw interrupted(e);
    }
  }

  /** Waits until something is true of the entries and the live pods. */
  public synchronized void await(BooleanSupplier condition) {
    try {
      while (!condition.getAsBoolean()) {
        wait(RECHECK_MILLIS);
      }
    } catch (InterruptedException e) {
      throw interrupted(e);
    }
  }

  /** Waits until each live pod has reported, or has had the time to. */
  public void awaitReports() {
    long start = System.nanoTime();
    await(
        () ->
            pods.others().stream().allMatch(peer -> heard.containsKey(peer.id()))
                || System.nanoTime() - start > pods.failureTimeout().toNanos());
  }

  /** How long ago a pod last reported, if it ever has. */
  public Optional<Duration> silenceOf(String pod) {
    return Optional.ofNullable(heard.get(pod))
        .map(last -> Duration.ofNanos(System.nanoTime() - last.nanos()));
  }

  /** The entries of a dead pod are kept for a while, to tell their owners what happened. */
  public synchronized void forgetDeadAfter(Duration retention) {
    for (String pod : Set.copyOf(heard.keySet())) {
      if (!pods.isAlive(pod) && silenceOf(pod).orElseThrow().compareTo(retention) > 0) {
        heard.remove(pod);
        tables.values().forEach(table -> table.forget(pod));
      }
    }
  }

  PodReport whole() {
    Map<String, ObjectNode> entries = new HashMap<>();
    tables.forEach((name, table) -> entries.put(name, table.toJson(table.own().keySet())));
    return report(/* whole= */ true, entries);
  }

  PodReport changes(Map<String, Set<String>> keys) {
    Map<String, ObjectNode> entries = new HashMap<>();
    tables.forEach(
        (name, table) -> entries.put(name, table.toJson(keys.getOrDefault(name, Set.of()))));
    return report(/* whole= */ false, entries);
  }

  private PodReport report(boolean whole, Map<String, ObjectNode> entries) {
    List<PodAddress> peers = pods.others().stream().map(Peer::address).toList();
    return new PodReport(pods.address(), peers, sequence.incrementAndGet(), whole, entries);
  }

  private synchronized void receive(PodReport report) {
    String pod = report.sender().id();
    Heard last = heard.get(pod);
    if (last == null ? !report.whole() : report.sequence() <= last.sequence()) {
      throw new MillraceException(Fault.WRONG_STATE, "send all entries again");
    }
    tables.forEach(
        (name, table) -> {
          // A pod of another release may lack a table.
          ObjectNode entries = report.tables().get(name);
          if (entries != null) {
            table.receive(pod, entries, report.whole());
          }
        });
    heard.put(pod, new Heard(report.sequence(), System.nanoTime()));
    notifyAll();
  }

  private void startReporting(Peer peer) {
    Reporter reporter = new Reporter(peer, pods, this);
    reporters.put(peer, reporter);
    // Not virtual: a report must not wait for a carrier.
    Thread.ofPlatform()
        .name("millrace-reporter")
        .daemon()
        .start(
            () -> {
              reporter.run();
              reporters.remove(peer);
            });
  }

  private static MillraceException interrupted(InterruptedException cause) {
    Thread.currentThread().interrupt();
    return new MillraceException(Fault.UNAVAILABLE, "Millrace is shutting down", cause);
  }
}
