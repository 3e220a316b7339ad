package dev.millrace.server;

import dev.millrace.device.TransferSettings;
import dev.millrace.engine.Engine;
import dev.millrace.engine.EngineBuilder;
import dev.millrace.engine.Limit;
import dev.millrace.engine.Limits;
import io.github.resilience4j.bulkhead.BulkheadRegistry;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import org.springframework.boot.context.properties.bind.BindResult;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.env.Environment;
import org.springframework.util.unit.DataSize;

@Configuration(proxyBeanMethods = false)
class EngineConfiguration {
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
            .transfers(new TransferSettings(transfers.separateStreams(), transfers.mode()))
            .tensorFloat32(settings.cuda().tf32())
            .bulkheads(bulkheads);
    Optional.ofNullable(settings.defaultPlatform())
        .filter(name -> !name.isEmpty())
        .ifPresent(builder::defaultPlatform);
    Optional.ofNullable(settings.cacheDirectory()).ifPresent(builder::cacheDirectory);
    Path store = settings.storeDirectory();
    return store == null ? defaultStore.open(builder) : builder.storeDirectory(store).build();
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
