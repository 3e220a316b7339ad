package dev.millrace.engine;

import dev.millrace.device.DeviceValue;
import dev.millrace.device.Permit;
import dev.millrace.runtime.Backend;
import dev.millrace.runtime.PreparedValues;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.util.function.IntFunction;

/** The weights of one version, and what has been prepared from them for any program. */
final class WeightSet implements AutoCloseable {
  private final String platform;
  private final IntFunction<Buffer> loader;
  private final PreparedValues prepared;
  private final Permit keep;
  private volatile boolean closed;

  /** The loader gives a new buffer for a weight's number, as often as it is asked. */
  WeightSet(Backend backend, IntFunction<Buffer> loader) {
    this.platform = backend.name();
    this.loader = loader;
    this.prepared = PreparedValues.ofWeights(backend, this::loadToDevice);
    this.keep = prepared.use();
  }

  String platform() {
    return platform;
  }

  PreparedValues prepared() {
    return prepared;
  }

  Buffer load(int number) {
    if (closed) {
      throw new MillraceException(Fault.NOT_FOUND, "the version of these weights is not loaded");
    }
    return loader.apply(number);
  }

  /** What was prepared is freed when the last execution that uses it has ended. */
  @Override
  public synchronized void close() {
    if (!closed) {
      closed = true;
      keep.close();
    }
  }

  private DeviceValue loadToDevice(int number) {
    try (Buffer loaded = load(number)) {
      return loaded.use().retain();
    }
  }
}
