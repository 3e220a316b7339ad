package dev.millrace.engine.model;

import dev.millrace.engine.Executable;
import dev.millrace.engine.Invocation;
import dev.millrace.engine.Limit;
import dev.millrace.engine.Result;
import dev.millrace.engine.Value;
import dev.millrace.engine.model.ModelServices.BatchCompiler;
import dev.millrace.tensor.Shape;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.concurrent.Semaphore;

/** Lets the calls of one version share runs. Those whose inputs have the same shapes can. */
final class Batcher implements AutoCloseable {
  /** Sets of symbolic sizes that keep their batches. The least recently used goes first. */
  private static final int MAX_QUEUES = 16;

  /** What a batcher needs of its version. */
  interface Calls {
    Result alone(ModelCall call);

    /** An invocation of a batch on the version's weights. */
    Invocation invoke(Executable batch, List<Value> inputs);

    BatchCompiler batchCompiler(List<Shape> inputs);
  }

  private final Calls calls;
  private final Usage usage;
  private final ModelServices services;
  private final Optional<List<Shape>> fixedShapes;
  private final Semaphore compiling = new Semaphore(1);
  private final SequencedMap<List<Shape>, BatchQueue> queues = new LinkedHashMap<>(16, 0.75f, true);

  /**
   * @param fixedShapes those of the inputs, unless they have symbolic sizes
   */
  Batcher(Calls calls, Optional<List<Shape>> fixedShapes, Usage usage, ModelServices services) {
    this.calls = calls;
    this.fixedShapes = fixedShapes;
    this.usage = usage;
    this.services = services;
    fixedShapes.ifPresent(shapes -> queue(shapes).sizes().analyze());
  }

  /** Why calls run by themselves, if they do. With symbolic sizes, for those of the last call. */
  synchronized Optional<String> whyAlone() {
    return queues.isEmpty() ? Optional.empty() : queues.lastEntry().getValue().sizes().refusal();
  }

  Result run(ModelCall call) {
    List<Shape> shapes =
        call.inputs().stream().<Shape>map(it -> it.shape().withoutLayout()).toList();
    // A wrong call gets its error from a run of its own.
    if (!fixedShapes.orElse(shapes).equals(shapes)
        || !call.timeout().map(Duration::isPositive).orElse(true)) {
      return calls.alone(call);
    }
    BatchQueue queue = queue(shapes);
    return queue.sizes().refusal().isPresent() ? calls.alone(call) : queue.run(call);
  }

  @Override
  public synchronized void close() {
    queues.values().forEach(BatchQueue::close);
  }

  private synchronized BatchQueue queue(List<Shape> shapes) {
    BatchQueue queue = queues.computeIfAbsent(shapes, this::newQueue);
    if (queues.size() > MAX_QUEUES) {
      queues.pollFirstEntry().getValue().close();
    }
    return queue;
  }

  private BatchQueue newQueue(List<Shape> shapes) {
    BatchSizes sizes =
        new BatchSizes(
            () -> calls.batchCompiler(shapes),
            services.limits().get(Limit.BATCH_SIZE),
            services.threads(),
            compiling);
    return new BatchQueue(calls, sizes, usage, services);
  }
}
