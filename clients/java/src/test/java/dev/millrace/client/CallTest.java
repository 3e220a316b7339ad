package dev.millrace.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class CallTest {
  private static final Tensor W = Tensor.of(new float[] {2, 3}, 2);
  private static final Tensor X = Tensor.of(new float[] {10, 100}, 2);

  private final MillraceClient client = ServiceProcess.clientOf("ann");

  @Test
  void argumentsGoByPositionOrByName() {
    RemoteExecutable scale = client.compile(Programs.SCALE);
    assertThat(scale.description().parameterNames()).containsExactly("w", "x");
    assertThat(scale.run(W, X).get(0).toFloats()).containsExactly(20, 300);
    assertThat(scale.call(X).argument("w", W).option("replicas", 2).run())
        .containsExactly(scale.run(W, X).get(0), scale.run(W, X).get(0));
  }

  @Test
  void aParameterMayHaveTheNameOfAnOption() {
    RemoteExecutable same = client.compile("ENTRY main { ROOT seed = f32[2] parameter(0) }");
    assertThat(same.call().argument("seed", X).run()).containsExactly(X);
  }

  @Test
  void everyTypeComesBackAsItWent() {
    List<HostValue> values =
        Arrays.stream(TensorType.values())
            .<HostValue>map(type -> Tensor.of(type, ByteBuffer.allocate(2 * type.bytes()), 1, 2))
            .toList();
    TensorTuple nested =
        TensorTuple.of(
            new TensorTuple(values),
            Tensor.of(new long[] {Long.MIN_VALUE}),
            Tensor.of(new double[] {-0.0, Double.NaN}, 2),
            Tensor.of(new boolean[] {true, false}, 2),
            Tensor.of(new int[0], 3, 0));
    assertThat(client.compile(Programs.identity(nested.shape())).run(nested))
        .isEqualTo(nested.tensors());
  }

  @Test
  void aResultWhoseShapeFitsNoHeaderIsRead() {
    TensorTuple many =
        new TensorTuple(
            IntStream.range(0, 500).<HostValue>mapToObj(n -> Tensor.of(new int[] {n})).toList());
    assertThat(client.compile(Programs.identity(many.shape())).run(many)).isEqualTo(many.tensors());
  }

  @Test
  void aDynamicResultHasItsActualSize() {
    assertThat(client.compile(Programs.identity("f32[<=8]")).run(X)).containsExactly(X);
  }

  @Test
  void buffersStandForArgumentsAndResults() {
    byte[] noise = new byte[3 << 20];
    new Random(1).nextBytes(noise);
    Tensor large = Tensor.of(TensorType.U8, ByteBuffer.wrap(noise), noise.length);
    RemoteBuffer result;
    try (RemoteBuffer given = client.upload(large)) {
      result = client.compile(Programs.identity(large.shape())).call(given).runToBuffers().get(0);
    }
    assertThat(result.download()).containsExactly(large);
    result.close();
    result.close();
    assertThatThrownBy(result::download).hasMessageContaining("not-found");
    try (RemoteBuffer w = client.upload(W)) {
      assertThat(client.compile(Programs.SCALE).run(w, X).get(0).toFloats())
          .containsExactly(20, 300);
    }
  }

  @Test
  void aProgramThatWasDroppedIsCompiledAgain() throws Exception {
    RemoteExecutable same = client.compile(Programs.identity("f32[2]"));
    HttpRequest delete =
        HttpRequest.newBuilder(
                URI.create(ServiceProcess.URL + "/executables/" + same.description().id()))
            .header("Authorization", "Bearer ann-token")
            .DELETE()
            .build();
    assertThat(HttpClient.newHttpClient().send(delete, BodyHandlers.discarding()).statusCode())
        .isEqualTo(204);
    assertThat(same.run(X)).containsExactly(X);
  }

  @Test
  void aRunIsNotSentTwice() throws IOException {
    try (LossyProxy proxy = new LossyProxy()) {
      RemoteExecutable scale = proxy.client().build().compile(Programs.SCALE);
      proxy.losesNext = () -> true;
      assertThatThrownBy(() -> scale.run(W, X)).isInstanceOf(UncheckedIOException.class);
      assertThat(proxy.losses).hasValue(1);
    }
  }

  @Test
  void mistakesAreNamed() {
    assertThatThrownBy(() -> client.compile(Programs.SCALE).run(W, Tensor.of(new int[2], 2)))
        .isInstanceOfSatisfying(
            ServiceException.class, e -> assertThat(e.code()).isEqualTo("invalid-argument"))
        .hasMessageContaining("s32[2]");
    assertThatThrownBy(() -> client.compile("ENTRY main {\n nonsense }"))
        .hasMessageContaining("line 2");
    assertThatThrownBy(() -> ServiceProcess.clientOf("eve").compile(Programs.SCALE))
        .hasMessageContaining("unauthorized");
    assertThatThrownBy(() -> Programs.runningSum(client, 1, 1).run(Tensor.of(new int[1], 1)))
        .hasMessageContaining("submit()");
    assertThatThrownBy(() -> Tensor.of(new float[3], 2, 2)).hasMessageContaining("f32[2,2]");
    assertThatThrownBy(X::toInts).hasMessageContaining("holds no s32");
    assertThatThrownBy(() -> MillraceClient.builder("localhost:8080")).hasMessageContaining("http");
  }
}
