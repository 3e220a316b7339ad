package dev.millrace.backend.cpu.task;

import java.lang.ref.Reference;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/**
 * Runs kernels one after another on the calling thread, with a pool's help for the large ones. Once
 * its memory has grown to fit them, a launch allocates nothing. For one thread at a time.
 */
public final class Launcher {
  /** Below this, handing work over and moving its data costs about as much as it saves. */
  public static final double MIN_SHARED_NANOS = 8_000;

  private static final double MIN_CHUNK_NANOS = MIN_SHARED_NANOS / 2;

  /** Bounds how long a cancel, or another request's turn, has to wait. */
  public static final double MAX_CHUNK_NANOS = 2_000_000;

  private static final int CHUNKS_PER_THREAD = 8;

  /** Few enough that a cancelled phase is soon rid of those that are left. */
  private static final int MAX_CHUNKS = 1 << 20;

  private static final long SPIN_NANOS = 1_000_000;
  private static final long NAP_NANOS = 50_000;

  private final WorkerPool pool;
  private final Operands operands = new Operands();
  private final Scratch scratch = new Scratch();
  private final ChunkedPhase job;

  public Launcher(WorkerPool pool) {
    this.pool = pool;
    this.job = new ChunkedPhase(pool.threads(), operands);
  }

  /** The table to fill before each launch, workspace included. */
  public Operands operands() {
    return operands;
  }

  /** Runs a kernel to its end, or leaves some of its work undone once {@code cancelled} holds. */
  public void launch(CpuKernel kernel, BooleanSupplier cancelled) {
    try {
      runPhases(kernel, cancelled);
    } finally {
      // Kernels know this launcher's memory only by address.
      Reference.reachabilityFence(this);
    }
  }

  private void runPhases(CpuKernel kernel, BooleanSupplier cancelled) {
    List<Phase> phases = kernel.phases();
    for (int p = 0; p < phases.size(); p++) {
      Phase phase = phases.get(p);
      if (p > 0 && cancelled.getAsBoolean()) {
        break;
      }
      if (phase.units() == 1 || phase.nanos() < MIN_SHARED_NANOS) {
        scratch.run(phase, operands, 0, phase.units());
      } else {
        share(phase, cancelled);
      }
    }
  }

  private void share(Phase phase, BooleanSupplier cancelled) {
    int chunks = chunks(phase);
    job.open(phase, chunks, cancelled);
    int place = pool.post(job, chunks - 1);
    boolean working = true;
    while (working) {
      working = job.runChunk(0, scratch);
    }
    pool.withdraw(place);
    awaitHelpers(phase.nanos() / chunks);
    job.close();
  }

  private int chunks(Phase phase) {
    int threads = pool.threads();
    long balanced = Math.min((long) (phase.nanos() / MIN_CHUNK_NANOS), mostForBalance(threads));
    long wanted = Math.max(balanced, (long) (phase.nanos() / MAX_CHUNK_NANOS));
    long even = wanted > threads ? wanted - wanted % threads : wanted;
    return (int) Math.min(Math.min(even, phase.units()), MAX_CHUNKS);
  }

  private static long mostForBalance(int threads) {
    return threads == 1 ? 1 : (long) threads * CHUNKS_PER_THREAD;
  }

  private void awaitHelpers(double chunkNanos) {
    if (job.isDone()) {
      return;
    }
    long start = System.nanoTime();
    while (!job.isDone()) {
      long waited = System.nanoTime() - start;
      if (waited < SPIN_NANOS) {
        WorkerPool.pause(waited < WorkerPool.EAGER_NANOS + 2 * chunkNanos);
      } else {
        LockSupport.parkNanos(this, NAP_NANOS);
      }
    }
  }
}
