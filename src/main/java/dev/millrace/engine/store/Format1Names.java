package dev.millrace.engine.store;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Turns each name of a format 1 store into a model with one version and no owner, which everyone
 * may call. A crash at any point leaves a store from which this goes on.
 */
record Format1Names(Disk disk, ExecutableFiles executables, Contents contents, ModelFiles models) {
  private static final Logger log = LoggerFactory.getLogger(Format1Names.class);
  private static final String FIRST_LINE = "millrace-names 1";
  private static final Pattern NAME_AND_ID = Pattern.compile("(\\S+) ([0-9a-f]{32})");

  static Path fileIn(Path root) {
    return root.resolve("names");
  }

  /** On a disk that cannot be written, the models are only remembered. */
  void migrate() throws IOException {
    Path file = fileIn(disk.root());
    if (!Files.exists(file)) {
      return;
    }
    List<String> lines = new String(Files.readAllBytes(file), UTF_8).lines().toList();
    for (int i = 0; i < lines.size(); i++) {
      Matcher line = NAME_AND_ID.matcher(lines.get(i));
      if (line.matches()) {
        migrate(line.group(1), line.group(2));
      } else if (!lines.get(i).equals(FIRST_LINE)) {
        log.warn("Skipping line {} of {}: it is not a name and an id", i + 1, file);
      }
    }
    if (disk.isWritable()) {
      Files.move(file, file.resolveSibling("names.format-1"), REPLACE_EXISTING);
      Disk.force(disk.root());
    }
  }

  private void migrate(String name, String id) throws IOException {
    if (models.has(name) || !isIntact(name, id)) {
      return;
    }
    String program;
    try (InputStream source = executables.openShared(id)) {
      program = contents.add(source);
    }
    VersionRecord version = new VersionRecord(1, program, List.of(), true);
    ModelRecord model =
        new ModelRecord(name, null, List.of(ModelRecord.EVERYONE), 1, 1, 0, List.of(version));
    if (disk.isWritable()) {
      models.save(name, model);
    } else {
      models.remember(model);
    }
    contents.release(List.of(program));
  }

  private boolean isIntact(String name, String id) {
    try (InputStream source = executables.openShared(id)) {
      source.transferTo(OutputStream.nullOutputStream());
      return true;
    } catch (IOException e) {
      log.warn("Skipping the name {}: {}", name, e.toString());
      return false;
    }
  }
}
