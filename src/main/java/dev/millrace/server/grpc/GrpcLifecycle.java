package dev.millrace.server.grpc;

import java.io.IOException;
import java.time.Duration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.web.server.context.WebServerApplicationContext;
import org.springframework.context.ApplicationEventPublisher;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.grpc.server.GrpcServerFactory;
import org.springframework.grpc.server.lifecycle.GrpcServerLifecycle;

/** Opens the port beside HTTP's, and closes it with that, once programs have drained. */
final class GrpcLifecycle extends GrpcServerLifecycle {
  private static final Logger log = LoggerFactory.getLogger(GrpcLifecycle.class);

  private final boolean portWasChosen;

  GrpcLifecycle(
      GrpcServerFactory factory,
      Duration gracePeriod,
      ApplicationEventPublisher events,
      boolean portWasChosen) {
    super(factory, gracePeriod, events);
    this.portWasChosen = portWasChosen;
  }

  @Override
  public int getPhase() {
    return WebServerApplicationContext.GRACEFUL_SHUTDOWN_PHASE;
  }

  /** A port that nobody asked for is no reason not to serve HTTP. */
  @Override
  protected void createAndStartGrpcServer() throws IOException {
    try {
      super.createAndStartGrpcServer();
    } catch (IOException e) {
      if (portWasChosen) {
        throw e;
      }
      log.warn(
          "gRPC is not served. {}: {}. Choose a port with spring.grpc.server.port.",
          e.getMessage(),
          NestedExceptionUtils.getMostSpecificCause(e).getMessage());
    }
  }
}
