package dev.millrace.server.cluster;

import static java.util.stream.Collectors.toSet;

import com.hazelcast.core.HazelcastInstance;
import dev.millrace.engine.Buffer;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Job;
import dev.millrace.engine.Limit;
import dev.millrace.engine.Value;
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
  private final Holders<OfJob> jobs;

  SharedCatalog(HazelcastInstance hazelcast, Pods pods, Engine engine) {
    this.pods = pods;
    this.engine = engine;
    executables = new SharedExecutables(hazelcast, engine);
    buffers = new SharedBuffers(hazelcast, pods, engine);
    jobs =
        new Holders<>(
            hazelcast,
            "jobs",
            OfJob.class,
            owner -> engine.jobs().list(owner).stream().map(Job::id).collect(toSet()));
  }

  @Override
  public Executable executable(String id, String owner) {
    return executables.get(id, owner);
  }

  @Override
  public Buffer buffer(String id, Exchange exchange) {
    return buffers.get(id, exchange);
  }

  @Override
  public void publish(Executable executable, String owner) {
    executables.publish(executable, owner);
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

  /** Forgets an executable, and says whether it was known. */
  boolean withdraw(String executable, String owner) {
    return executables.withdraw(executable, owner);
  }

  /** Shares what this pod's store has brought back. */
  void publishRestored() {
    engine.executables().list().forEach(it -> executables.publish(it, ""));
  }

  void prune() {
    jobs.prune();
    buffers().prune();
    buffers.dropCopiesWithoutOriginal();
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
