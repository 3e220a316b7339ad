package dev.millrace.runtime.feed;

import dev.millrace.device.DeviceContext;
import dev.millrace.device.DeviceValue;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.stream.Stream;

/** The values that wait on one device for one replica. The monitor of {@link Infeed} guards it. */
final class InfeedQueue {
  // What a kept value costs besides its bytes, so that tiny ones do not pile up either.
  private static final long BYTES_PER_VALUE = 16 << 10;

  /** Has the stream on which values come, so that they never queue behind a kernel. */
  final DeviceContext context;

  final Deque<DeviceValue> values = new ArrayDeque<>();
  long nextStep;

  /** Those that were taken since the replica's checkpoint, for a run that starts there again. */
  private final Deque<DeviceValue> kept = new ArrayDeque<>();

  long keptBytes;

  /** Someone has claimed the next place, and is copying a value. */
  boolean filling;

  /** No more values will come. */
  boolean closed;

  /** The replica will take no more. */
  boolean abandoned;

  InfeedQueue(DeviceContext context) {
    this.context = context;
  }

  /** Whether a replica that wants a value need not wait: there is one, or never will be. */
  boolean isReady() {
    return !values.isEmpty() || (closed && !filling);
  }

  void keep(DeviceValue taken) {
    kept.add(taken.share());
    keptBytes += cost(taken);
  }

  void forgetBefore(long step) {
    while (!kept.isEmpty() && firstStep() < step) {
      try (DeviceValue oldest = kept.remove()) {
        keptBytes -= cost(oldest);
      }
    }
  }

  /** Puts what was kept in front of what waits. */
  void rewind() {
    while (!kept.isEmpty()) {
      values.addFirst(kept.removeLast());
    }
    keptBytes = 0;
  }

  /** New references to what is kept and what waits. */
  Infeed.Rest rest() {
    List<DeviceValue> all =
        Stream.concat(kept.stream(), values.stream()).map(DeviceValue::retain).toList();
    return new Infeed.Rest(context.device(), firstStep(), all);
  }

  void discardValues() {
    rewind();
    values.forEach(DeviceValue::close);
    values.clear();
  }

  private long firstStep() {
    return nextStep - values.size() - kept.size();
  }

  private static long cost(DeviceValue value) {
    return BYTES_PER_VALUE + value.paddedBytes();
  }
}
