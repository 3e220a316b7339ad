package dev.millrace.server;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.millrace.engine.Engine;
import java.time.Instant;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.availability.AvailabilityChangeEvent;
import org.springframework.boot.availability.LivenessState;
import org.springframework.boot.context.event.ApplicationReadyEvent;
import org.springframework.context.ApplicationEventPublisher;
import org.springframework.context.event.EventListener;
import org.springframework.stereotype.Component;

/**
 * Asks to be restarted once a device is lost, as only a new process can have it back. Readiness is
 * off already; liveness follows when the other work has ended, or has had the drain time to.
 */
@Component
final class DeviceLoss implements AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(DeviceLoss.class);
  private static final long PAUSE_MILLIS = 250;

  private final ScheduledExecutorService timer =
      Executors.newSingleThreadScheduledExecutor(
          Thread.ofPlatform().name("millrace-device-loss").daemon().factory());
  private final Engine engine;
  private final EngineSettings settings;
  private final ApplicationEventPublisher events;
  private @Nullable Instant deadline;

  DeviceLoss(Engine engine, EngineSettings settings, ApplicationEventPublisher events) {
    this.engine = engine;
    this.settings = settings;
    this.events = events;
  }

  @EventListener(ApplicationReadyEvent.class)
  void watch() {
    var _ = timer.scheduleWithFixedDelay(this::check, 0, PAUSE_MILLIS, MILLISECONDS);
  }

  @Override
  public void close() {
    timer.shutdownNow();
  }

  private void check() {
    if (engine.devices().stream().allMatch(device -> device.failure().isEmpty())) {
      return;
    }
    if (deadline == null) {
      deadline = Instant.now().plus(settings.drainTime());
    }
    if (engine.counters().executions().running() == 0 || Instant.now().isAfter(deadline)) {
      log.error("A device is lost, so liveness fails from now on: restart this process");
      AvailabilityChangeEvent.publish(events, this, LivenessState.BROKEN);
      timer.shutdown();
    }
  }
}
