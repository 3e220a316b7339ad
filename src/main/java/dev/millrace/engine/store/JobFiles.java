package dev.millrace.engine.store;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A file for each job, in {@code jobs/}. */
public final class JobFiles {
  private static final Logger log = LoggerFactory.getLogger(JobFiles.class);
  private static final String SUFFIX = ".job";

  private final Disk disk;
  private final Contents contents;
  private final Path folder;
  private final List<Found> found = new ArrayList<>();

  /** A job that an earlier process has left. */
  public record Found(JobRecord.Submitted submitted, JobFile file) {}

  JobFiles(Disk disk, Contents contents) {
    this.disk = disk;
    this.contents = contents;
    folder = disk.root().resolve("jobs");
  }

  public JobFile create(String id) {
    return new JobFile(disk, contents, folder.resolve(id + SUFFIX));
  }

  /** Those that were there at the start, oldest first. Only the first call gets them. */
  public List<Found> takeFound() {
    List<Found> all =
        found.stream().sorted(Comparator.comparingLong(it -> it.submitted().millis())).toList();
    found.clear();
    return all;
  }

  /** Returns whether every file could be opened. One that cannot is reported and left alone. */
  boolean openAll() throws IOException {
    boolean whole = true;
    for (Path path : Disk.list(folder)) {
      if (!Disk.nameOf(path).endsWith(SUFFIX)) {
        continue;
      }
      JobFile file = new JobFile(disk, contents, path);
      try {
        // A power cut may empty the file of a job that was not durable.
        if (path.toFile().length() == 0) {
          file.delete();
        } else {
          found.add(new Found(file.open(), file));
        }
      } catch (IOException e) {
        log.error("Skipping {}. No weights are deleted while it is there: {}", path, e.toString());
        whole = false;
      }
    }
    return whole;
  }
}
