package dev.millrace.engine.store;

import dev.millrace.engine.store.JobRecord.WithValues;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.apache.commons.io.input.BoundedInputStream;

/**
 * The records of one job: a snapshot, which replaces the file whole, and what has been appended
 * since. It holds a reference to the contents that they name. For one thread at a time.
 *
 * <p>It keeps nothing open, and uses no channel, since an interrupt would close that.
 */
public final class JobFile {
  private static final int BUFFER_BYTES = 16 << 10;

  private final Disk disk;
  private final Contents contents;
  private final Path file;
  private final Set<String> digests = new HashSet<>();
  private long length;

  /** Writes records one by one, so that their values need not all be on the host at once. */
  public interface Snapshot {
    void writeTo(Sink sink) throws IOException;
  }

  /** Takes the records of a {@link Snapshot}. */
  public interface Sink {
    void add(WithValues record) throws IOException;
  }

  JobFile(Disk disk, Contents contents, Path file) {
    this.disk = disk;
    this.contents = contents;
    this.file = file;
  }

  /** Takes in a program for a {@link JobRecord.Recipe}, and returns its digest. */
  public String addProgram(InputStream source) throws IOException {
    String digest = contents.add(source);
    if (!digests.add(digest)) {
      contents.release(List.of(digest));
    }
    return digest;
  }

  /** All whole records. What follows them is cut off when the next is appended. */
  public List<WithValues> read() throws IOException {
    return readWhile(_ -> true);
  }

  /**
   * Replaces all records, or fails and leaves them.
   *
   * @param force whether they must outlast a power cut, and not only the process
   */
  public void replace(Snapshot snapshot, boolean force) throws IOException {
    try (Disk.Partial partial = disk.newPartial()) {
      try (FileOutputStream target = new FileOutputStream(partial.file().toFile())) {
        OutputStream out = new BufferedOutputStream(target, BUFFER_BYTES);
        out.write(JobRecords.FIRST_LINE);
        snapshot.writeTo(
            record -> {
              hold(record.record());
              JobRecords.write(record, out);
            });
        out.flush();
        if (force) {
          target.getFD().sync();
          contents.force();
        }
      }
      long written = Files.size(partial.file());
      partial.moveTo(file);
      length = written;
    }
    if (force) {
      Disk.force(Disk.folderOf(file));
    }
  }

  /** Adds a record, or fails and leaves the others as they were. */
  public void append(WithValues record) throws IOException {
    try (RandomAccessFile open = new RandomAccessFile(file.toFile(), "rw")) {
      if (open.length() > length) {
        open.setLength(length);
      }
      open.seek(length);
      try {
        OutputStream out = new BufferedOutputStream(new FileOutputStream(open.getFD()));
        JobRecords.write(record, out);
        out.flush();
      } catch (IOException e) {
        open.setLength(length);
        throw e;
      }
      length = open.getFilePointer();
    }
  }

  /** Makes what has been appended outlast a power cut. */
  public void force() throws IOException {
    try (RandomAccessFile open = new RandomAccessFile(file.toFile(), "rw")) {
      open.getFD().sync();
    }
  }

  public long length() {
    return length;
  }

  /** Lets go of the contents, once no record names them any more. */
  public void releaseContents() {
    contents.release(digests);
    digests.clear();
  }

  public void delete() throws IOException {
    disk.delete(file);
    releaseContents();
  }

  @Override
  public String toString() {
    return file.toString();
  }

  /** Reads as far as it must to hold the contents, and returns the first record. */
  JobRecord.Submitted open() throws IOException {
    List<WithValues> head = readWhile(records -> records.size() < 2);
    if (head.isEmpty() || !(head.getFirst().record() instanceof JobRecord.Submitted submitted)) {
      throw new IOException("its first record is damaged");
    }
    return submitted;
  }

  private List<WithValues> readWhile(Predicate<List<WithValues>> wanted) throws IOException {
    List<WithValues> records = new ArrayList<>();
    try (var in =
        BoundedInputStream.builder()
            .setInputStream(new BufferedInputStream(new FileInputStream(file.toFile())))
            .get()) {
      JobRecords.readFirstLine(in);
      while (wanted.test(records)) {
        Optional<WithValues> next = JobRecords.read(in);
        if (next.isEmpty()) {
          break;
        }
        hold(next.get().record());
        records.add(next.get());
        length = in.getCount();
      }
    }
    return records;
  }

  private void hold(JobRecord record) {
    if (record instanceof JobRecord.Recipe recipe) {
      contents.retain(recipe.digests().stream().filter(digests::add).toList());
    }
  }
}
