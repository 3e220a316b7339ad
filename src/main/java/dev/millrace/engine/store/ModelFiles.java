package dev.millrace.engine.store;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.SerializationFeature;
import tools.jackson.databind.json.JsonMapper;

/**
 * A file for each model, in {@code models/}. Moving one into place is what commits a change. A
 * saved model holds a reference to each of its contents.
 */
final class ModelFiles {
  private static final Logger log = LoggerFactory.getLogger(ModelFiles.class);
  private static final String SUFFIX = ".json";
  private static final JsonMapper JSON =
      JsonMapper.builder().enable(SerializationFeature.INDENT_OUTPUT).build();

  private final Disk disk;
  private final Path folder;
  private final Contents contents;
  private final Map<String, ModelRecord> saved = new ConcurrentHashMap<>();

  ModelFiles(Disk disk, Contents contents) {
    this.disk = disk;
    this.folder = disk.root().resolve("models");
    this.contents = contents;
  }

  /** Returns whether every file could be read. One that cannot is reported and left alone. */
  boolean readAll() throws IOException {
    boolean whole = true;
    for (Path file : Disk.list(folder)) {
      if (!Disk.nameOf(file).endsWith(SUFFIX)) {
        continue;
      }
      try {
        ModelRecord model = JSON.readValue(Files.readAllBytes(file), ModelRecord.class);
        if (model == null || !file.equals(fileOf(model.name()))) {
          throw new IOException("it does not hold the model that its name says");
        }
        remember(model);
      } catch (IOException | JacksonException e) {
        log.error(
            "Skipping {}. No weights are deleted while it is there: {}", file, e.getMessage());
        whole = false;
      }
    }
    return whole;
  }

  List<ModelRecord> all() {
    return List.copyOf(saved.values());
  }

  boolean has(String name) {
    return saved.containsKey(name);
  }

  /** Serves a model that could not be written. */
  void remember(ModelRecord model) {
    contents.retain(model.digests());
    saved.put(model.name(), model);
  }

  /** Replaces or deletes a model. One thread at a time may change a name. */
  void save(String name, @Nullable ModelRecord model) throws IOException {
    ModelRecord before = saved.get(name);
    if (model != null) {
      contents.force();
    }
    write(name, model);
    if (model != null) {
      contents.retain(model.digests());
    }
    try {
      Disk.force(folder);
    } catch (IOException e) {
      // Either file may be there after a crash, so the contents of both stay until the next start.
      write(name, before);
      throw e;
    }
    saved.compute(name, (_, _) -> model);
    if (before != null) {
      contents.release(before.digests());
    }
  }

  private void write(String name, @Nullable ModelRecord model) throws IOException {
    if (model == null) {
      disk.delete(fileOf(name));
    } else {
      disk.replace(fileOf(name), new ByteArrayInputStream(JSON.writeValueAsBytes(model)));
    }
  }

  /** The hash tells apart names that differ only in case, which some file systems do not. */
  private Path fileOf(String name) {
    String plain = name.replaceAll("[^\\w.-]", "_");
    return folder.resolve(plain + "." + Digests.idOf(name).substring(0, 8) + SUFFIX);
  }
}
