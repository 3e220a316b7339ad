package dev.millrace.tensor.format;

import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/**
 * Named arrays in safetensors and npz files. Opening reads only the headers, and checks that no
 * file is cut short and no shard is missing. An array is read when it is asked for.
 */
public final class Checkpoint {
  private static final Pattern SHARD = Pattern.compile("(?s)(.*-)(\\d{1,6})(-of-(\\d{1,6})\\..*)");

  private interface ArrayReader {
    UncheckedValue read() throws IOException;
  }

  private record Entry(Path file, ArrayShape shape, ArrayReader reader) {}

  private final Set<Path> files = new LinkedHashSet<>();
  private final Map<String, Entry> entries = new LinkedHashMap<>();

  private Checkpoint() {}

  /**
   * Each path is a file of arrays, the {@code .index.json} of some shards, or a folder of those.
   */
  public static Checkpoint open(List<Path> paths) {
    Checkpoint checkpoint = new Checkpoint();
    paths.forEach(checkpoint::add);
    checkShards(checkpoint.files.stream().map(Checkpoint::nameOf).toList());
    return checkpoint;
  }

  /** Whether a file's name says that it is part of a checkpoint. */
  public static boolean isPart(String fileName) {
    return !fileName.startsWith(".")
        && (isIndex(fileName)
            || LiteralFormat.ofFileName(fileName)
                .filter(it -> it == LiteralFormat.NPZ || it == LiteralFormat.SAFETENSORS)
                .isPresent());
  }

  public static boolean isIndex(String fileName) {
    return fileName.toLowerCase(Locale.ROOT).endsWith(".safetensors.index.json");
  }

  /** Refuses {@code model-00001-of-00002.safetensors} without its fellow. */
  public static void checkShards(Collection<String> fileNames) {
    Set<String> names = Set.copyOf(fileNames);
    for (String name : names) {
      Matcher shard = SHARD.matcher(name);
      if (shard.matches()) {
        int count = Integer.parseInt(shard.group(4));
        String digits = "%0" + (shard.group(4).startsWith("0") ? shard.group(2).length() : 1) + "d";
        // Some writers count from 0, so one of these is always absent.
        List<String> missing =
            IntStream.concat(IntStream.rangeClosed(1, count), IntStream.of(0))
                .mapToObj(
                    i -> shard.group(1) + String.format(Locale.ROOT, digits, i) + shard.group(3))
                .filter(fellow -> !names.contains(fellow))
                .limit(2)
                .toList();
        if (missing.size() > 1) {
          throw Refusals.invalid("the shard " + Refusals.quote(missing.getFirst()) + " is missing");
        }
      }
    }
  }

  /** The files that hold its arrays. */
  public List<Path> files() {
    return List.copyOf(files);
  }

  public Set<String> keys() {
    return Collections.unmodifiableSet(entries.keySet());
  }

  /** As the file states it. NumPy has no names for some types of one byte, and states another. */
  public ArrayShape shape(String key) {
    return entry(key).shape();
  }

  /** Reads an array as a value of {@code expected}. */
  public Literal read(String key, Shape expected) {
    Entry entry = entry(key);
    try {
      return entry.reader().read().toLiteral(expected);
    } catch (IOException e) {
      throw Refusals.unreadable(entry.file(), e);
    } catch (MillraceException e) {
      throw Refusals.at(nameOf(entry.file()) + ": array " + Refusals.quote(key), e);
    }
  }

  private Entry entry(String key) {
    return Objects.requireNonNull(entries.get(key), key);
  }

  private void add(Path path) {
    try {
      if (Files.isDirectory(path)) {
        addFolder(path);
      } else if (isIndex(nameOf(path))) {
        shardsOf(path).forEach(this::add);
      } else if (files.add(path.toAbsolutePath().normalize())) {
        addFile(path);
      }
    } catch (IOException | JacksonException e) {
      throw Refusals.unreadable(path, e);
    }
  }

  private void addFolder(Path folder) throws IOException {
    try (Stream<Path> all = Files.list(folder)) {
      List<Path> parts = all.filter(it -> isPart(nameOf(it))).sorted().toList();
      if (parts.isEmpty()) {
        throw Refusals.invalid(folder + " holds no .safetensors or .npz file");
      }
      parts.forEach(this::add);
    }
  }

  private static List<Path> shardsOf(Path index) throws IOException {
    try (InputStream in = Files.newInputStream(index)) {
      List<String> names =
          JsonMapper.shared()
              .readTree(in)
              .path("weight_map")
              .valueStream()
              .map(JsonNode::asString)
              .distinct()
              .toList();
      if (names.isEmpty()
          || names.stream().anyMatch(it -> it.contains("/") || isIndex(it) || !isPart(it))) {
        throw new IOException("its weight_map must name safetensors files beside it");
      }
      return names.stream().map(index::resolveSibling).toList();
    }
  }

  private void addFile(Path file) throws IOException {
    byte[] start;
    try (InputStream in = Files.newInputStream(file)) {
      start = in.readNBytes(LiteralFormat.SIGNATURE_BYTES);
    }
    try {
      switch (LiteralFormat.ofFileName(nameOf(file))
          .filter(_ -> isPart(nameOf(file)))
          .or(() -> LiteralFormat.ofSignature(start))
          .orElse(LiteralFormat.RAW)) {
        case SAFETENSORS -> addSafetensors(file);
        case NPZ -> addNpz(file);
        default -> throw Refusals.unreadable("weights must be a safetensors or an npz file");
      }
    } catch (MillraceException e) {
      throw Refusals.at(nameOf(file), e);
    }
  }

  private void addSafetensors(Path file) throws IOException {
    try (FileChannel channel = FileChannel.open(file)) {
      List<SafetensorsFormat.Entry> arrays =
          SafetensorsFormat.readEntries(Channels.newInputStream(channel), ReadBudget.UNLIMITED);
      long data = channel.position();
      long size = data + arrays.stream().mapToLong(it -> it.shape().byteSize()).sum();
      if (channel.size() != size) {
        throw Refusals.unreadable(
            "it has %d bytes, but its header says %d".formatted(channel.size(), size));
      }
      for (SafetensorsFormat.Entry it : arrays) {
        put(
            it.name(),
            new Entry(file, it.shape(), () -> readAt(file, data + it.start(), it.shape())));
      }
    }
  }

  private void addNpz(Path file) throws IOException {
    try (ZipFile zip = new ZipFile(file.toFile())) {
      for (ZipEntry it : Collections.list(zip.entries())) {
        ArrayShape shape = NpyFormat.readShape(zip.getInputStream(it));
        String key = it.getName().replaceFirst("\\.npy$", "");
        put(key, new Entry(file, shape, () -> readZipped(file, it)));
      }
    }
  }

  private void put(String key, Entry entry) {
    Entry other = entries.put(key, entry);
    if (other != null) {
      throw Refusals.invalid(Refusals.quote(key) + " is also in " + nameOf(other.file()));
    }
  }

  private static UncheckedValue readAt(Path file, long offset, ArrayShape shape)
      throws IOException {
    try (InputStream in = Files.newInputStream(file)) {
      in.skipNBytes(offset);
      return new UncheckedValue.Complete(RawFormat.readArray(in, shape, ReadBudget.UNLIMITED));
    }
  }

  private static UncheckedValue readZipped(Path file, ZipEntry entry) throws IOException {
    try (ZipFile zip = new ZipFile(file.toFile());
        InputStream stored = zip.getInputStream(entry)) {
      if (stored == null) {
        throw new IOException("it has changed");
      }
      CheckedInputStream in = new CheckedInputStream(stored, new CRC32());
      UncheckedValue array = NpyFormat.read(in, ReadBudget.UNLIMITED);
      if (in.getChecksum().getValue() != entry.getCrc()) {
        throw new IOException(Refusals.quote(entry.getName()) + " is damaged");
      }
      return array;
    }
  }

  private static String nameOf(Path file) {
    return String.valueOf(file.getFileName());
  }
}
