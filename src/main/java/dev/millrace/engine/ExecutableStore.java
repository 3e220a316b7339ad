package dev.millrace.engine;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.APPEND;

import dev.millrace.frontend.Program;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.ReadBudget;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.SequencedMap;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps the sources of executables, and their names, in a directory. It holds no machine code, so
 * any later release can read it. A file is written under another name and then moved into place,
 * and an id is the hash of its entry, so damage always shows. {@code docs/executable-store.md} has
 * the format.
 */
final class ExecutableStore {
  private static final Logger log = LoggerFactory.getLogger(ExecutableStore.class);

  private static final String SUFFIX = ".executable";
  private static final String PARTIAL = ".partial";
  private static final String ENTRY_VERSION = "millrace-executable 1\n";
  private static final String NAMES_VERSION = "millrace-names 1";
  private static final int LONGEST_HEADER = 1024;
  private static final Pattern ID = Pattern.compile("[0-9a-f]{32}");
  private static final Pattern NAME_LINE = Pattern.compile("(\\S+) (" + ID + ")");
  private static final Pattern HEADER =
      Pattern.compile(
          ENTRY_VERSION
              + "platform=(.+)\nrun-hlo-passes=(true|false)\n(?:elided-constant-seed=(.+)\n)?"
              + "(?:feed-loop=(\\d{1,9}) (-1|\\d+)\n)?\n");

  private final Path directory;
  private final long mostBytes;
  private final SequencedMap<String, Long> bytesOldestFirst = new LinkedHashMap<>();
  private long bytes;

  ExecutableStore(Path directory, long mostBytes) {
    this.directory = directory;
    this.mostBytes = mostBytes;
    try (Stream<Path> files = Files.list(Files.createDirectories(directory))) {
      for (Path file :
          files.sorted(Comparator.comparingLong(f -> f.toFile().lastModified())).toList()) {
        String name = file.getFileName().toString();
        String id = name.substring(0, Math.max(0, name.length() - SUFFIX.length()));
        if (name.endsWith(SUFFIX) && isId(id)) {
          remember(id, Files.size(file));
        } else if (name.startsWith("millrace-") && name.endsWith(PARTIAL)) {
          Files.deleteIfExists(file);
        }
      }
    } catch (IOException e) {
      throw failure("open", e);
    }
  }

  static boolean isId(String text) {
    return ID.matcher(text).matches();
  }

  synchronized List<String> idsNewestFirst() {
    return List.copyOf(bytesOldestFirst.sequencedKeySet().reversed());
  }

  /** An entry that is damaged, or from a later release, is reported and left where it is. */
  Optional<CompileKey> read(String id) {
    if (!isId(id)) {
      return Optional.empty();
    }
    try (InputStream in = new BufferedInputStream(Files.newInputStream(fileOf(id)))) {
      return Optional.of(parse(id, in));
    } catch (NoSuchFileException _) {
      return Optional.empty();
    } catch (IOException | NumberFormatException e) {
      log.warn("Skipping {}: {}", fileOf(id), e.getMessage());
      forget(id);
      return Optional.empty();
    }
  }

  /** Adds an entry, and deletes the oldest that need not be kept until all fit. */
  synchronized void write(String id, CompileKey source, Predicate<String> isKept) {
    if (bytesOldestFirst.containsKey(id) && read(id).isPresent()) {
      return;
    }
    remember(id, replace(fileOf(id), ENTRY_VERSION + source.header(), source.program().open()));
    if (bytes > mostBytes) {
      for (String other : List.copyOf(bytesOldestFirst.keySet())) {
        if (bytes > mostBytes && !other.equals(id) && !isKept.test(other)) {
          delete(other);
        }
      }
    }
  }

  synchronized boolean delete(String id) {
    forget(id);
    try {
      return isId(id) && Files.deleteIfExists(fileOf(id));
    } catch (IOException e) {
      throw failure("delete from", e);
    }
  }

  /** The id of each name. A damaged line is reported and skipped. */
  Map<String, String> names() {
    Path file = directory.resolve("names");
    Map<String, String> ids = new HashMap<>();
    List<String> lines;
    try {
      lines = new String(Files.readAllBytes(file), UTF_8).lines().toList();
    } catch (NoSuchFileException _) {
      return ids;
    } catch (IOException e) {
      throw failure("read", e);
    }
    for (String line : lines) {
      Matcher entry = NAME_LINE.matcher(line);
      if (entry.matches()) {
        ids.put(entry.group(1), entry.group(2));
      } else if (!line.equals(NAMES_VERSION)) {
        log.warn(
            "Skipping line {} of {}: it is not a name and an id", lines.indexOf(line) + 1, file);
      }
    }
    return ids;
  }

  synchronized void writeNames(Map<String, String> ids) {
    StringBuilder text = new StringBuilder(NAMES_VERSION).append('\n');
    new TreeMap<>(ids).forEach((name, id) -> text.append(name).append(' ').append(id).append('\n'));
    replace(directory.resolve("names"), text.toString(), InputStream.nullInputStream());
  }

  private static CompileKey parse(String id, InputStream in) throws IOException {
    in.mark(LONGEST_HEADER);
    Matcher header = HEADER.matcher(new String(in.readNBytes(LONGEST_HEADER), ISO_8859_1));
    if (!header.lookingAt()) {
      throw new IOException("it does not start as version 1 of the format does");
    }
    in.reset();
    in.skipNBytes(header.end());
    String seed = header.group(3);
    CompileKey source =
        new CompileKey(
            Program.read(in, ReadBudget.UNLIMITED),
            header.group(1),
            Boolean.parseBoolean(header.group(2)),
            seed == null ? OptionalLong.empty() : OptionalLong.of(Long.parseLong(seed)),
            Optional.ofNullable(header.group(4))
                .map(
                    state ->
                        new FeedLoop(Integer.parseInt(state), Long.parseLong(header.group(5)))));
    if (!source.id().equals(id)) {
      throw new IOException("it is damaged: its contents do not hash to its name");
    }
    return source;
  }

  /** Returns the size of the file. */
  private long replace(Path file, String head, InputStream rest) {
    try {
      Path partial = Files.createTempFile(directory, "millrace-", PARTIAL);
      try {
        try (FileChannel channel = FileChannel.open(Files.writeString(partial, head), APPEND)) {
          rest.transferTo(Channels.newOutputStream(channel));
          channel.force(true);
        }
        Files.move(partial, file, ATOMIC_MOVE);
        return Files.size(file);
      } finally {
        Files.deleteIfExists(partial);
      }
    } catch (IOException e) {
      throw failure("write to", e);
    }
  }

  private synchronized void remember(String id, long size) {
    forget(id);
    bytesOldestFirst.put(id, size);
    bytes += size;
  }

  private synchronized void forget(String id) {
    Long size = bytesOldestFirst.remove(id);
    bytes -= size == null ? 0 : size;
  }

  private Path fileOf(String id) {
    return directory.resolve(id + SUFFIX);
  }

  private MillraceException failure(String action, IOException cause) {
    return new MillraceException(
        Fault.UNAVAILABLE,
        "cannot " + action + " the executable store in " + directory + ": " + cause,
        cause);
  }
}
