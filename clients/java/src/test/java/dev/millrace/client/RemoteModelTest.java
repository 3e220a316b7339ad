package dev.millrace.client;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class RemoteModelTest {
  private static final Tensor X = Tensor.of(new float[] {10, 100}, 2);

  private final MillraceClient ann = ServiceProcess.clientOf("ann");

  @Test
  void publishesRollsBackPromotesAndDeletes(@TempDir Path folder) throws IOException {
    RemoteExecutable scale =
        ann.compile(Files.writeString(folder.resolve("scale.hlo"), Programs.SCALE));
    Path weights = Files.write(folder.resolve("w.safetensors"), safetensors(2, 3));
    assertThat(scale.publishAs("canary").weights(weights).publish()).isEqualTo(1);
    assertThat(scale.publishAs("canary").weight("w", X).withoutBatching().publish()).isEqualTo(2);

    RemoteModel canary = ann.model("canary");
    assertThat(canary.run(X).get(0).toFloats()).containsExactly(100, 10_000);
    assertThat(canary.call(X).option("version", 1).run().get(0).toFloats())
        .containsExactly(20, 300);
    assertThat(canary.serve(1).serving()).isEqualTo(1);
    canary.deleteVersion(2);
    assertThat(canary.info().versions())
        .containsExactly(new ModelInfo.VersionInfo(1, scale.description().id(), 8));

    canary.publishAs("prod").publish();
    canary.delete();
    assertThat(ann.model("prod").run(X).get(0).toFloats()).containsExactly(20, 300);
    assertThat(ann.models()).extracting(ModelInfo::name).contains("prod").doesNotContain("canary");
  }

  @Test
  void othersCallOnlyWhatTheyAreAllowedTo() {
    ann.compile(Programs.SCALE)
        .publishAs("shared")
        .weight("w", X)
        .callers(List.of("bob"))
        .publish();
    RemoteModel bobs = ServiceProcess.clientOf("bob").model("shared");
    assertThat(bobs.run(X).get(0).toFloats()).containsExactly(100, 10_000);
    assertThatThrownBy(bobs::delete).hasMessageContaining("forbidden");
    assertThat(ann.model("shared").allow(List.of()).callers()).isEmpty();
    assertThatThrownBy(() -> bobs.run(X)).hasMessageContaining("not-found");
  }

  private static byte[] safetensors(float first, float second) {
    byte[] header =
        "{\"w\":{\"dtype\":\"F32\",\"shape\":[2],\"data_offsets\":[0,8]}}".getBytes(UTF_8);
    return ByteBuffer.allocate(16 + header.length)
        .order(ByteOrder.LITTLE_ENDIAN)
        .putLong(header.length)
        .put(header)
        .putFloat(first)
        .putFloat(second)
        .array();
  }
}
