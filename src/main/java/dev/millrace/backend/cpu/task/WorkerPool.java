package dev.millrace.backend.cpu.task;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.LockSupport;

/**
 * Threads that help whoever launches a kernel. They take one chunk from each posted job in turn, so
 * concurrent requests share them evenly, and no launch ever waits for one to become free.
 */
public final class WorkerPool implements AutoCloseable {
  /** Long enough to bridge the serial kernels between two parallel ones; a wake-up costs more. */
  private static final long SPIN_NANOS = 300_000;

  /** After this, what is awaited may be held up by the very thread that waits on its core. */
  static final long EAGER_NANOS = 20_000;

  private final int threads;
  private final List<Thread> workers = new ArrayList<>();
  private final AtomicReferenceArray<ChunkedPhase> posted;
  private final AtomicLong postings = new AtomicLong();
  private final AtomicInteger sleepers = new AtomicInteger();
  private volatile boolean closed;

  /** A pool in which so many threads, the launching one included, can work on one kernel. */
  public WorkerPool(int threads) {
    if (threads < 1) {
      throw new IllegalArgumentException("a pool needs at least one thread, not " + threads);
    }
    this.threads = threads;
    this.posted = new AtomicReferenceArray<>(threads);
    for (int share = 1; share < threads; share++) {
      int own = share;
      workers.add(
          Thread.ofPlatform().daemon().name("millrace-cpu-" + share).unstarted(() -> work(own)));
    }
    workers.forEach(Thread::start);
  }

  public int threads() {
    return threads;
  }

  /** Ends the workers. Launches still finish, on their own threads. */
  @Override
  public void close() {
    closed = true;
    workers.forEach(LockSupport::unpark);
  }

  /**
   * Offers a job to the workers, and returns what {@link #withdraw} needs. With a job for each
   * thread already posted the machine is full, and the offer is dropped.
   */
  int post(ChunkedPhase job, int helpers) {
    for (int place = 0; place < threads; place++) {
      if (posted.compareAndSet(place, null, job)) {
        postings.incrementAndGet();
        if (sleepers.get() > 0) {
          for (int i = 0; i < Math.min(helpers, workers.size()); i++) {
            LockSupport.unpark(workers.get(i));
          }
        }
        return place;
      }
    }
    return -1;
  }

  void withdraw(int place) {
    if (place >= 0) {
      posted.setRelease(place, null);
    }
  }

  /** One turn of a busy wait. One that is not eager lets any other thread on this core go first. */
  @SuppressWarnings("ThreadPriorityCheck") // A hint: nothing depends on the scheduler taking it.
  static void pause(boolean eager) {
    if (eager) {
      Thread.onSpinWait();
    } else {
      Thread.yield();
    }
  }

  private void work(int own) {
    Scratch scratch = new Scratch();
    while (!closed) {
      long seen = postings.get();
      if (!runOneChunkOfEach(own, scratch)) {
        awaitPosting(seen);
      }
    }
  }

  private boolean runOneChunkOfEach(int own, Scratch scratch) {
    boolean worked = false;
    for (int place = 0; place < threads; place++) {
      ChunkedPhase job = posted.get(place);
      worked |= job != null && job.runChunk(own, scratch);
    }
    return worked;
  }

  private void awaitPosting(long seen) {
    long start = System.nanoTime();
    while (postings.get() == seen && !closed) {
      long waited = System.nanoTime() - start;
      if (waited < SPIN_NANOS) {
        pause(waited < EAGER_NANOS);
      } else {
        sleepers.incrementAndGet();
        if (postings.get() == seen && !closed) {
          LockSupport.park(this);
        }
        sleepers.decrementAndGet();
      }
    }
  }
}
