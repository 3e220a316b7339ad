package dev.millrace.engine;

import static dev.millrace.engine.Programs.adding;
import static dev.millrace.engine.Programs.f32s;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.tensor.Fault;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ExecutableStoreTest extends EngineFixture {
  @TempDir Path directory;

  @BeforeEach
  void reopen() {
    restart(settings -> settings.storeDirectory(directory));
  }

  @Test
  void idsAndOptionsSurviveARestart() {
    CompileOptions options =
        CompileOptions.on("cpu").withHloPasses(false).withRandomElidedConstants(-3);
    String text = "// größe\r\n" + adding(1);
    String id = engine.compile(text, options).id();
    String two = engine.compile(adding(2)).id();
    String deleted = engine.compile(adding(3)).id();
    engine.executables().delete(deleted);

    reopen();

    assertThat(engine.executables().list()).hasSize(2);
    assertThat(engine.executables().get(id).options()).isEqualTo(options);
    assertThat(engine.executables().get(id).text()).isEqualTo(text);
    assertThat(engine.run(engine.executables().get(two), f32s(0, 0, 0))).isEqualTo(f32s(2, 2, 2.5));
    assertThat(engine.executables().find(deleted, "")).isEmpty();
  }

  @Test
  void damagedEntriesAreSkippedAndMendedByCompilingAgain() throws IOException {
    List<String> ids = Stream.of(1, 2, 3, 4).map(n -> engine.compile(adding(n)).id()).toList();
    Files.writeString(entry(ids.get(0)), Files.readString(entry(ids.get(0))).replace("1.5", "9.5"));
    Files.write(entry(ids.get(1)), new byte[] {(byte) 0xff, 0});
    Files.writeString(entry(ids.get(2)), "millrace-executable 2\n\n");
    Files.writeString(directory.resolve("millrace-1.partial"), "cut short");

    reopen();

    assertThat(engine.executables().list()).extracting(Executable::id).containsExactly(ids.get(3));
    assertRefused(() -> engine.executables().get(ids.get(0)), Fault.NOT_FOUND, ids.get(0));
    assertThat(directory.resolve("millrace-1.partial")).doesNotExist();
    engine.compile(adding(1));
    reopen();
    assertThat(engine.executables().find(ids.get(0), "")).isPresent();
  }

  @Test
  void theOldestMakeRoom() throws IOException {
    String first = engine.compile(adding(1)).id();
    long room = 3 * Files.size(entry(first));
    restart(
        it -> it.storeDirectory(directory).limits(Limits.DEFAULTS.with(Limit.STORE_SIZE, room)));

    List<String> later = Stream.of(2, 3, 4).map(n -> engine.compile(adding(n)).id()).toList();

    assertThat(files(entry(first).getParent()))
        .containsExactlyInAnyOrderElementsOf(later.stream().map(this::entry).toList());
  }

  @Test
  void anIdIsNeverTakenForAPath() throws IOException {
    String id = engine.compile(adding(1)).id();
    Path inner = Files.createDirectory(directory.resolve("inner"));
    restart(settings -> settings.storeDirectory(inner));

    assertRefused(() -> engine.executables().get("../" + id), Fault.NOT_FOUND, id);
    assertRefused(() -> engine.executables().delete("../" + id), Fault.NOT_FOUND, id);
    assertThat(entry(id)).exists();
  }

  private Path entry(String id) {
    // The folder of the owner whose name is empty.
    return directory.resolve("executables/e3b0c44298fc1c149afbf4c8996fb924/" + id + ".executable");
  }

  private static List<Path> files(Path folder) throws IOException {
    try (Stream<Path> files = Files.list(folder)) {
      return files.toList();
    }
  }
}
