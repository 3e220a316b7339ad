package dev.millrace.engine.model;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.millrace.engine.Limit;
import dev.millrace.engine.Result;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;

/** A call's place in a {@link BatchQueue}. Its outcome is decided once, by whoever comes first. */
final class Ticket {
  /** How a call's wait ends. */
  sealed interface Outcome {}

  /** A batch has answered it. */
  record Answered(Result result) implements Outcome {}

  /** It gets no answer. */
  record Refused(MillraceException cause) implements Outcome {}

  /** It is to run by itself: in its turn, which it must then pass on, or beside the queue. */
  enum Alone implements Outcome {
    IN_TURN,
    ASIDE
  }

  private final ModelCall call;
  private final Duration timeout;
  private final long arrival = System.nanoTime();
  private final CompletableFuture<Outcome> outcome = new CompletableFuture<>();

  Ticket(ModelCall call, Duration longest) {
    this.call = call;
    timeout = call.timeout().filter(asked -> asked.compareTo(longest) < 0).orElse(longest);
  }

  ModelCall call() {
    return call;
  }

  Duration timeout() {
    return timeout;
  }

  Duration waited() {
    return Duration.ofNanos(System.nanoTime() - arrival);
  }

  /** The time that is left, which is positive, or else this throws. */
  Duration remaining() {
    Duration left = timeout.minus(waited());
    if (!left.isPositive()) {
      throw expired();
    }
    return left;
  }

  /** False if it was decided already, as when its caller has left. */
  boolean decide(Outcome value) {
    return outcome.complete(value);
  }

  boolean isDecided() {
    return outcome.isDone();
  }

  /** Waits for its outcome, its timeout or its caller's going, and runs a check now and then. */
  Outcome await(Duration interval, Runnable check) {
    while (!outcome.isDone()) {
      Duration left = timeout.minus(waited());
      try {
        outcome.get((left.compareTo(interval) < 0 ? left : interval).toNanos(), NANOSECONDS);
      } catch (TimeoutException _) {
        if (waited().compareTo(timeout) >= 0) {
          decide(new Refused(expired()));
        } else if (call.abandoned().getAsBoolean()) {
          decide(cancelled("its caller has gone"));
        } else {
          check.run();
        }
      } catch (InterruptedException _) {
        Thread.currentThread().interrupt();
        decide(cancelled("its thread was interrupted"));
      } catch (ExecutionException e) {
        throw new IllegalStateException("an outcome is never exceptional", e);
      }
    }
    return outcome.join();
  }

  private MillraceException expired() {
    boolean own = call.timeout().equals(Optional.of(timeout));
    return new MillraceException(
        Fault.TIMEOUT,
        "the request had no answer after %d ms (%s)"
            .formatted(timeout.toMillis(), own ? "its timeout" : Limit.RUN_TIME.property()));
  }

  private static Refused cancelled(String cause) {
    return new Refused(
        new MillraceException(Fault.CANCELLED, "the request was dropped because " + cause));
  }
}
