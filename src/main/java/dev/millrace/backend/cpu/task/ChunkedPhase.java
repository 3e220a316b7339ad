package dev.millrace.backend.cpu.task;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * A phase cut into chunks for threads to claim. Each thread has a share, which it eats from the
 * front; then it takes from the back of the others'. So the same thread tends to get the same part
 * of consecutive kernels, and finds it in its cache.
 *
 * <p>One job serves phase after phase. A thread reads the plain fields only after it has claimed a
 * chunk, and they cannot change until that chunk is done.
 */
final class ChunkedPhase {
  /** Keeps each share's cursor on cache lines of its own. */
  private static final int SPACING = 16;

  private static final Phase IDLE = new Phase(1, 0, 0, (_, _, _, _) -> {});

  private final int shares;
  private final Operands operands;

  /** For each share, its first unclaimed chunk in the high half and its end in the low half. */
  private final AtomicLongArray cursors;

  private final AtomicInteger unfinished = new AtomicInteger();
  private Phase phase = IDLE;
  private BooleanSupplier cancelled = () -> false;
  private int chunks;
  private volatile @Nullable Throwable failure;

  ChunkedPhase(int shares, Operands operands) {
    this.shares = shares;
    this.operands = operands;
    this.cursors = new AtomicLongArray((shares + 1) * SPACING);
  }

  void open(Phase newPhase, int newChunks, BooleanSupplier newCancelled) {
    phase = newPhase;
    chunks = newChunks;
    cancelled = newCancelled;
    unfinished.setPlain(newChunks);
    for (int share = 0; share < shares; share++) {
      long first = Math.ceilDiv((long) newChunks * share, shares);
      long end = Math.ceilDiv(newChunks * (share + 1L), shares);
      cursors.setRelease((share + 1) * SPACING, first << 32 | end);
    }
  }

  /** Runs one chunk for the thread that owns share {@code own}, unless none is left. */
  boolean runChunk(int own, Scratch scratch) {
    int chunk = claim(own, true);
    for (int other = 1; chunk < 0 && other < shares; other++) {
      chunk = claim((own + other) % shares, false);
    }
    if (chunk < 0) {
      return false;
    }
    try {
      if (failure == null && !cancelled.getAsBoolean()) {
        scratch.run(phase, operands, firstUnit(chunk), firstUnit(chunk + 1));
      }
    } catch (RuntimeException | Error e) {
      failure = e;
    }
    unfinished.decrementAndGet();
    return true;
  }

  boolean isDone() {
    return unfinished.get() == 0;
  }

  /** Lets go of the finished phase, and throws what any of its chunks threw. */
  void close() {
    phase = IDLE;
    Throwable thrown = failure;
    if (thrown != null) {
      failure = null;
      if (thrown instanceof Error error) {
        throw error;
      }
      throw (RuntimeException) thrown;
    }
  }

  private int claim(int share, boolean fromFront) {
    int at = (share + 1) * SPACING;
    while (true) {
      long cursor = cursors.get(at);
      int first = (int) (cursor >>> 32);
      int end = (int) cursor;
      if (first >= end) {
        return -1;
      }
      if (cursors.compareAndSet(at, cursor, fromFront ? cursor + (1L << 32) : cursor - 1)) {
        return fromFront ? first : end - 1;
      }
    }
  }

  private long firstUnit(int chunk) {
    return phase.units() / chunks * chunk + phase.units() % chunks * chunk / chunks;
  }
}
