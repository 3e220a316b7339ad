package dev.millrace.server;

import dev.millrace.device.TransferSettings;
import java.nio.file.Path;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * The engine's settings, apart from its limits.
 *
 * @param defaultPlatform for requests that name none; without it, the best that is usable
 * @param hostDevices how many virtual devices {@code cpu} and {@code reference} each have
 * @param storeDirectory where models and executables are kept between starts
 * @param cacheDirectory where back ends keep machine code between starts
 * @param drainTime how long executions and jobs may go on once a shutdown has begun
 */
@ConfigurationProperties("millrace")
record EngineSettings(
    @Nullable String defaultPlatform,
    @DefaultValue("8") int hostDevices,
    @DefaultValue Transfers transfers,
    @DefaultValue Cuda cuda,
    @Nullable Path storeDirectory,
    @Nullable Path cacheDirectory,
    @DefaultValue("10s") Duration drainTime) {

  /** With {@code tf32}, products of f32 at default precision may run on tensor cores. */
  record Cuda(@DefaultValue("false") boolean tf32) {}

  /** As in {@link TransferSettings}. */
  record Transfers(
      @DefaultValue("true") boolean separateStreams,
      @DefaultValue("direct") TransferSettings.Mode mode) {}
}
