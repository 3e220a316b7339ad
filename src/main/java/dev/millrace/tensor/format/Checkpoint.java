package dev.millrace.tensor.format;

import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/**
 * Named arrays in safetensors and npz files. Opening reads only the headers, and checks that no
 * file is cut short and no shard is missing. An array is read when it is asked for, and is the same
 * each time, even if its file has been deleted.
 */
public final class Checkpoint implements AutoCloseable {
  private static final Pattern SHARD = Pattern.compile("(?s)(.*-)(\\d{1,6})(-of-(\\d{1,6})\\..*)");

  private final Map<Path, ArrayFile> files = new LinkedHashMap<>();
  private final Map<String, ArrayFile> byKey = new LinkedHashMap<>();

  private Checkpoint() {}

  /**
   * Each path is a file of arrays, the {@code .index.json} of some shards, or a folder of those.
   */
  public static Checkpoint open(List<Path> paths) {
    Checkpoint checkpoint = new Checkpoint();
    try {
      paths.forEach(checkpoint::add);
      checkShards(checkpoint.files.keySet().stream().map(Checkpoint::nameOf).toList());
      return checkpoint;
    } catch (RuntimeException e) {
      checkpoint.close();
      throw e;
    }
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

  public Set<String> keys() {
    return Collections.unmodifiableSet(byKey.keySet());
  }

  /** As the file states it. NumPy has no names for some types of one byte, and states another. */
  public ArrayShape shape(String key) {
    return Objects.requireNonNull(fileOf(key).shapes.get(key));
  }

  /** Reads an array as a value of {@code expected}. */
  public Literal read(String key, Shape expected) {
    ArrayFile file = fileOf(key);
    try {
      return file.read(key).toLiteral(expected);
    } catch (IOException e) {
      throw Refusals.cannot("read", file.path, e);
    } catch (MillraceException e) {
      throw Refusals.at(nameOf(file.path) + ": array " + Refusals.quote(key), e);
    }
  }

  /** Its keys and shapes can still be asked for. */
  @Override
  public void close() {
    for (ArrayFile file : files.values()) {
      try {
        file.close();
      } catch (IOException _) {
        // Nothing was written, so nothing is lost.
      }
    }
  }

  private ArrayFile fileOf(String key) {
    return Objects.requireNonNull(byKey.get(key), key);
  }

  private void add(Path path) {
    try {
      if (Files.isDirectory(path)) {
        addFolder(path);
      } else if (isIndex(nameOf(path))) {
        shardsOf(path).forEach(this::add);
      } else if (!files.containsKey(path.toAbsolutePath().normalize())) {
        addFile(path);
      }
    } catch (IOException | JacksonException e) {
      throw Refusals.cannot("read", path, e);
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
    LiteralFormat format =
        LiteralFormat.ofFileName(nameOf(file))
            .filter(_ -> isPart(nameOf(file)))
            .or(() -> LiteralFormat.ofSignature(start))
            .orElse(LiteralFormat.RAW);
    try {
      ArrayFile opened = ArrayFile.open(file, format);
      files.put(file.toAbsolutePath().normalize(), opened);
      for (String key : opened.shapes.keySet()) {
        ArrayFile other = byKey.put(key, opened);
        if (other != null) {
          throw Refusals.invalid(Refusals.quote(key) + " is also in " + nameOf(other.path));
        }
      }
    } catch (MillraceException e) {
      throw Refusals.at(nameOf(file), e);
    }
  }

  private static String nameOf(Path file) {
    return String.valueOf(file.getFileName());
  }
}
