package dev.millrace.runtime.waiting;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.function.BooleanSupplier;

/** A moment after which waiting stops. */
public final class Deadline {
  /** As long as any wait can be. */
  public static final Duration FOREVER = Duration.ofNanos(Long.MAX_VALUE / 2);

  public static final Deadline NEVER = after(FOREVER);

  private final long nanoTime;

  private Deadline(long nanoTime) {
    this.nanoTime = nanoTime;
  }

  public static Deadline after(Duration time) {
    long nanos = Math.clamp(NANOSECONDS.convert(time), 0, FOREVER.toNanos());
    return new Deadline(System.nanoTime() + nanos);
  }

  public Duration remaining() {
    return Duration.ofNanos(Math.max(0, nanoTime - System.nanoTime()));
  }

  /**
   * Waits on a monitor that the caller holds, and returns whether the condition came true in time.
   * An interrupt cancels whatever the thread was doing.
   */
  public boolean await(Object monitor, BooleanSupplier condition) {
    try {
      return awaitInterruptibly(monitor, condition);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new MillraceException(Fault.CANCELLED, "the thread was interrupted", e);
    }
  }

  /** For waits that must not be cut short, such as those before memory is freed. */
  public void awaitUninterruptibly(Object monitor, BooleanSupplier condition) {
    boolean interrupted = false;
    while (true) {
      try {
        awaitInterruptibly(monitor, condition);
        break;
      } catch (InterruptedException _) {
        interrupted = true;
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private boolean awaitInterruptibly(Object monitor, BooleanSupplier condition)
      throws InterruptedException {
    while (!condition.getAsBoolean()) {
      long left = nanoTime - System.nanoTime();
      if (left <= 0) {
        return false;
      }
      NANOSECONDS.timedWait(monitor, left);
    }
    return true;
  }
}
