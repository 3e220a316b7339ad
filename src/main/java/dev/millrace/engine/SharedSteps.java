package dev.millrace.engine;

import dev.millrace.compiler.step.LaneLoop;
import dev.millrace.device.Permit;
import dev.millrace.device.SharedDevice;
import dev.millrace.engine.job.LaneDriver;
import dev.millrace.engine.job.SessionPool;
import dev.millrace.runtime.feed.FeedOptions;
import dev.millrace.runtime.feed.Infeed;
import dev.millrace.runtime.feed.OutfeedBudget;
import dev.millrace.runtime.feed.OutfeedLog;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Compiles and starts the loops in which the sessions of one step function share its weights. */
final class SharedSteps implements SessionPool.Model {
  private static final Logger log = LoggerFactory.getLogger(SharedSteps.class);

  // A command and its operand.
  private static final int INFEED_DEPTH = 2;

  private final Executions executions;
  private final Executable session;
  private final List<Value> weights;
  private final WeightSet set;
  private final SharedDevice device;
  private final List<Executable> variants = new ArrayList<>();
  private boolean retired;

  SharedSteps(
      Executions executions,
      Executable session,
      List<Value> weights,
      WeightSet set,
      SharedDevice device) {
    this.executions = executions;
    this.session = session;
    this.weights = weights;
    this.set = set;
    this.device = device;
  }

  @Override
  public Optional<Supplier<LaneDriver>> compile(int lanes) {
    FeedLoop loop = session.options().feedLoop().orElseThrow();
    double flopsPerByte =
        executions.platforms().backend(session.platform()).orElseThrow().flopsPerByte();
    return LaneLoop.of(session.module(), loop.state(), loop.bound(), flopsPerByte)
        .map(
            it -> {
              Executable variant =
                  keep(executions.executables().variant(session, it.module(lanes)));
              Map<Integer, Value> byPosition = new HashMap<>();
              weights.forEach(weight -> byPosition.put(byPosition.size(), weight));
              new WeightLoading(executions.platforms(), executions.executables())
                  .prepare(variant, byPosition);
              return () -> start(variant, lanes);
            });
  }

  @Override
  public void noteStep(int sessions, Duration time) {
    set.source().usage().executed(sessions, time);
  }

  synchronized void retire() {
    retired = true;
    variants.forEach(Executable::retire);
  }

  private synchronized Executable keep(Executable variant) {
    variants.add(variant);
    if (retired) {
      variant.retire();
    }
    return variant;
  }

  private LaneDriver start(Executable variant, int lanes) {
    FeedOptions feeds =
        new FeedOptions(
            "shared",
            new Infeed(Optional.empty(), INFEED_DEPTH),
            new OutfeedLog(new OutfeedBudget(Long.MAX_VALUE, Long.MAX_VALUE)));
    ExecutionSpec request =
        ExecutionSpec.of(variant, 0, Optional.empty(), false, "", false)
            .with(variant, List.of(weights), List.of(device.id()));
    Execution execution;
    try {
      execution = executions.reopen(request, feeds, Optional.empty());
    } catch (RuntimeException e) {
      feeds.infeed().release();
      throw e;
    }
    CompletableFuture<Void> ended =
        CompletableFuture.runAsync(() -> run(execution, feeds), executions.threads());
    return new LaneDriver(
        lanes,
        feeds,
        () -> {
          execution.stop(new MillraceException(Fault.CANCELLED, "its sessions have left"));
          ended.join();
        });
  }

  private static void run(Execution execution, FeedOptions feeds) {
    // The infeed goes first, since a shutdown waits only for executions.
    try (execution;
        Permit _ = feeds.infeed()::release) {
      var _ = execution.runToEnd();
    } catch (MillraceException e) {
      if (e.fault() != Fault.CANCELLED) {
        log.warn("The loop that sessions share has failed: {}", e.getMessage());
      }
    } finally {
      feeds.outfeed().end();
    }
  }
}
