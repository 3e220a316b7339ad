package dev.millrace.server.grpc;

import static dev.millrace.server.grpc.GrpcClient.assertRefused;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.server.TestService;
import dev.millrace.server.grpc.InferenceMessages.ServerLiveRequest;
import io.grpc.Status;
import io.grpc.TlsChannelCredentials;
import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Path;
import java.security.KeyStore;
import javax.net.ssl.TrustManagerFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.support.DefaultListableBeanFactory;
import org.springframework.boot.grpc.server.autoconfigure.GrpcServerProperties;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.boot.web.server.autoconfigure.ServerProperties;

/** Where and how gRPC listens, which follows from HTTP's settings. */
class GrpcPortTest {
  private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

  @Test
  @ExtendWith(OutputCaptureExtension.class)
  void httpStartsThoughTheDefaultPortIsTaken(CapturedOutput log) throws IOException {
    try (ServerSocket taken = takeAPortAboveAFreeOne();
        TestService service = new TestService("--server.port=" + (taken.getLocalPort() - 1000))) {
      service.get("/v2/health/ready").expect(200);
      assertThat(log.getOut()).contains("gRPC is not served", ":" + taken.getLocalPort());
    }
  }

  @Test
  void anAddressOfItsOwnNeedsATokenToo() {
    assertThatThrownBy(
            () ->
                new TestService(
                    "--spring.grpc.server.address=0.0.0.0",
                    "--logging.level.org.springframework.boot=off"))
        .hasStackTraceContaining("Beyond loopback the service needs a bearer token");
  }

  @ParameterizedTest
  @ValueSource(strings = {"127.0.0.1", "0.0.0.0", "::1", "::"})
  void theAddressSurvivesBeingParsedAsAUri(String text) throws IOException {
    ServerProperties http = new ServerProperties();
    http.setAddress(InetAddress.ofLiteral(text));
    DefaultListableBeanFactory beans = new DefaultListableBeanFactory();
    beans.registerSingleton("http", http);
    GrpcServerProperties grpc = new GrpcServerProperties();
    new GrpcDefaults(beans).postProcessAfterInitialization(grpc, "grpc");

    URI uri = URI.create("grpc://" + grpc.getAddress().getHostName() + ":" + grpc.getPort());
    assertThat(InetAddress.ofLiteral(uri.getHost())).isEqualTo(http.getAddress());
    assertThat(uri.getPort()).isEqualTo(9080);
  }

  @Test
  void takesTheTlsOfHttp(@TempDir Path folder) throws Exception {
    Path keys = folder.resolve("keys.p12");
    String keytool = Path.of(System.getProperty("java.home"), "bin", "keytool").toString();
    Process making =
        new ProcessBuilder(
                keytool,
                "-genkeypair",
                "-keyalg",
                "EC",
                "-dname",
                "CN=test",
                "-ext",
                "san=ip:127.0.0.1",
                "-storepass",
                "secret",
                "-keystore",
                keys.toString())
            .start();
    assertThat(making.waitFor()).isZero();
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(KeyStore.getInstance(keys.toFile(), "secret".toCharArray()));

    ServerLiveRequest live = ServerLiveRequest.getDefaultInstance();
    try (TestService service =
            new TestService(
                "--server.ssl.key-store=" + keys.toUri(),
                "--server.ssl.key-store-password=secret");
        GrpcClient plain = new GrpcClient(service);
        GrpcClient secure =
            new GrpcClient(
                service,
                TlsChannelCredentials.newBuilder()
                    .trustManager(trust.getTrustManagers())
                    .build())) {
      assertThat(secure.stub().serverLive(live).getLive()).isTrue();
      assertRefused(() -> plain.stub().serverLive(live), Status.Code.UNAVAILABLE, "");
    }
  }

  private static ServerSocket takeAPortAboveAFreeOne() throws IOException {
    while (true) {
      ServerSocket taken = new ServerSocket(0, 1, LOOPBACK);
      try (ServerSocket _ = new ServerSocket(taken.getLocalPort() - 1000, 1, LOOPBACK)) {
        return taken;
      } catch (BindException _) {
        taken.close();
      }
    }
  }
}
