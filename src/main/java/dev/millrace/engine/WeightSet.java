package dev.millrace.engine;

import dev.millrace.device.DeviceValue;
import dev.millrace.device.Permit;
import dev.millrace.engine.job.SessionPool;
import dev.millrace.engine.model.ModelServices.WeightSource;
import dev.millrace.runtime.Backend;
import dev.millrace.runtime.PreparedValues;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;

/** The weights of one version, and what has been prepared from them for any program. */
final class WeightSet implements AutoCloseable {
  private static final int MAX_POOLS = 16;

  private final String platform;
  private final WeightSource source;
  private final Map<Object, SessionPool> pools = new HashMap<>();
  private final List<SharedSteps> sharedSteps = new ArrayList<>();
  private final PreparedValues prepared;
  private final Permit keep;
  private volatile boolean closed;

  WeightSet(Backend backend, WeightSource source) {
    this.platform = backend.name();
    this.source = source;
    this.prepared = PreparedValues.ofWeights(backend, this::loadToDevice);
    this.keep = prepared.use();
  }

  String platform() {
    return platform;
  }

  PreparedValues prepared() {
    return prepared;
  }

  WeightSource source() {
    return source;
  }

  /** That of one kind of session. Empty if there are too many kinds. */
  synchronized Optional<SessionPool> pool(
      Object kind, Supplier<SharedSteps> steps, Executions executions) {
    if (!pools.containsKey(kind) && pools.size() < MAX_POOLS) {
      sharedSteps.add(steps.get());
      int width = executions.limits().count(Limit.BATCH_SIZE);
      pools.put(kind, new SessionPool(sharedSteps.getLast(), width, executions.threads()));
    }
    return Optional.ofNullable(pools.get(kind));
  }

  Buffer load(int number) {
    if (closed) {
      throw new MillraceException(Fault.NOT_FOUND, "the version of these weights is not loaded");
    }
    return source.load(number);
  }

  /** What was prepared is freed when the last execution that uses it has ended. */
  @Override
  public synchronized void close() {
    if (!closed) {
      closed = true;
      sharedSteps.forEach(SharedSteps::retire);
      keep.close();
    }
  }

  private DeviceValue loadToDevice(int number) {
    try (Buffer loaded = load(number)) {
      return loaded.use().retain();
    }
  }
}
