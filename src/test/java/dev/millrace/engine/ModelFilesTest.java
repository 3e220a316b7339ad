package dev.millrace.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.engine.model.Caller;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.engine.model.ModelStatus;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.Checkpoint;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.util.FileSystemUtils;

/** Models that come from a user's own files. */
class ModelFilesTest extends ModelFixture {
  private static final byte[] WHOLE = Affine.weights(2, 5, "w", "b");

  @TempDir Path root;

  @Test
  void loadsShardsByTheirFilesTheirIndexOrTheirFolder() throws IOException {
    Path program = program("m/1", 0);
    Path first = write("m/1/w-00001-of-00002.safetensors", Affine.weights(2, 1, "w", "step"));
    Path second = write("m/1/w-00002-of-00002.safetensors", Affine.weights(2, 10, "b"));
    Path index =
        Files.writeString(
            root.resolve("m/1/w.safetensors.index.json"),
            "{\"weight_map\":{\"w\":\"%s\",\"b\":\"%s\"}}"
                .formatted(first.getFileName(), second.getFileName()));

    for (Path[] weights : new Path[][] {{second, first}, {index}, {root.resolve("m/1")}}) {
      try (ModelLease model = engine.load(program, weights)) {
        assertThat(call(model)).isEqualTo(12);
      }
    }
    assertRefused(() -> engine.load(program, first), Fault.INVALID_ARGUMENT, "w-00002-of-00002");
    assertThat(usedBytes()).isZero();
  }

  @Test
  void loadsWhatNumPyWrote() throws IOException {
    Path program =
        Files.writeString(
            root.resolve("m.hlo"),
            "ENTRY e { p = pred[1,2] parameter(0)\n ROOT y = f64[2] parameter(1) }");
    try (ModelLease model =
        engine.load(program, Path.of("src/test/resources/formats/deflated.npz"))) {
      assertThat(model.run(new float[0][])).containsExactly(1.5f, -2f);
    }
  }

  @Test
  void anArrayOutlivesItsFileButIsNeverMixedWithAnother() throws IOException {
    Shape shape = ArrayShape.of(ElementType.F32, 2);
    Path deleted = write("w.safetensors", Affine.weights(2, 1, "w"));
    Path rewritten = write("b.safetensors", Affine.weights(2, 2, "b"));
    try (Checkpoint checkpoint = Checkpoint.open(List.of(deleted, rewritten))) {
      assertThat(checkpoint.read("b", shape)).isEqualTo(Programs.f32s(2, 2));
      Files.delete(deleted);
      Files.write(rewritten, Affine.weights(2, 3, "b"));

      assertThat(checkpoint.read("w", shape)).isEqualTo(Programs.f32s(1, 1));
      assertRefused(() -> checkpoint.read("b", shape), Fault.UNREADABLE, "written over");
    }
  }

  @Test
  void namesWhatIsWrongWithAFile() throws IOException {
    Path program = program("m/1", 0);
    Path whole = write("whole.safetensors", WHOLE);
    Map.of(
            write("short.safetensors", Arrays.copyOf(WHOLE, WHOLE.length - 1)),
            "but its header says",
            write("wide.safetensors", Affine.weights(3, 1, "w")),
            "the weight \"w\" is f32[3]",
            write("other.safetensors", Affine.weights(2, 1, "kernel")),
            "none of the weights",
            write("weights.ckpt", new byte[99]),
            "a safetensors or an npz file",
            root.resolve("absent.npz"),
            "no such file")
        .forEach(
            (file, why) ->
                assertThatThrownBy(() -> engine.load(program, file)).hasMessageContaining(why));
    Path again = write("again.safetensors", WHOLE);
    assertRefused(() -> engine.load(program, whole, again), Fault.INVALID_ARGUMENT, "is also in");
  }

  @Test
  void theHighestGoodVersionServesFromTheStart() throws IOException {
    version("m/1", 1);
    version("m/2", 2);
    program("m/3", 0);
    version("m/10", 4);
    Files.writeString(root.resolve("m/10/model.hlo"), "ENTRY e { x = f32[ }");
    write("m/config.pbtxt", new byte[1]);
    write("m/2/.DS_Store", new byte[1]);
    write("m/2/config.json", new byte[1]);
    write("broken/1/weights.safetensors", WHOLE);

    watch();

    assertThat(call("m")).isEqualTo(6);
    assertThat(call("m", 1)).isEqualTo(3);
    assertThat(status("m").rejected().get(3)).contains("lacks the weight");
    assertThat(status("m").rejected().get(10)).contains("model.hlo:1:");
    assertThat(status("broken").isReady()).isFalse();
    assertThat(engine.models().list(new Caller("token:anyone"))).hasSize(2);
    assertRefused(affine("m", 9)::publish, Fault.FORBIDDEN, "served from files");
  }

  @Test
  void followsTheFolderAndNeverServesHalfAVersion() throws IOException {
    affine("hidden", 7).publish();
    version("hidden/1", 1);
    version("grows/1", 1);
    version("shrinks/1", 1);
    version("shrinks/2", 2);
    version("replaced/1", 1);
    watch();
    assertThat(call("hidden")).isEqualTo(3);

    program("grows/2", 100);
    write("grows/2/weights.safetensors", Arrays.copyOf(WHOLE, WHOLE.length - 4));
    write("replaced/1/weights.safetensors", new byte[3]);
    FileSystemUtils.deleteRecursively(root.resolve("shrinks/2"));
    FileSystemUtils.deleteRecursively(root.resolve("hidden"));
    eventually(() -> status("grows").rejected().containsKey(2));
    eventually(() -> status("replaced").rejected().containsKey(1));
    eventually(() -> call("shrinks") == 3 && call("hidden") == 21);
    assertThat(List.of(call("grows"), call("replaced"))).containsOnly(3f);

    write("grows/2/weights.safetensors", WHOLE);
    write("replaced/1/weights.safetensors", WHOLE);
    FileSystemUtils.deleteRecursively(root.resolve("shrinks"));
    eventually(() -> call("grows") == 115 && call("replaced") == 15);
    eventually(() -> engine.models().listAll().size() == 3);
    assertThat(engine.models().listAll()).extracting(ModelStatus::rejected).allMatch(Map::isEmpty);
  }

  private void watch() {
    engine.models().serveDirectory(root);
    eventually(engine.models()::isReady);
  }

  private void version(String folder, float weight) throws IOException {
    program(folder, 0);
    write(folder + "/weights.safetensors", Affine.weights(2, weight, "w", "b"));
  }

  private Path program(String folder, int offset) throws IOException {
    Path file = Files.createDirectories(root.resolve(folder)).resolve("model.hlo");
    return Files.writeString(file, Affine.program(2, offset));
  }

  private Path write(String name, byte[] bytes) throws IOException {
    Path file = root.resolve(name);
    Files.createDirectories(file.getParent());
    return Files.write(file, bytes);
  }
}
