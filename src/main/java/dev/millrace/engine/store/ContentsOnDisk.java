package dev.millrace.engine.store;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A file for each, in {@code contents/}. */
final class ContentsOnDisk extends Contents {
  private static final Logger log = LoggerFactory.getLogger(ContentsOnDisk.class);

  private final Disk disk;
  private final Path folder;
  private volatile boolean deleting;

  ContentsOnDisk(Disk disk) {
    this.disk = disk;
    this.folder = disk.root().resolve("contents");
  }

  /**
   * Deletes what has no reference, now and from now on. Call it only if every model on the disk
   * holds its references.
   */
  void startDeleting() throws IOException {
    deleting = true;
    for (Path file : Disk.list(folder)) {
      if (Digests.isDigest(Disk.nameOf(file)) && !isReferenced(Disk.nameOf(file))) {
        discard(Disk.nameOf(file));
      }
    }
  }

  /** Once the lock is gone, the files are another process's. */
  void stopDeleting() {
    deleting = false;
  }

  @Override
  Staged stage(InputStream in) throws IOException {
    Disk.Partial partial = disk.write(in);
    return new Staged() {
      @Override
      public void keepAs(String digest) throws IOException {
        partial.moveTo(folder.resolve(digest));
      }

      @Override
      public void close() throws IOException {
        partial.close();
      }
    };
  }

  @Override
  InputStream read(String digest) throws IOException {
    return Files.newInputStream(folder.resolve(digest));
  }

  @Override
  boolean exists(String digest) {
    return Files.exists(folder.resolve(digest));
  }

  @Override
  void discard(String digest) {
    try {
      if (deleting) {
        disk.delete(folder.resolve(digest));
      }
    } catch (IOException e) {
      log.warn("{} stays until the next start: {}", folder.resolve(digest), e.toString());
    }
  }

  @Override
  void force() throws IOException {
    Disk.force(folder);
  }
}
