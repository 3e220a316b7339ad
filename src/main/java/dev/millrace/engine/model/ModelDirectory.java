package dev.millrace.engine.model;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Serves a folder of {@code NAME/VERSION/}. It looks again and again, because network file systems
 * and Kubernetes volumes send no events.
 */
final class ModelDirectory implements Runnable {
  private static final Logger log = LoggerFactory.getLogger(ModelDirectory.class);
  private static final Duration PAUSE = Duration.ofSeconds(1);

  private final Path root;
  private final ModelTable table;
  private final ModelServices services;
  private final Map<String, ModelFolder> folders = new HashMap<>();
  private Set<String> problems = new HashSet<>();
  private Set<String> reported = Set.of();
  private volatile boolean loaded;

  ModelDirectory(Path root, ModelTable table, ModelServices services) {
    this.root = root;
    this.table = table;
    this.services = services;
  }

  /** Whether what was there at the start has been loaded, or has failed to. */
  boolean isLoaded() {
    return loaded;
  }

  /** Until the engine closes. */
  @Override
  public void run() {
    try {
      while (!table.isClosed()) {
        scan();
        loaded = true;
        Thread.sleep(PAUSE);
      }
    } catch (InterruptedException _) {
      Thread.currentThread().interrupt();
    }
  }

  /** What cannot be read now is left as it is. */
  private void scan() {
    reported = problems;
    problems = new HashSet<>();
    Set<String> names = new TreeSet<>(folders.keySet());
    try {
      VersionFiles.visibleIn(root).forEach(it -> names.add(VersionFiles.nameOf(it)));
    } catch (IOException | UncheckedIOException e) {
      report(root, e.toString());
      return;
    }
    for (String name : names) {
      try {
        update(name, versionsIn(root.resolve(name)));
      } catch (IOException | RuntimeException | OutOfMemoryError e) {
        report(root.resolve(name), e.toString());
      }
    }
  }

  private void update(String name, NavigableMap<Integer, VersionFiles> versions) {
    if (versions.isEmpty() && !folders.containsKey(name)) {
      if (Files.isDirectory(root.resolve(name))) {
        report(root.resolve(name), "it has no folder with a version's number, such as 1");
      }
    } else if (!folders
        .computeIfAbsent(name, _ -> new ModelFolder(name, table, services))
        .update(versions, !loaded)) {
      folders.remove(name);
    }
  }

  private NavigableMap<Integer, VersionFiles> versionsIn(Path model) throws IOException {
    NavigableMap<Integer, VersionFiles> versions = new TreeMap<>();
    if (!Files.isDirectory(model)) {
      return versions;
    }
    for (Path folder : VersionFiles.visibleIn(model)) {
      String number = VersionFiles.nameOf(folder);
      if (!number.matches("\\d++") || !Files.isDirectory(folder)) {
        continue;
      }
      try {
        versions.put(Integer.valueOf(number), VersionFiles.in(folder));
      } catch (NumberFormatException _) {
        report(folder, "a version's number is at most " + Integer.MAX_VALUE);
      }
    }
    return versions;
  }

  /** Once, for as long as it lasts. */
  private void report(Path place, String problem) {
    if (problems.add(place + problem) && !reported.contains(place + problem) && !table.isClosed()) {
      log.warn("Passing over {}: {}", place, problem);
    }
  }
}
