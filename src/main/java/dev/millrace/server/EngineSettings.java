package dev.millrace.server;

import dev.millrace.device.TransferSettings;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * The engine's settings, apart from its limits.
 *
 * @param defaultPlatform for requests that name none; without it, the best that is usable
 * @param hostDevices how many virtual devices {@code cpu} and {@code reference} each have
 * @param storeDirectory where models and executables are kept between starts
 * @param modelDirectory a folder of {@code NAME/VERSION/} to serve
 * @param cacheDirectory where back ends keep machine code between starts
 * @param suspendJobs whether a shutdown suspends the jobs that can go on at the next start
 * @param drainTime how long executions and jobs may go on once a shutdown has begun
 */
@ConfigurationProperties("millrace")
record EngineSettings(
    @Nullable String defaultPlatform,
    @DefaultValue("8") int hostDevices,
    @DefaultValue Transfers transfers,
    @DefaultValue Cuda cuda,
    @Nullable Path storeDirectory,
    @Nullable Path modelDirectory,
    @Nullable OneModel model,
    @Nullable Path cacheDirectory,
    @DefaultValue("true") boolean suspendJobs,
    @DefaultValue("10s") Duration drainTime) {

  /** What {@code millrace serve PROGRAM WEIGHTS...} names. Paths are text, to be taken as typed. */
  record OneModel(
      @Nullable String name, @DefaultValue("") String program, @DefaultValue List<String> weights) {
    String nameOrDefault() {
      if (name != null) {
        return name;
      }
      String file = String.valueOf(Path.of(program).getFileName());
      return file.replaceFirst("(\\.[A-Za-z]\\w*)++$", "").replaceAll("[^\\w.-]", "_");
    }
  }

  /** With {@code tf32}, products of f32 at default precision may run on tensor cores. */
  record Cuda(@DefaultValue("false") boolean tf32) {}

  /** As in {@link TransferSettings}. */
  record Transfers(
      @DefaultValue("true") boolean separateStreams,
      @DefaultValue("direct") TransferSettings.Mode mode) {}
}
