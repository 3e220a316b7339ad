package dev.millrace.engine.store;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;

/** One process's claim on a directory. The system gives it up when the process ends, however. */
final class StoreLock implements AutoCloseable {
  private static final String FILE = "lock";

  // Closing any channel on a file drops all of this process's locks on it, so a file that is locked
  // here must not even be opened again.
  private static final Set<Path> heldHere = new HashSet<>();

  private final Path file;
  private final FileChannel channel;

  private StoreLock(Path file, FileChannel channel) {
    this.file = file;
    this.channel = channel;
  }

  /** Empty if someone else holds it. */
  static synchronized Optional<StoreLock> acquire(Path directory) throws IOException {
    Path file = directory.toRealPath().resolve(FILE);
    if (heldHere.contains(file)) {
      return Optional.empty();
    }
    FileChannel channel = FileChannel.open(file, CREATE, WRITE);
    try {
      if (channel.tryLock() == null) {
        channel.close();
        return Optional.empty();
      }
    } catch (IOException e) {
      channel.close();
      throw e;
    }
    heldHere.add(file);
    sign(channel);
    return Optional.of(new StoreLock(file, channel));
  }

  /** Who holds a directory, for a message. */
  static synchronized String holder(Path directory) {
    try {
      Path file = directory.toRealPath().resolve(FILE);
      return heldHere.contains(file)
          ? "another engine of this process"
          : ("another process " + Files.readString(file)).strip();
    } catch (IOException _) {
      return "another process";
    }
  }

  @Override
  public void close() throws IOException {
    synchronized (StoreLock.class) {
      if (channel.isOpen()) {
        heldHere.remove(file);
        channel.close();
      }
    }
  }

  private static void sign(FileChannel channel) {
    String holder = "(pid " + ProcessHandle.current().pid() + ")\n";
    try {
      channel.truncate(0).write(ByteBuffer.wrap(holder.getBytes(UTF_8)));
    } catch (IOException _) {
      // The disk is full. The lock holds all the same.
    }
  }
}
