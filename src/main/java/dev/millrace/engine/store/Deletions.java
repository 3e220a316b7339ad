package dev.millrace.engine.store;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The revision at which each model was deleted, in a file each under {@code deleted/}. Without it,
 * a pod that was away would bring the model back to its cluster.
 */
public final class Deletions {
  private static final Logger log = LoggerFactory.getLogger(Deletions.class);

  private final Optional<Disk> disk;
  private final Map<String, Long> revisions = new ConcurrentHashMap<>();

  Deletions(Optional<Disk> disk) {
    this.disk = disk;
    disk.ifPresent(this::readAll);
  }

  /** By name, as a live view. A name may have been published again since. */
  public Map<String, Long> all() {
    return Collections.unmodifiableMap(revisions);
  }

  /** It never fails: a deletion is how a full disk gets room. */
  public void add(String name, long revision) {
    revisions.put(name, revision);
    if (disk.isPresent()) {
      Path folder = folderOn(disk.get());
      byte[] line = (revision + " " + name + "\n").getBytes(UTF_8);
      try {
        disk.get().replace(folder.resolve(Digests.idOf(name)), new ByteArrayInputStream(line));
        Disk.force(folder);
      } catch (IOException e) {
        log.warn("Could not note in {} that {} was deleted: {}", folder, name, e.toString());
      }
    }
  }

  private void readAll(Disk source) {
    try {
      Disk.list(folderOn(source)).forEach(this::read);
    } catch (IOException e) {
      log.warn("Skipping {}: {}", folderOn(source), e.toString());
    }
  }

  private void read(Path file) {
    try {
      String[] words = Files.readString(file).strip().split(" ", 2);
      revisions.put(words[words.length - 1], Long.parseLong(words[0]));
    } catch (IOException | NumberFormatException e) {
      log.warn("Skipping {}: {}", file, e.toString());
    }
  }

  private static Path folderOn(Disk disk) {
    return disk.root().resolve("deleted");
  }
}
