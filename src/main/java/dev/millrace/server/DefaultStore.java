package dev.millrace.server;

import dev.millrace.engine.Engine;
import dev.millrace.engine.EngineBuilder;
import dev.millrace.engine.store.StoreInUseException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.context.event.ApplicationStartedEvent;
import org.springframework.context.event.EventListener;
import org.springframework.core.env.Environment;
import org.springframework.stereotype.Component;

/**
 * Where models go if no directory is named. Each service on a machine needs a store of its own, and
 * the same one at its next start: the one that last served its port, or else the first that is
 * free.
 */
@Component
final class DefaultStore {
  private static final Logger log = LoggerFactory.getLogger(DefaultStore.class);

  private final Path root;
  private final String port;
  private @Nullable Path taken;

  DefaultStore(Environment environment) {
    Path dataHome = Path.of(environment.getProperty("XDG_DATA_HOME", ""));
    if (!dataHome.isAbsolute()) {
      String home = environment.getProperty("HOME", System.getProperty("user.home"));
      dataHome = Path.of(home, ".local", "share");
    }
    root = dataHome.resolve("millrace");
    port = environment.getProperty("server.port", "8080");
  }

  /** Nobody asked for this store, so it does not collect every program that was ever run. */
  Engine open(EngineBuilder builder) {
    long existing = stores().takeWhile(Files::exists).count();
    Stream<Path> used =
        stores().limit(existing).sorted(Comparator.comparing(it -> !servedPort(it)));
    for (Path store : (Iterable<Path>) Stream.concat(used, stores().skip(existing))::iterator) {
      try {
        Engine engine = builder.storeDirectory(store).storeExecutables(false).build();
        log.info("Models are kept in {}", store);
        taken = store;
        return engine;
      } catch (StoreInUseException _) {
        // Another service has it.
      }
    }
    throw new IllegalStateException("every store in " + root + " is in use");
  }

  /** Only now, so that a start on a port that is taken changes nothing. */
  @EventListener(ApplicationStartedEvent.class)
  void notePort() {
    try {
      if (taken != null && Files.isWritable(taken) && !servedPort(taken)) {
        Files.writeString(taken.resolve("port"), port + "\n");
      }
    } catch (IOException e) {
      log.warn("Could not note the port in {}: {}", taken, e.toString());
    }
  }

  private Stream<Path> stores() {
    return IntStream.rangeClosed(1, 1000).mapToObj(number -> root.resolve("store-" + number));
  }

  private boolean servedPort(Path store) {
    try {
      return Files.readString(store.resolve("port")).strip().equals(port);
    } catch (IOException _) {
      return false;
    }
  }
}
