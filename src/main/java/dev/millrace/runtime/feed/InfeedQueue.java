package dev.millrace.runtime.feed;

import dev.millrace.device.DeviceContext;
import dev.millrace.device.DeviceValue;
import java.util.ArrayDeque;
import java.util.Deque;

/** The values that wait on one device for one replica. The monitor of {@link Infeed} guards it. */
final class InfeedQueue {
  /** Has the stream on which values come, so that they never queue behind a kernel. */
  final DeviceContext context;

  final Deque<DeviceValue> values = new ArrayDeque<>();
  long nextStep;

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

  void discardValues() {
    values.forEach(DeviceValue::close);
    values.clear();
  }
}
