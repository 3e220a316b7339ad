package dev.millrace.runtime.lapack;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.Semaphore;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;
import java.util.stream.Stream;

/**
 * Divides a batch, or the steps of one routine, among threads. Nothing can stop a call of LAPACK,
 * so a run that is cancelled stops waiting, and the calls under way finish on memory of their own.
 */
final class LapackThreads {
  /** A batch under about a millisecond is not worth a hand-over. */
  private static final double SMALL_WORK = 1 << 17;

  /** Nor is one matrix of some milliseconds, which a cancel can wait for. */
  private static final double SMALL_MATRIX_WORK = 1 << 25;

  /** What a call costs before any arithmetic. */
  private static final double WORK_OF_A_CALL = 1 << 10;

  private static final long CHECK_MILLIS = 5;

  /** Fortran keeps arrays on the stack. */
  private static final long STACK_BYTES = 16 << 20;

  private static final int MIN_BLOCK_COLUMNS = 48;
  private static final int MAX_BLOCKS = 8;

  /** Fewer than the library takes, so that small calls never wait behind long ones. */
  private static final int THREADS = OpenBlas.MAX_CALLS * 2 / 3;

  private static final Semaphore IDLE = new Semaphore(THREADS);

  /** It takes the thread that was last in use, whose memory is still mapped and in cache. */
  private static final Executor POOL =
      new ThreadPoolExecutor(
          0,
          Integer.MAX_VALUE,
          10,
          TimeUnit.SECONDS,
          new SynchronousQueue<>(),
          Thread.ofPlatform()
              .name("millrace-lapack-", 0)
              .daemon()
              .stackSize(STACK_BYTES)
              .factory());

  /** Work on a range of columns. */
  @FunctionalInterface
  interface Block {
    void run(int from, int to);
  }

  @FunctionalInterface
  private interface TimedWait {
    boolean succeedsWithin(long time, TimeUnit unit) throws InterruptedException;
  }

  private LapackThreads() {}

  /** Runs a task for each number below {@code count}. The work is in multiplications, for all. */
  static void forEach(long count, double work, LongConsumer task, Runnable checkpoint) {
    if (count == 1
        ? work <= SMALL_MATRIX_WORK
        : work + (double) count * WORK_OF_A_CALL <= SMALL_WORK) {
      for (long number = 0; number < count; number++) {
        task.accept(number);
      }
      return;
    }
    AtomicLong next = new AtomicLong();
    Runnable worker =
        () -> {
          for (long number = next.getAndIncrement();
              number < count;
              number = next.getAndIncrement()) {
            task.accept(number);
          }
        };
    await(IDLE::tryAcquire, checkpoint);
    List<CompletableFuture<Void>> workers = new ArrayList<>(List.of(start(worker)));
    while (workers.size() < Math.min(count, cores()) && IDLE.tryAcquire()) {
      workers.add(start(worker));
    }
    try {
      join(workers, checkpoint);
    } finally {
      next.set(count);
    }
  }

  /** Divides columns in a way that depends on their number alone. */
  static void inBlocks(int columns, Block block) {
    int blocks = Math.clamp(Integer.highestOneBit(columns / MIN_BLOCK_COLUMNS), 1, MAX_BLOCKS);
    Runnable[] tasks = new Runnable[blocks];
    Arrays.setAll(
        tasks,
        i ->
            () ->
                block.run(
                    (int) ((long) columns * i / blocks), (int) (columns * (i + 1L) / blocks)));
    together(tasks);
  }

  /**
   * Runs the parts of one routine. This thread takes all that no other has, so it never waits for
   * one that has not started. It returns or throws only when all have ended.
   */
  static void together(Runnable... tasks) {
    AtomicInteger next = new AtomicInteger();
    List<CompletableFuture<Void>> ends =
        Stream.of(tasks).map(_ -> new CompletableFuture<Void>()).toList();
    Runnable worker =
        () -> {
          for (int i = next.getAndIncrement(); i < tasks.length; i = next.getAndIncrement()) {
            try {
              tasks[i].run();
              ends.get(i).complete(null);
            } catch (RuntimeException | Error e) {
              ends.get(i).completeExceptionally(e);
            }
          }
        };
    int idleCores = cores() - Math.max(1, THREADS - IDLE.availablePermits());
    for (int more = Math.min(tasks.length - 1, idleCores); more > 0 && IDLE.tryAcquire(); more--) {
      var _ = start(worker);
    }
    worker.run();
    join(ends, () -> {});
  }

  /** With a permit, which it gives back. */
  private static CompletableFuture<Void> start(Runnable worker) {
    return CompletableFuture.runAsync(
        () -> {
          try {
            worker.run();
          } finally {
            IDLE.release();
          }
        },
        POOL);
  }

  private static void join(List<CompletableFuture<Void>> parts, Runnable checkpoint) {
    CompletableFuture<Void> all =
        CompletableFuture.allOf(parts.toArray(CompletableFuture<?>[]::new));
    CountDownLatch done = new CountDownLatch(1);
    var _ = all.whenComplete((_, _) -> done.countDown());
    await(done::await, checkpoint);
    try {
      all.join();
    } catch (CompletionException e) {
      throw e.getCause() instanceof RuntimeException cause ? cause : e;
    }
  }

  /** Only the checkpoint ends the wait early, and an interrupt is kept for later. */
  private static void await(TimedWait wait, Runnable checkpoint) {
    boolean interrupted = false;
    try {
      while (true) {
        checkpoint.run();
        try {
          if (wait.succeedsWithin(CHECK_MILLIS, TimeUnit.MILLISECONDS)) {
            return;
          }
        } catch (InterruptedException e) {
          interrupted = true;
        }
      }
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  private static int cores() {
    return Runtime.getRuntime().availableProcessors();
  }
}
