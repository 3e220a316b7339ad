package dev.millrace.engine.model;

import dev.millrace.engine.Executable;
import dev.millrace.engine.model.ModelServices.BatchCompiler;
import dev.millrace.engine.model.ModelServices.HeldExecutable;
import dev.millrace.runtime.waiting.Cancellation;
import dev.millrace.tensor.Fault;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.Semaphore;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The programs that answer several calls of one set of shapes. Their sizes are powers of two, and
 * each is compiled in the background when it is first wanted.
 */
final class BatchSizes implements AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(BatchSizes.class);

  /** A program for so many calls. */
  record Size(int rows, Executable executable) {}

  private final Supplier<BatchCompiler> analysis;
  private final Executor threads;
  private final Semaphore compiling;
  private final NavigableMap<Integer, HeldExecutable> ready = new TreeMap<>();
  private volatile @Nullable BatchCompiler compiler;
  private volatile @Nullable String refusal;
  private int largest;

  /**
   * @param compiling is held while one compiles, so that a version takes one thread for all sizes
   */
  BatchSizes(Supplier<BatchCompiler> analysis, long limit, Executor threads, Semaphore compiling) {
    this.analysis = analysis;
    this.threads = threads;
    this.compiling = compiling;
    largest = Integer.highestOneBit(Math.clamp(limit, 1, Integer.MAX_VALUE));
  }

  /** Finds out now whether there can be batches. */
  void analyze() {
    try {
      compiler();
    } catch (RuntimeException e) {
      fail(2, e);
    }
  }

  /** Why there will be no batches, if that is known. */
  Optional<String> refusal() {
    return Optional.ofNullable(refusal);
  }

  boolean timeVaries() {
    BatchCompiler known = compiler;
    return known != null && known.timeVaries();
  }

  synchronized int largest() {
    return largest;
  }

  synchronized boolean isEmpty() {
    return ready.isEmpty();
  }

  /**
   * The best of those that are ready for so many calls, and the best of all is compiled if it is
   * not. A batch is padded by at most a quarter; otherwise some calls are left for the next.
   */
  synchronized Optional<Size> choose(int calls) {
    int below = Integer.highestOneBit(calls);
    int ideal = Math.min(largest, 2 * calls >= 3 * below ? 2 * below : below);
    if (ideal > 1 && !ready.containsKey(ideal)) {
      startCompiling(ideal);
    }
    return Optional.ofNullable(ready.floorEntry(ideal))
        .map(entry -> new Size(entry.getKey(), entry.getValue().executable()));
  }

  /** Gives up a size and all above it, unless the cause will pass or lies in a caller's shapes. */
  void fail(int rows, Throwable cause) {
    Fault fault = Cancellation.causeFor(cause).fault();
    if (fault == Fault.BUSY || fault == Fault.UNAVAILABLE || fault == Fault.INVALID_ARGUMENT) {
      return;
    }
    boolean declined = compiler == null && fault == Fault.UNSUPPORTED;
    if (!declined) {
      log.warn("A model's batches stay below {} requests ({})", rows, fault.code());
    }
    if (rows == 2) {
      // Any other message may quote the program, which not every caller may read.
      refusal =
          declined
              ? cause.getMessage()
              : fault == Fault.TOO_LARGE ? "a batch of two is too large" : "it failed as a batch";
    }
    limitTo(rows / 2);
  }

  /** A batch that is running keeps its code until it ends. */
  @Override
  public void close() {
    limitTo(1);
  }

  private synchronized void limitTo(int rows) {
    largest = Math.min(largest, rows);
    Map<Integer, HeldExecutable> above = ready.tailMap(largest, false);
    above.values().forEach(HeldExecutable::close);
    above.clear();
  }

  private void startCompiling(int rows) {
    if (!compiling.tryAcquire()) {
      return;
    }
    try {
      threads.execute(() -> compile(rows));
    } catch (RejectedExecutionException _) {
      compiling.release();
    }
  }

  private void compile(int rows) {
    try {
      add(rows, compiler().compile(rows));
    } catch (RuntimeException | Error e) {
      // A version that was replaced meanwhile has taken its weights along, which is no failure.
      if (rows <= largest()) {
        fail(compiler == null ? 2 : rows, e);
      }
    } finally {
      compiling.release();
    }
  }

  private BatchCompiler compiler() {
    BatchCompiler known = compiler;
    if (known == null) {
      known = analysis.get();
      compiler = known;
    }
    return known;
  }

  private synchronized void add(int rows, HeldExecutable program) {
    ready.put(rows, program);
    limitTo(largest);
  }
}
