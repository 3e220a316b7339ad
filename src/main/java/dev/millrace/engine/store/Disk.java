package dev.millrace.engine.store;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The store's directory, changed so that a crash leaves each file as it was or as it was meant to
 * be: a file is written under another name, forced to the disk, and then moved into place.
 *
 * @param whyReadOnly present if the directory could not be locked for writing
 */
record Disk(Path root, Optional<IOException> whyReadOnly) {
  private static final String PREFIX = "millrace-";
  private static final String SUFFIX = ".partial";
  private static final int BUFFER_BYTES = 256 << 10;

  /**
   * A file that is whole and forced, but has no name yet. Closing deletes it, unless it has moved.
   */
  record Partial(Path file) implements AutoCloseable {
    void moveTo(Path target) throws IOException {
      createFolder(folderOf(target));
      Files.move(file, target, ATOMIC_MOVE);
    }

    @Override
    public void close() throws IOException {
      Files.deleteIfExists(file);
    }
  }

  /** An empty one, for the caller to fill. */
  Partial newPartial() throws IOException {
    checkWritable();
    return new Partial(Files.createTempFile(root, PREFIX, SUFFIX));
  }

  Partial write(InputStream content) throws IOException {
    Partial partial = newPartial();
    try (FileChannel channel = FileChannel.open(partial.file(), WRITE)) {
      OutputStream out = Channels.newOutputStream(channel);
      byte[] buffer = new byte[BUFFER_BYTES];
      for (int count; (count = content.readNBytes(buffer, 0, buffer.length)) > 0; ) {
        out.write(buffer, 0, count);
      }
      channel.force(true);
      return partial;
    } catch (IOException | RuntimeException e) {
      partial.close();
      throw e;
    }
  }

  /** The new name outlasts a power cut only once its folder has been {@link #force}d. */
  void replace(Path file, InputStream content) throws IOException {
    try (Partial partial = write(content)) {
      partial.moveTo(file);
    }
  }

  boolean delete(Path file) throws IOException {
    if (!Files.exists(file)) {
      return false;
    }
    checkWritable();
    return Files.deleteIfExists(file);
  }

  /** Deletes what a crash left half written. */
  void deletePartials() throws IOException {
    for (Path file : list(root)) {
      if (nameOf(file).startsWith(PREFIX) && nameOf(file).endsWith(SUFFIX)) {
        delete(file);
      }
    }
  }

  boolean isWritable() {
    return whyReadOnly.isEmpty();
  }

  MillraceException failure(String action, IOException cause) {
    return failure(action, root, cause);
  }

  static MillraceException failure(String action, Path root, IOException cause) {
    return new MillraceException(
        Fault.UNAVAILABLE,
        "cannot %s the store in %s (millrace.store-directory): %s".formatted(action, root, cause),
        cause);
  }

  static void force(Path folder) throws IOException {
    try (FileChannel channel = FileChannel.open(folder)) {
      channel.force(true);
    }
  }

  /** Makes a folder, and those around it, for this account alone. */
  static void createFolder(Path folder) throws IOException {
    if (!Files.isDirectory(folder)) {
      Path parent = folderOf(folder);
      createFolder(parent);
      Files.createDirectories(
          folder,
          PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
      force(parent);
    }
  }

  /** Empty if there is no such folder. */
  static List<Path> list(Path folder) throws IOException {
    if (!Files.isDirectory(folder)) {
      return List.of();
    }
    try (Stream<Path> files = Files.list(folder)) {
      return files.toList();
    }
  }

  static String nameOf(Path file) {
    return String.valueOf(file.getFileName());
  }

  static Path folderOf(Path file) {
    return Objects.requireNonNull(file.toAbsolutePath().getParent());
  }

  private void checkWritable() throws IOException {
    if (whyReadOnly.isPresent()) {
      throw new IOException("it was read-only at the start: " + whyReadOnly.get());
    }
  }
}
