package dev.millrace.client;

import java.net.URI;
import java.net.http.HttpClient;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** Where a service is, and how it is called. */
record Endpoint(
    URI url,
    HttpClient http,
    @Nullable String token,
    @Nullable String platform,
    @Nullable Duration timeout,
    Duration restartPatience) {
  private static final Duration LONG_POLL = Duration.ofSeconds(10);

  /** {@code path} is a route with {@code %s} for each of the {@code names}. */
  ServiceRequest request(String method, String path, Object... names) {
    return new ServiceRequest(this, method, path, names);
  }

  /** How long the service may hold a reply back, which must not run into the timeout. */
  Duration longPoll() {
    return timeout == null || timeout.dividedBy(2).compareTo(LONG_POLL) > 0
        ? LONG_POLL
        : timeout.dividedBy(2);
  }

  @Override
  public String toString() {
    return url.toString();
  }
}
