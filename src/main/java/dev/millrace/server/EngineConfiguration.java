package dev.millrace.server;

import dev.millrace.device.TransferSettings;
import dev.millrace.engine.Engine;
import dev.millrace.engine.EngineBuilder;
import dev.millrace.engine.Limit;
import dev.millrace.engine.Limits;
import dev.millrace.engine.model.Models;
import dev.millrace.tensor.MillraceException;
import io.github.resilience4j.bulkhead.BulkheadRegistry;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.context.properties.bind.BindResult;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.source.InvalidConfigurationPropertyValueException;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.env.Environment;
import org.springframework.util.unit.DataSize;

@Configuration(proxyBeanMethods = false)
class EngineConfiguration {
  private static final Logger log = LoggerFactory.getLogger(EngineConfiguration.class);

  @Bean
  Engine engine(
      EngineSettings settings,
      Environment environment,
      BulkheadRegistry bulkheads,
      DefaultStore defaultStore) {
    EngineSettings.Transfers transfers = settings.transfers();
    EngineBuilder builder =
        Engine.builder()
            .limits(limits(Binder.get(environment)))
            .hostDevices(settings.hostDevices())
            .transfers(
                transfers.separateStreams(), transfers.mode() == TransferSettings.Mode.LITERAL)
            .tensorFloat32(settings.cuda().tf32())
            .suspendJobs(settings.suspendJobs())
            .bulkheads(bulkheads);
    Optional.ofNullable(settings.defaultPlatform())
        .filter(name -> !name.isEmpty())
        .ifPresent(builder::defaultPlatform);
    Optional.ofNullable(settings.cacheDirectory()).ifPresent(builder::cacheDirectory);
    Path store = settings.storeDirectory();
    Engine engine =
        store == null
            ? defaultStore.open(builder)
            : blaming("store-directory", store, builder.storeDirectory(store)::build);
    try {
      serveFiles(settings, engine.models());
    } catch (RuntimeException e) {
      engine.close();
      throw e;
    }
    return engine;
  }

  private static void serveFiles(EngineSettings settings, Models models) {
    EngineSettings.OneModel one = settings.model();
    if (one != null) {
      blaming(
          "model.program",
          one.program(),
          () -> {
            List<Path> weights = one.weights().stream().map(Path::of).toList();
            models.serve(one.nameOrDefault(), Path.of(one.program()), weights);
            return one;
          });
      log.info("Serving {} at /v2/models/{}", one.program(), one.nameOrDefault());
    }
    Path directory = settings.modelDirectory();
    if (directory != null) {
      blaming(
          "model-directory",
          directory,
          () -> {
            models.serveDirectory(directory);
            return directory;
          });
    }
  }

  /** Spring reports this failure in a few lines, and any other with a stack trace. */
  private static <T> T blaming(String property, Object value, Supplier<T> step) {
    try {
      return step.get();
    } catch (MillraceException e) {
      throw new InvalidConfigurationPropertyValueException(
          "millrace." + property, value, e.getMessage());
    }
  }

  private static Limits limits(Binder binder) {
    Limits limits = Limits.DEFAULTS;
    for (Limit limit : Limit.values()) {
      BindResult<Long> value =
          switch (limit.unit()) {
            case COUNT -> binder.bind(limit.property(), Long.class);
            case BYTES -> binder.bind(limit.property(), DataSize.class).map(DataSize::toBytes);
            case MILLISECONDS ->
                binder.bind(limit.property(), Duration.class).map(Duration::toMillis);
          };
      limits = value.isBound() ? limits.with(limit, value.get()) : limits;
    }
    return limits;
  }
}
