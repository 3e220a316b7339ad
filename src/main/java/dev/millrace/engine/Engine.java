package dev.millrace.engine;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.millrace.device.SharedDevice;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.engine.model.Models;
import dev.millrace.engine.store.EngineStore;
import dev.millrace.frontend.Program;
import dev.millrace.runtime.waiting.Deadline;
import dev.millrace.status.DeviceStatus;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Compiles and runs HLO. Any number of threads may share one engine.
 *
 * <pre>{@code
 * try (Engine engine = Engine.create()) {
 *   Executable model = engine.compile(hlo);
 *   Literal result = engine.run(model, weights, input);
 * }
 * }</pre>
 *
 * <p>Whatever is refused or fails throws a {@code MillraceException} that says why.
 */
public final class Engine implements AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(Engine.class);

  // The compiler and the evaluator recurse over nested computations.
  private static final long STACK_BYTES = 64 << 20;
  private static final Duration TIME_TO_STOP = Duration.ofSeconds(10);

  private final ExecutorService threads = Executors.newCachedThreadPool(daemons("millrace-run-"));
  private final ScheduledThreadPoolExecutor timer =
      new ScheduledThreadPoolExecutor(1, daemons("millrace-timer-"));
  private final Limits limits;
  private final Platforms platforms;
  private final Executables executables;
  private final Buffers buffers;
  private final Executions executions;
  private final Jobs jobs;
  private final EngineStore store;
  private final Models models;
  private final boolean suspendsJobs;

  Engine(EngineBuilder settings) {
    limits = settings.limits();
    store = settings.openStore();
    try {
      platforms = settings.newPlatforms();
    } catch (RuntimeException e) {
      store.close();
      throw e;
    }
    executables =
        new Executables(
            platforms,
            limits,
            store.executables().filter(_ -> settings.storesExecutables()),
            threads);
    buffers = new Buffers(platforms, executables, limits);
    executions = new Executions(platforms, executables, buffers, limits, threads, timer);
    jobs = new Jobs(executions, limits, store, threads, timer);
    models = new Models(new ServicesForModels(this, platforms, store, threads));
    suspendsJobs = settings.suspendsJobs();
    store.jobs().ifPresent(files -> jobs.restore(files.takeFound(), models::holdWeights));
    timer.setRemoveOnCancelPolicy(true);
    var _ = timer.scheduleWithFixedDelay(this::sweep, 1, 1, SECONDS);
  }

  /** An engine with the default settings. */
  public static Engine create() {
    return builder().build();
  }

  public static EngineBuilder builder() {
    return new EngineBuilder();
  }

  /** Compiles a module for the default platform, or finds it in the cache. */
  public Executable compile(String hlo) {
    return compile(hlo, CompileOptions.DEFAULTS);
  }

  public Executable compile(String hlo, CompileOptions options) {
    return compile(Program.of(hlo), options);
  }

  /** The same for a program in any form, such as {@code Program.read(file)}. */
  public Executable compile(Program program) {
    return compile(program, CompileOptions.DEFAULTS);
  }

  public Executable compile(Program program, CompileOptions options) {
    return executables.compile(program, options).executable();
  }

  /**
   * Compiles a program's file, and puts the weights in some safetensors or npz files on its device.
   * A call then gives only the other parameters.
   */
  public ModelLease load(Path program, Path... weights) {
    return models.load(program, List.of(weights));
  }

  /** Runs an executable once, and returns the result of its first replica. */
  public Literal run(Executable executable, Literal... arguments) {
    return invoke(executable).arguments(arguments).run().literal();
  }

  /** Starts to describe an execution: its arguments, replicas, feeds and so on. */
  public Invocation invoke(Executable executable) {
    return new Invocation(executable, executions, jobs);
  }

  public Executables executables() {
    return executables;
  }

  public Models models() {
    return models;
  }

  public Buffers buffers() {
    return buffers;
  }

  public Jobs jobs() {
    return jobs;
  }

  public Limits limits() {
    return limits;
  }

  /** The devices of every platform that can be used here. */
  public List<DeviceStatus> devices() {
    return platforms.allDevices().stream().map(SharedDevice::status).toList();
  }

  /** The platform that runs whatever names none. */
  public String defaultPlatform() {
    return platforms.defaultName();
  }

  /** The platforms that cannot be used here, each with the reason. */
  public Map<String, String> unavailablePlatforms() {
    return platforms.unavailable();
  }

  public Counters counters() {
    return new Counters(
        executables.counts(),
        executions.counts(),
        jobs.counts(),
        buffers.count(),
        platforms.spareBytes());
  }

  /**
   * Refuses new executions. With a store, it suspends each job that has a state between steps, to
   * go on at the next start. It gives whatever else is running {@code grace} to end, and stops the
   * rest, telling them why. Those jobs can be fed until then, and read afterwards.
   */
  public void drain(Duration grace) {
    Deadline deadline = Deadline.after(grace);
    executions.refuseNew();
    jobs.refuseRestores();
    jobs.suspend(suspendsJobs, TIME_TO_STOP);
    executions.awaitNone(deadline);
    jobs.awaitAll(deadline);
    // One that was being submitted has come since.
    jobs.suspend(suspendsJobs, TIME_TO_STOP);
    MillraceException reason =
        new MillraceException(Fault.UNAVAILABLE, "stopped because Millrace is shutting down");
    jobs.stopAll(reason);
    executions.stopAll(reason);
    Deadline stopped = Deadline.after(TIME_TO_STOP);
    executions.awaitNone(stopped);
    jobs.awaitAll(stopped);
  }

  /** Stops whatever is running and frees every device. */
  @Override
  public void close() {
    drain(Duration.ZERO);
    timer.shutdownNow();
    jobs.close();
    models.unloadAll();
    threads.shutdownNow();
    buffers.clear();
    executables.clear();
    store.close();
    // Freeing a device under a kernel that would not stop could crash the process.
    if (executions.counts().running() == 0) {
      platforms.close();
    }
  }

  private void sweep() {
    try {
      executions.stopOrphans();
      jobs.sweep();
      buffers.expire();
      models.expire();
      platforms.releaseSpare(limits.time(Limit.SPARE_MEMORY_TIME));
    } catch (RuntimeException e) {
      log.error("Could not expire jobs, buffers and spare memory", e);
    }
  }

  private static ThreadFactory daemons(String prefix) {
    return Thread.ofPlatform().name(prefix, 0).daemon().stackSize(STACK_BYTES).factory();
  }
}
