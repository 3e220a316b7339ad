package dev.millrace.client;

import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The infeed of one replica. A value is sent with its step, so no retry feeds it twice. */
final class ReplicaFeed {
  private static final long UNKNOWN = -1;

  private final Endpoint endpoint;
  private final String job;
  private final int replica;
  private long nextStep;

  /** Sent with no answer. If it arrived, another value at its step would be dropped in silence. */
  private @Nullable Argument inDoubt;

  ReplicaFeed(Endpoint endpoint, String job, int replica, boolean isNew) {
    this.endpoint = endpoint;
    this.job = job;
    this.replica = replica;
    nextStep = isNew ? 0 : UNKNOWN;
  }

  synchronized long nextStep() {
    if (nextStep == UNKNOWN) {
      Body nothing = Body.json(Map.of("values", List.of()));
      nextStep = request().body(nothing).json().path("nextStep").asLong();
    }
    return nextStep;
  }

  synchronized void feed(Argument value) {
    if (inDoubt != null && !inDoubt.equals(value)) {
      throw new IllegalStateException(
          "step %d may or may not have arrived: feed that value again first".formatted(nextStep));
    }
    ServiceRequest request =
        request().option("step", nextStep()).option("wait", endpoint.longPoll());
    try {
      request.body(Body.of(value)).waitingWhileBusy().json();
    } catch (UncheckedIOException e) {
      inDoubt = value;
      throw e;
    } catch (ServiceException e) {
      if (e.status() >= 500) {
        inDoubt = value;
      }
      throw e;
    }
    inDoubt = null;
    nextStep++;
  }

  private ServiceRequest request() {
    return endpoint
        .request("POST", "/jobs/%s/infeed", job)
        .option("replica", replica)
        .repeatableAcrossRestart();
  }
}
