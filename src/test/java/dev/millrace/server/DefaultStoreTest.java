package dev.millrace.server;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.engine.Engine;
import dev.millrace.engine.model.ModelStatus;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.mock.env.MockEnvironment;

class DefaultStoreTest {
  @TempDir Path home;

  @Test
  void twoServicesFindTheirOwnModelsInWhateverOrderTheyStart() {
    try (Engine first = start(8080);
        Engine second = start(8081)) {
      first.models().publication("a", first.compile(Modules.AFFINE)).publish();
      second.models().publication("b", second.compile(Modules.AFFINE)).publish();
    }
    try (Engine second = start(8081);
        Engine first = start(8080)) {
      assertThat(first.models().listAll()).extracting(ModelStatus::name).containsExactly("a");
      assertThat(second.models().listAll()).extracting(ModelStatus::name).containsExactly("b");
    }
    assertThat(home.resolve(".local/share/millrace/store-1/models")).isNotEmptyDirectory();
    assertThat(home.resolve(".local/share/millrace/store-1/executables")).doesNotExist();
  }

  private Engine start(int port) {
    DefaultStore store =
        new DefaultStore(
            new MockEnvironment()
                .withProperty("HOME", home.toString())
                .withProperty("server.port", String.valueOf(port)));
    Engine engine = store.open(Engine.builder());
    store.notePort();
    return engine;
  }
}
