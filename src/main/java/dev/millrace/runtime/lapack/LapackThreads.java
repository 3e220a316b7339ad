package dev.millrace.runtime.lapack;

import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;

/**
 * Divides a batch, or the steps of one routine, among threads. Nothing can stop a call of LAPACK,
 * so a run that is cancelled stops waiting, and the calls under way finish on memory of their own.
 */
final class LapackThreads {
  /** Under about a millisecond, which is not worth a hand-over and needs no cancel. */
  private static final double SMALL_WORK = 1 << 17;

  /** What a call costs before any arithmetic. */
  private static final double WORK_OF_A_CALL = 1 << 10;

  private static final long CHECK_MILLIS = 5;

  /** Fortran keeps arrays on the stack. */
  private static final long STACK_BYTES = 16 << 20;

  /** Fewer than the library takes, so that small calls never wait behind long ones. */
  private static final int THREADS = OpenBlas.MAX_CALLS * 2 / 3;

  private static final int MIN_BLOCK_COLUMNS = 48;
  private static final int MAX_BLOCKS = 8;

  /** The threads that work on a batch. */
  private static final AtomicInteger BUSY = new AtomicInteger();

  private static final Executor POOL = newPool();

  private LapackThreads() {}

  /** Runs a task for each number below {@code count}. The work is in multiplications, for all. */
  static void forEach(long count, double work, LongConsumer task, Runnable checkpoint) {
    if (work + (double) count * WORK_OF_A_CALL <= SMALL_WORK) {
      for (long number = 0; number < count; number++) {
        task.accept(number);
      }
      return;
    }
    AtomicLong next = new AtomicLong();
    Runnable worker =
        () -> {
          BUSY.incrementAndGet();
          try {
            for (long number = next.getAndIncrement();
                number < count;
                number = next.getAndIncrement()) {
              task.accept(number);
            }
          } finally {
            BUSY.decrementAndGet();
          }
        };
    int threads = (int) Math.min(count, Runtime.getRuntime().availableProcessors());
    CompletableFuture<?>[] workers = new CompletableFuture<?>[threads];
    Arrays.setAll(workers, _ -> CompletableFuture.runAsync(worker, POOL));
    try {
      await(CompletableFuture.allOf(workers), checkpoint);
    } finally {
      next.set(count);
    }
  }

  /** Work on a range of columns. */
  @FunctionalInterface
  interface Block {
    void run(int from, int to);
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
    CompletableFuture<?>[] ends = new CompletableFuture<?>[tasks.length];
    Arrays.setAll(ends, _ -> new CompletableFuture<Void>());
    Runnable worker =
        () -> {
          for (int i = next.getAndIncrement(); i < tasks.length; i = next.getAndIncrement()) {
            try {
              tasks[i].run();
              ends[i].complete(null);
            } catch (RuntimeException | Error e) {
              ends[i].completeExceptionally(e);
            }
          }
        };
    int idleCores = Runtime.getRuntime().availableProcessors() - Math.max(1, BUSY.get());
    for (int helper = Math.min(tasks.length - 1, idleCores); helper > 0; helper--) {
      POOL.execute(worker);
    }
    worker.run();
    await(CompletableFuture.allOf(ends), () -> {});
  }

  private static void await(CompletableFuture<Void> all, Runnable checkpoint) {
    CountDownLatch done = new CountDownLatch(1);
    var _ = all.whenComplete((_, _) -> done.countDown());
    boolean interrupted = false;
    try {
      while (!all.isDone()) {
        checkpoint.run();
        try {
          var _ = done.await(CHECK_MILLIS, TimeUnit.MILLISECONDS);
        } catch (InterruptedException e) {
          interrupted = true;
        }
      }
      all.join();
    } catch (CompletionException e) {
      throw e.getCause() instanceof RuntimeException cause ? cause : e;
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  private static Executor newPool() {
    ThreadPoolExecutor pool =
        new ThreadPoolExecutor(
            THREADS,
            THREADS,
            10,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(),
            Thread.ofPlatform()
                .name("millrace-lapack-", 0)
                .daemon()
                .stackSize(STACK_BYTES)
                .factory());
    pool.allowCoreThreadTimeOut(true);
    return pool;
  }
}
