package dev.millrace.engine.store;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A directory that one engine holds, or else memory. It has no machine code, so any later release
 * can read it. If the directory cannot be written, what is in it is served and every change fails.
 */
public final class EngineStore implements AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(EngineStore.class);
  private static final String FORMAT = "millrace-store 2";

  private record Directory(
      Disk disk, ExecutableFiles executables, ModelFiles models, Optional<JobFiles> jobs) {}

  private final Contents contents;
  private final Optional<Directory> directory;
  private final Optional<StoreLock> lock;
  private final Deletions deletions;
  private volatile boolean closed;

  private EngineStore(Contents contents, Optional<Directory> directory, Optional<StoreLock> lock) {
    this.contents = contents;
    this.directory = directory;
    this.lock = lock;
    deletions = new Deletions(directory.map(Directory::disk));
  }

  public static EngineStore inMemory() {
    return new EngineStore(new ContentsInMemory(), Optional.empty(), Optional.empty());
  }

  /**
   * Opens a directory, and makes or migrates it if need be.
   *
   * @param executableBytes what executables may take; models do not count
   * @throws StoreInUseException if another engine has it open
   */
  public static EngineStore open(Path directory, long executableBytes) {
    Path root = directory.toAbsolutePath();
    try {
      checkFormat(root);
      StoreLock lock;
      try {
        Disk.createFolder(root);
        lock = StoreLock.acquire(root).orElseThrow(() -> new StoreInUseException(root));
      } catch (IOException e) {
        return openReadOnly(root, e, Optional.empty(), executableBytes);
      }
      try {
        return openLocked(root, lock, executableBytes);
      } catch (IOException | RuntimeException e) {
        lock.close();
        throw e;
      }
    } catch (IOException e) {
      throw Disk.failure("open", root, e);
    }
  }

  public Contents contents() {
    return contents;
  }

  /** Empty in memory, where the cache is all there is. */
  public Optional<ExecutableFiles> executables() {
    return directory.map(Directory::executables);
  }

  public Deletions deletions() {
    return deletions;
  }

  /** Empty unless the store lies on a disk that can be written. */
  public Optional<JobFiles> jobs() {
    return directory.flatMap(Directory::jobs);
  }

  public List<ModelRecord> models() {
    return directory.map(it -> it.models().all()).orElse(List.of());
  }

  /**
   * Replaces a model, or with null deletes it. When this returns, the model and its contents are on
   * the disk; when it fails, the model is as it was. One thread at a time may change a name.
   */
  public void save(String name, @Nullable ModelRecord model) {
    try {
      if (closed) {
        throw new IOException("it is closed");
      }
      if (directory.isPresent()) {
        directory.get().models().save(name, model);
      }
    } catch (IOException e) {
      throw failure("write to", e);
    }
  }

  /** The refusal for what {@link #contents} could not do, such as "write to". */
  public MillraceException failure(String action, IOException cause) {
    return directory
        .map(it -> it.disk().failure(action, cause))
        .orElseGet(() -> new MillraceException(Fault.UNAVAILABLE, cause.toString(), cause));
  }

  @Override
  public void close() {
    closed = true;
    if (contents instanceof ContentsOnDisk files) {
      files.stopDeleting();
    }
    try {
      if (lock.isPresent()) {
        lock.get().close();
      }
    } catch (IOException e) {
      throw failure("close", e);
    }
  }

  private static EngineStore openLocked(Path root, StoreLock lock, long executableBytes)
      throws IOException {
    Disk disk = new Disk(root, Optional.empty());
    ContentsOnDisk contents = new ContentsOnDisk(disk);
    ExecutableFiles executables = new ExecutableFiles(disk, executableBytes);
    ModelFiles models = new ModelFiles(disk, contents);
    JobFiles jobs = new JobFiles(disk, contents);
    boolean whole = models.readAll();
    whole &= jobs.openAll();
    try {
      disk.deletePartials();
      new Format1Names(disk, executables, contents, models).migrate();
    } catch (IOException e) {
      return openReadOnly(root, e, Optional.of(lock), executableBytes);
    }
    if (whole) {
      contents.startDeleting();
    }
    markFormat(disk);
    Directory directory = new Directory(disk, executables, models, Optional.of(jobs));
    return new EngineStore(contents, Optional.of(directory), Optional.of(lock));
  }

  private static EngineStore openReadOnly(
      Path root, IOException why, Optional<StoreLock> lock, long executableBytes)
      throws IOException {
    log.warn("The store in {} cannot be written, so no model can change: {}", root, why.toString());
    Disk disk = new Disk(root, Optional.of(why));
    Contents contents = new ContentsOnDisk(disk);
    ExecutableFiles executables = new ExecutableFiles(disk, executableBytes);
    if (Files.exists(Format1Names.fileIn(root))) {
      contents = new ContentsInMemory();
    }
    ModelFiles models = new ModelFiles(disk, contents);
    if (contents instanceof ContentsInMemory) {
      // Until the migration is through, each model on the disk is also among the names.
      new Format1Names(disk, executables, contents, models).migrate();
    } else {
      models.readAll();
    }
    return new EngineStore(
        contents, Optional.of(new Directory(disk, executables, models, Optional.empty())), lock);
  }

  private static void checkFormat(Path root) throws IOException {
    Path file = root.resolve("format");
    if (Files.exists(root) && !Files.isDirectory(root)) {
      throw new IOException("it is a file, not a directory");
    }
    if (Files.exists(file) && !Files.readString(file).strip().equals(FORMAT)) {
      throw new IOException("a later release wrote it; this one reads up to " + FORMAT);
    }
  }

  private static void markFormat(Disk disk) {
    Path file = disk.root().resolve("format");
    try {
      if (!Files.exists(file)) {
        disk.replace(file, new ByteArrayInputStream((FORMAT + "\n").getBytes(UTF_8)));
      }
    } catch (IOException e) {
      // A full disk may have room again later, so it is no reason to refuse changes.
      log.warn("Could not write {}: {}", file, e.toString());
    }
  }
}
