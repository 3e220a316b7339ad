package dev.millrace.engine;

import static dev.millrace.engine.Programs.f32s;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.engine.model.Caller;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.engine.model.ModelStatus;
import dev.millrace.tensor.Fault;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.OptionalInt;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ModelStoreTest extends ModelFixture {
  private static final Caller BOB = new Caller("token:bob");

  @TempDir Path directory;

  @Test
  void versionsCallersAndARollbackSurviveARestart() {
    reopen();
    affine("m", 1).callers(List.of("bob")).batching(false).publish();
    affine("m", 2).publish();
    serve("m", 1);
    affine("gone", 3).publish();
    engine.models().delete("gone", Caller.DEFAULT);

    reopen();

    assertThat(engine.models().list(BOB)).extracting(ModelStatus::name).containsExactly("m");
    assertThat(status("m").versions().getFirst().batching()).isFalse();
    assertThat(call("m")).isEqualTo(3);
    assertThat(call("m", 2)).isEqualTo(6);
  }

  @Test
  void contentsAreStoredOnceAndGoWithTheirLastUser() throws IOException {
    reopen();
    affine("mine", 1).publish();
    affine("bobs", 1).by(BOB).publish();
    assertThat(contents()).as("one program and one array").hasSize(2);

    engine.models().delete("bobs", BOB);
    reopen();
    assertThat(call("mine")).isEqualTo(3);

    engine.models().delete("mine", Caller.DEFAULT);
    assertThat(contents()).isEmpty();
  }

  @Test
  void aSecondEngineIsRefusedByName() {
    reopen();
    assertRefused(
        Engine.builder().storeDirectory(directory)::build,
        Fault.UNAVAILABLE,
        directory + " is in use");
  }

  @ParameterizedTest
  @ValueSource(strings = {"contents", "models"})
  void aWriteThatFailsChangesNothing(String folder) throws IOException {
    reopen();
    affine("m", 1).publish();
    Path blocked = directory.resolve(folder);
    Path aside = Files.move(blocked, directory.resolve("aside"));
    Files.createFile(blocked);

    assertRefused(affine("m", 2)::publish, Fault.UNAVAILABLE, "cannot write to the store");

    assertThat(call("m")).isEqualTo(3);
    Files.delete(blocked);
    Files.move(aside, blocked);
    reopen();
    assertThat(versions("m")).containsExactly(1);
    assertThat(contents()).hasSize(2);
  }

  @Test
  void aStoreThatCannotBeWrittenStillServes() throws IOException {
    reopen();
    affine("m", 1).publish();
    restart(it -> it);
    // Permissions do not stop root, but this does.
    Files.delete(directory.resolve("lock"));
    Files.createDirectory(directory.resolve("lock"));
    reopen();

    assertRefused(affine("m", 2)::publish, Fault.UNAVAILABLE, "read-only");
    assertRefused(
        () -> engine.models().delete("m", Caller.DEFAULT), Fault.UNAVAILABLE, "read-only");
    assertThat(call("m")).isEqualTo(3);
  }

  @Test
  void damagedWeightsAreNeverServedAndPublishingMendsThem() throws IOException {
    reopen();
    affine("m", 1).publish();
    for (Path file : contents()) {
      if (Files.size(file) == 2 * Float.BYTES) {
        Files.write(file, new byte[2 * Float.BYTES]);
      }
    }
    reopen();

    assertRefused(() -> call("m"), Fault.UNAVAILABLE, "damaged");
    assertThat(status("m").isReady()).isFalse();
    affine("m", 1).publish();
    assertThat(call("m")).isEqualTo(3);
  }

  @Test
  void anUnreadableModelCostsNoWeights() throws IOException {
    reopen();
    affine("m", 1).publish();
    Path record = files(directory.resolve("models")).getFirst();
    String whole = Files.readString(record);
    Files.writeString(record, whole.substring(0, 20));
    reopen();
    assertThat(engine.models().listAll()).isEmpty();

    Files.writeString(record, whole);
    reopen();
    assertThat(call("m")).isEqualTo(3);
  }

  @Test
  void aLaterFormatIsLeftAlone() throws IOException {
    Files.writeString(directory.resolve("format"), "millrace-store 3\n");
    assertRefused(
        Engine.builder().storeDirectory(directory)::build, Fault.UNAVAILABLE, "a later release");
    assertThat(files(directory)).hasSize(1);
  }

  /** The stores of format 1 were written by the first release, and are never regenerated. */
  @Test
  void format1KeepsItsOptions() throws IOException {
    copy("store-v1");
    reopen();

    try (ModelLease model = engine.models().lease("double")) {
      assertThat(model.run(f32s(1, 2))).isEqualTo(f32s(2, 4));
    }
    assertThat(engine.executables().list())
        .extracting(Executable::options)
        .containsExactlyInAnyOrder(
            CompileOptions.on("cpu"),
            CompileOptions.on("reference").withHloPasses(false).withRandomElidedConstants(7));
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void format1OpensWholeForEveryone(boolean writable) throws IOException {
    copy("store-v1-service");
    if (!writable) {
      Files.createDirectory(directory.resolve("lock"));
    }
    reopen();
    reopen();

    assertThat(engine.models().list(BOB))
        .extracting(ModelStatus::name)
        .containsExactly("Canary-1.0", "count", "prod");
    try (ModelLease prod = engine.models().lease("prod", OptionalInt.empty(), BOB);
        ModelLease count = engine.models().lease("count", OptionalInt.empty(), BOB)) {
      assertThat(prod.run(f32s(2, 3), f32s(4, 5))).isEqualTo(f32s(8, 15));
      assertThat(prod.executable().id()).isEqualTo("e4c78a378ce460171d6b4b1b86278dc0");
      assertThat(count.run(scalar(1)).leaves()).containsExactly(scalar(4));
    }
    Executable unnamed = engine.executables().get("be0f52f2e4bfc36c85d41ce4a1042217", BOB.id());
    assertThat(engine.run(unnamed, f32s(1, 2))).isEqualTo(f32s(-1, -2));
  }

  @Test
  void aNameOfFormat1BelongsToTheFirstWhoChangesIt() throws IOException {
    copy("store-v1-service");
    reopen();
    assertThat(affine("prod", 1).by(BOB).publish()).isEqualTo(2);
    engine.models().delete("count", BOB);
    reopen();

    assertThat(call("prod")).isEqualTo(3);
    assertRefused(affine("prod", 2)::publish, Fault.FORBIDDEN, "only the owner");
    assertRefused(() -> call("count"), Fault.NOT_FOUND, "no model");
  }

  private void reopen() {
    restart(settings -> settings.storeDirectory(directory));
  }

  private void copy(String store) throws IOException {
    for (Path file : files(Path.of("src/test/resources", store))) {
      Files.copy(file, directory.resolve(file.getFileName()));
    }
  }

  private List<Path> contents() throws IOException {
    return files(directory.resolve("contents"));
  }

  private static List<Path> files(Path folder) throws IOException {
    try (Stream<Path> files = Files.list(folder)) {
      return files.toList();
    }
  }
}
