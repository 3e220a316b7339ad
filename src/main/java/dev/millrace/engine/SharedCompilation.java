package dev.millrace.engine;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.function.Function;

/** A compilation in progress, which stops once none of its callers waits for it. */
final class SharedCompilation {
  private final CompletableFuture<Executable> outcome = new CompletableFuture<>();

  /** The one who leads it is the first. Once this is 0 it stays so. */
  private final AtomicInteger waiting = new AtomicInteger(1);

  private boolean leaderWaits = true;

  /** Does the work, which is told when to stop. A leader who has left stays on for the others. */
  Executable lead(BooleanSupplier abandoned, Function<BooleanSupplier, Executable> work) {
    try {
      outcome.complete(work.apply(() -> isDeserted(abandoned)));
    } catch (RuntimeException | Error e) {
      outcome.completeExceptionally(e);
    }
    return Compilations.join(outcome);
  }

  /** Counts one more caller, who must then {@link #follow}, unless it is already being stopped. */
  boolean admit() {
    return waiting.getAndUpdate(count -> count == 0 ? 0 : count + 1) > 0;
  }

  Executable follow(BooleanSupplier abandoned) {
    if (!Compilations.await(outcome, () -> hasLeft(abandoned))) {
      waiting.decrementAndGet();
      throw Compilations.abandonment();
    }
    return Compilations.join(outcome);
  }

  private boolean isDeserted(BooleanSupplier abandoned) {
    if (leaderWaits && hasLeft(abandoned)) {
      leaderWaits = false;
      waiting.decrementAndGet();
    }
    return waiting.get() == 0;
  }

  private static boolean hasLeft(BooleanSupplier abandoned) {
    return Thread.currentThread().isInterrupted() || abandoned.getAsBoolean();
  }
}
