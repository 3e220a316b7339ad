package dev.millrace.server.cluster;

import static java.util.stream.Collectors.toSet;

import com.hazelcast.core.HazelcastInstance;
import dev.millrace.engine.Buffer;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Job;
import dev.millrace.engine.Limit;
import dev.millrace.engine.Value;
import dev.millrace.server.api.Bindings;
import dev.millrace.server.api.Catalog;
import dev.millrace.server.cluster.Holding.OfBuffer;
import dev.millrace.server.cluster.Holding.OfJob;
import dev.millrace.server.http.Exchange;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The directory of a cluster, as the routes and the upkeep see it. */
final class SharedCatalog implements Catalog {
  private final Pods pods;
  private final Engine engine;
  private final SharedExecutables executables;
  private final SharedBuffers buffers;
  private final SharedNames names;
  private final Holders<OfJob> jobs;

  SharedCatalog(HazelcastInstance hazelcast, Pods pods, Engine engine, Bindings bindings) {
    this.pods = pods;
    this.engine = engine;
    executables = new SharedExecutables(hazelcast, engine);
    buffers = new SharedBuffers(hazelcast, pods, engine);
    names = new SharedNames(hazelcast, pods, engine, bindings, executables, buffers);
    jobs =
        new Holders<>(
            hazelcast,
            "jobs",
            OfJob.class,
            owner -> engine.jobs().list(owner).stream().map(Job::id).collect(toSet()));
  }

  @Override
  public Executable executable(String idOrName) {
    return executables.get(idOrName);
  }

  @Override
  public Map<String, String> names() {
    return executables.names();
  }

  @Override
  public Buffer buffer(String id, Exchange exchange) {
    return buffers.get(id, exchange);
  }

  @Override
  public Map<Integer, Value> bound(String name, Executable executable, Exchange exchange) {
    return names.bound(name, executable, exchange);
  }

  @Override
  public void bind(
      String name, Executable executable, Map<Integer, Value> arguments, String owner) {
    names.bind(name, executable, arguments, owner);
  }

  @Override
  public void publish(Executable executable) {
    executables.publish(executable);
  }

  @Override
  public void publish(Job job) {
    Executable executable = job.executable();
    long now = System.currentTimeMillis();
    try {
      jobs.publish(
          Map.of(
              job.id(),
              new OfJob(pods.self(), job.owner(), executable.id(), executable.platform(), now)));
    } catch (RuntimeException e) {
      // Its client never learns the id.
      job.cancel();
      throw e;
    }
  }

  @Override
  public void publish(List<? extends Value> values) {
    buffers.publish(values);
  }

  Holders<OfJob> jobs() {
    return jobs;
  }

  Holders<OfBuffer> buffers() {
    return buffers.holdings();
  }

  String idOf(String idOrName) {
    return executables.idOf(idOrName).orElse(idOrName);
  }

  /** Forgets an executable, its names and what is bound to them. Says whether it was known. */
  boolean withdraw(String executable) {
    names.withdraw(executable);
    return executables.withdraw(executable);
  }

  /** Shares what this pod's store has brought back. */
  void publishRestored() {
    engine.executables().list().forEach(executables::publish);
  }

  void adoptNames() {
    names.adoptAll();
  }

  void prune() {
    jobs.prune();
    buffers().prune();
    buffers.dropCopiesWithoutOriginal();
    names.dropReplaced();
    if (pods.isOldest()) {
      executables.trim();
    }
  }

  void membershipChanged(Set<String> alive) {
    jobs.republish();
    buffers().republish();
    if (pods.isOldest()) {
      Duration retention = Duration.ofMillis(engine.limits().get(Limit.JOB_RETENTION));
      jobs.expireOutside(alive, retention);
      buffers().expireOutside(alive, retention);
    }
  }
}
