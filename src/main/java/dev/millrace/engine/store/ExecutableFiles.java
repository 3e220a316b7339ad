package dev.millrace.engine.store;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.SequenceInputStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Optional;
import java.util.SequencedMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What executables are compiled from, in a folder for each principal. An id is the hash of its
 * entry, so damage always shows. The entries of format 1 lie at the top: nobody knows who sent
 * them, so they stay open to all.
 */
public final class ExecutableFiles {
  private static final Logger log = LoggerFactory.getLogger(ExecutableFiles.class);

  private static final String SUFFIX = ".executable";
  private static final byte[] FIRST_LINE = "millrace-executable 1\n".getBytes(UTF_8);

  /** Reads an entry's options and program, to their end. */
  public interface SourceReader<T> {
    T read(InputStream source) throws IOException;
  }

  private final Disk disk;
  private final Path folders;
  private final long maxBytes;
  private final SequencedMap<Path, Long> bytesOldestFirst = new LinkedHashMap<>();
  private long bytes;

  ExecutableFiles(Disk disk, long maxBytes) throws IOException {
    this.disk = disk;
    this.folders = disk.root().resolve("executables");
    this.maxBytes = maxBytes;
    List<Path> files = new ArrayList<>(Disk.list(disk.root()));
    for (Path folder : Disk.list(folders)) {
      files.addAll(Disk.list(folder));
    }
    record Entry(Path file, long modified) {}
    for (Entry entry :
        files.stream()
            .filter(file -> Disk.nameOf(file).endsWith(SUFFIX) && Digests.isId(idOf(file)))
            .map(file -> new Entry(file, file.toFile().lastModified()))
            .sorted(Comparator.comparingLong(Entry::modified))
            .toList()) {
      remember(entry.file(), Files.size(entry.file()));
    }
  }

  public synchronized List<String> idsNewestFirst(String owner) {
    Path own = folderOf(owner);
    return bytesOldestFirst.sequencedKeySet().reversed().stream()
        .filter(file -> own.equals(file.getParent()) || disk.root().equals(file.getParent()))
        .map(ExecutableFiles::idOf)
        .distinct()
        .toList();
  }

  /** An entry that is damaged, or from a later release, is reported and left where it is. */
  public <T> Optional<T> read(String id, String owner, SourceReader<T> reader) {
    for (Path file : filesOf(id, owner)) {
      try (InputStream source = open(file)) {
        return Optional.of(reader.read(source));
      } catch (NoSuchFileException _) {
        forget(file);
      } catch (IOException e) {
        log.warn("Skipping {}: {}", file, e.getMessage());
        forget(file);
      }
    }
    return Optional.empty();
  }

  /** Adds an entry unless it is there, and deletes the oldest until all fit. */
  public void add(String id, String owner, InputStream source) {
    Path file = folderOf(owner).resolve(id + SUFFIX);
    if (!disk.isWritable() || has(file)) {
      return;
    }
    try {
      disk.replace(file, new SequenceInputStream(new ByteArrayInputStream(FIRST_LINE), source));
      remember(file, Files.size(file));
      for (Path oldest : overflow()) {
        disk.delete(oldest);
      }
    } catch (IOException e) {
      throw disk.failure("write to", e);
    }
  }

  /** Says whether there was such an entry. */
  public boolean delete(String id, String owner) {
    boolean found = false;
    for (Path file : filesOf(id, owner)) {
      try {
        found |= disk.delete(file);
      } catch (IOException e) {
        throw disk.failure("delete from", e);
      }
      forget(file);
    }
    return found;
  }

  /** The options and the program in an entry of format 1. */
  InputStream openShared(String id) throws IOException {
    return open(disk.root().resolve(id + SUFFIX));
  }

  private static InputStream open(Path file) throws IOException {
    InputStream in = Files.newInputStream(file);
    try {
      if (!Arrays.equals(in.readNBytes(FIRST_LINE.length), FIRST_LINE)) {
        throw new IOException("it does not start as an entry of this release does");
      }
      return Digests.verifying(in, idOf(file));
    } catch (IOException e) {
      in.close();
      throw e;
    }
  }

  /** The newest always stays. */
  private synchronized List<Path> overflow() {
    List<Path> files = new ArrayList<>();
    while (bytes > maxBytes && bytesOldestFirst.size() > 1) {
      files.add(bytesOldestFirst.sequencedKeySet().getFirst());
      forget(files.getLast());
    }
    return files;
  }

  private synchronized boolean has(Path file) {
    return bytesOldestFirst.containsKey(file);
  }

  private synchronized void remember(Path file, long size) {
    forget(file);
    bytesOldestFirst.put(file, size);
    bytes += size;
  }

  private synchronized void forget(Path file) {
    Long size = bytesOldestFirst.remove(file);
    bytes -= size == null ? 0 : size;
  }

  private List<Path> filesOf(String id, String owner) {
    return Digests.isId(id)
        ? List.of(folderOf(owner).resolve(id + SUFFIX), disk.root().resolve(id + SUFFIX))
        : List.of();
  }

  private Path folderOf(String owner) {
    return folders.resolve(Digests.idOf(owner));
  }

  private static String idOf(Path file) {
    String name = Disk.nameOf(file);
    return name.substring(0, name.length() - SUFFIX.length());
  }
}
