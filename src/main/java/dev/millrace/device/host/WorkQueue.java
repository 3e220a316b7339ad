package dev.millrace.device.host;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.millrace.device.StreamFailedException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Runs tasks one at a time, in order, on whichever thread is at hand.
 *
 * <p>A hand-off between threads costs more than a small model, so a thread that waits for a task
 * runs the queue itself. The queue's own worker takes whatever nobody has come for within a short
 * grace.
 */
final class WorkQueue {
  private static final int MAX_QUEUED = 256;
  private static final long GRACE_MILLIS = 2;
  private static final long WORKER_IDLE_MILLIS = 5_000;
  private static final long WORKER_STACK_BYTES = 16 << 20;

  private enum Worker {
    ABSENT,
    ASLEEP,
    AWAKE
  }

  private record Failure(long task, StreamFailedException cause) {}

  private final String device;
  private final ReentrantLock lock = new ReentrantLock();
  private final Condition taskFinished = lock.newCondition();
  private final Condition workerCalled = lock.newCondition();
  private final Deque<Runnable> tasks = new ArrayDeque<>();
  private Worker worker = Worker.ABSENT;
  private boolean running;
  private boolean closed;

  // Written under the lock, and read without it.
  private volatile long added;
  private volatile long finished;
  private volatile @Nullable Failure failure;

  WorkQueue(String device) {
    this.device = device;
  }

  void add(Runnable task) {
    lock.lock();
    try {
      tasks.add(task);
      added = finished + tasks.size() + (running ? 1 : 0);
      if (tasks.size() > MAX_QUEUED) {
        runUntil(added - MAX_QUEUED / 2);
      }
      wakeWorker();
    } finally {
      lock.unlock();
    }
  }

  /** How many tasks have ever been added. */
  long added() {
    return added;
  }

  boolean hasFinished(long count) {
    return finished >= count;
  }

  /** Waits for the first {@code count} tasks, and throws if one of them failed. */
  void finish(long count) {
    if (!hasFinished(count)) {
      lock.lock();
      try {
        runUntil(count);
        wakeWorker();
      } finally {
        lock.unlock();
      }
    }
    Failure first = failure;
    if (first != null && first.task() < count) {
      throw first.cause();
    }
  }

  boolean ok() {
    return failure == null;
  }

  void close() {
    lock.lock();
    try {
      closed = true;
      workerCalled.signal();
    } finally {
      lock.unlock();
    }
  }

  private void runUntil(long count) {
    while (finished < count) {
      if (running) {
        taskFinished.awaitUninterruptibly();
      } else {
        runNext();
      }
    }
  }

  private void runNext() {
    Runnable task = tasks.remove();
    long number = finished;
    running = true;
    lock.unlock();
    try {
      if (ok()) {
        task.run();
      }
    } catch (StreamFailedException e) {
      failure = new Failure(number, e);
    } catch (RuntimeException | Error e) {
      failure = new Failure(number, new StreamFailedException(device, e));
    } finally {
      lock.lock();
      running = false;
      finished = number + 1;
      taskFinished.signalAll();
    }
  }

  private void wakeWorker() {
    if (tasks.isEmpty() || worker == Worker.AWAKE) {
      return;
    }
    if (worker == Worker.ABSENT) {
      Thread.ofPlatform()
          .name("millrace-stream-" + device)
          .daemon()
          .stackSize(WORKER_STACK_BYTES)
          .start(this::work);
    }
    worker = Worker.AWAKE;
    workerCalled.signal();
  }

  private void work() {
    lock.lock();
    try {
      while (!closed && worker == Worker.AWAKE) {
        pause(GRACE_MILLIS);
        while (!running && !tasks.isEmpty()) {
          runNext();
        }
        worker = Worker.ASLEEP;
        if (!closed) {
          pause(WORKER_IDLE_MILLIS);
        }
      }
    } finally {
      worker = Worker.ABSENT;
      lock.unlock();
    }
  }

  @SuppressWarnings("WaitNotInLoop") // Waking early only starts work, or ends the worker, sooner.
  private void pause(long millis) {
    try {
      var _ = workerCalled.await(millis, MILLISECONDS);
    } catch (InterruptedException _) {
      // Nothing interrupts a worker, and it would mean no more than an early wake-up.
    }
  }
}
