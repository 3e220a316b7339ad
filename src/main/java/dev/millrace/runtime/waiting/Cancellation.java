package dev.millrace.runtime.waiting;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Whether an execution must stop, and why. The cause of the first stop is the one reported. */
public final class Cancellation {
  private static final Logger log = LoggerFactory.getLogger(Cancellation.class);

  private final List<Consumer<MillraceException>> listeners = new CopyOnWriteArrayList<>();
  private volatile @Nullable MillraceException cause;
  private volatile boolean stopped;
  private volatile boolean rewound;

  /** What to report for anything that a thread of an execution has thrown. */
  public static MillraceException causeFor(Throwable thrown) {
    return switch (thrown) {
      case MillraceException known -> known;
      case OutOfMemoryError _ ->
          new MillraceException(
              Fault.BUSY, "the host is out of memory: " + thrown.getMessage(), thrown);
      default -> {
        log.error("An execution met a bug", thrown);
        yield new MillraceException(Fault.DEVICE_FAILED, thrown.toString(), thrown);
      }
    };
  }

  public boolean isStopped() {
    return stopped;
  }

  /** Throws the cause if the execution has been stopped. */
  public void check() {
    if (stopped) {
      throw cause().orElseThrow();
    }
  }

  /** Has a stop wake whoever waits on a monitor. */
  public void wakeOnStop(Object monitor) {
    listeners.add(
        _ -> {
          synchronized (monitor) {
            monitor.notifyAll();
          }
        });
  }

  /** The listener may be called more than once. */
  public void onStop(Consumer<MillraceException> listener) {
    listeners.add(listener);
    if (stopped) {
      listener.accept(cause().orElseThrow());
    }
  }

  /**
   * Makes the execution a failure without stopping it. Whatever stops it later takes the blame, as
   * that may lose work which would have been finished. True if this is the first cause.
   */
  public synchronized boolean doom(MillraceException why) {
    boolean first = cause == null;
    if (first) {
      cause = why;
    }
    return first;
  }

  public void stop(MillraceException why) {
    synchronized (this) {
      if (!stopped) {
        cause = why;
        stopped = true;
      }
    }
    listeners.forEach(listener -> listener.accept(cause().orElseThrow()));
  }

  /** Stops a run that another will follow, from the last checkpoint. */
  public void rewind() {
    synchronized (this) {
      rewound = rewound || !stopped;
    }
    stop(new MillraceException(Fault.CANCELLED, "the run went back to its last checkpoint"));
  }

  public boolean isRewound() {
    return rewound;
  }

  /** Listeners reach all of an execution, which a job that is only remembered must not keep. */
  public void forgetListeners() {
    listeners.clear();
  }

  public Optional<MillraceException> cause() {
    return Optional.ofNullable(cause);
  }
}
