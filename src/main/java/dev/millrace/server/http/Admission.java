package dev.millrace.server.http;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.util.concurrent.Semaphore;
import org.springframework.stereotype.Component;

/** Bounds the requests in progress, over HTTP and gRPC together. */
@Component
public final class Admission {
  private final int limit;
  private final Semaphore places;

  Admission(RequestLimits limits) {
    limit = limits.requests();
    places = new Semaphore(limit);
  }

  /** Takes a place, which {@link #leave} gives back, or refuses at once. */
  public void enter() {
    if (!places.tryAcquire()) {
      throw new MillraceException(
          Fault.BUSY, limit + " requests are in progress: see millrace.limits.requests");
    }
  }

  public void leave() {
    places.release();
  }
}
