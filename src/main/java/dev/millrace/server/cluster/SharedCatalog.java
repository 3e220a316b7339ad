package dev.millrace.server.cluster;

import static java.util.stream.Collectors.toMap;

import dev.millrace.engine.Buffer;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Job;
import dev.millrace.engine.Limit;
import dev.millrace.engine.Value;
import dev.millrace.server.api.Catalog;
import dev.millrace.server.cluster.Holding.OfBuffer;
import dev.millrace.server.cluster.Holding.OfJob;
import dev.millrace.server.cluster.membership.Directory;
import dev.millrace.server.cluster.membership.PodRoutes;
import dev.millrace.server.cluster.membership.Pods;
import dev.millrace.server.http.Exchange;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The executables, jobs and buffers of a cluster, as the routes and the upkeep see them. */
final class SharedCatalog implements Catalog {
  /** How long the stored jobs of a pod that has gone are expected back. */
  private static final Duration TIME_TO_RESTART = Duration.ofMinutes(10);

  private final Engine engine;
  private final Pods pods;
  private final Directory directory;
  private final SharedExecutables executables;
  private final SharedBuffers buffers;
  private final Holders<OfJob> jobs;
  private volatile boolean leaving;

  SharedCatalog(Engine engine, Pods pods, Directory directory, PodRoutes routes) {
    this.engine = engine;
    this.pods = pods;
    this.directory = directory;
    executables = new SharedExecutables(engine, pods, routes);
    buffers =
        new SharedBuffers(
            engine, pods, new Holders<>("buffers", OfBuffer.class, pods, directory, routes));
    jobs = new Holders<>("jobs", OfJob.class, pods, directory, routes);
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
    jobs.publish(Map.of(job.id(), holdingOf(job)));
  }

  @Override
  public void publish(List<? extends Value> values) {
    buffers.publish(values);
  }

  SharedExecutables executables() {
    return executables;
  }

  Holders<OfJob> jobs() {
    return jobs;
  }

  Holders<OfBuffer> buffers() {
    return buffers.holdings();
  }

  /** Whether the pod of a job has gone, but should soon be back with it. */
  boolean isAway(OfJob job) {
    return job.stored()
        && !jobs.isLive(job)
        && directory
            .silenceOf(job.pod())
            .filter(it -> it.compareTo(TIME_TO_RESTART) < 0)
            .isPresent();
  }

  /** A shutdown stores every job, and the others must know that before this pod has gone. */
  void prepareToLeave() {
    leaving = true;
    reconcile();
    directory.flush();
  }

  /** Makes the directory say what the engine holds, also what it has restored or let expire. */
  synchronized void reconcile() {
    Set<String> announced = jobs.own().keySet();
    Map<String, OfJob> current =
        engine.jobs().listAll().stream().collect(toMap(Job::id, this::holdingOf));
    announced.stream().filter(id -> !current.containsKey(id)).forEach(jobs::retract);
    jobs.announce(current);
    buffers.reconcile();
    directory.forgetDeadAfter(Duration.ofMillis(engine.limits().get(Limit.JOB_RETENTION)));
  }

  private OfJob holdingOf(Job job) {
    return new OfJob(
        pods.self(),
        job.owner(),
        job.executableId(),
        job.platform(),
        job.submittedMillis(),
        leaving || job.isDurable());
  }
}
