package dev.millrace.server.cluster.membership;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.sun.net.httpserver.HttpContext;
import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsParameters;
import com.sun.net.httpserver.HttpsServer;
import dev.millrace.server.TestService;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import javax.net.ssl.SSLContext;
import org.apache.hc.core5.http.HttpHost;
import org.apache.hc.core5.ssl.SSLContexts;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.mock.env.MockEnvironment;
import tools.jackson.databind.json.JsonMapper;

/** One real pod, and what this test sets up beside it. */
class MembershipTest {
  private static final String SECRET = "sixteen-characters";
  private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();
  private static final AtomicInteger strangersConnections = new AtomicInteger();
  private static final AtomicInteger strangersRequests = new AtomicInteger();

  private static HttpsServer stranger;
  private static HttpHost clusterPort;
  @AutoClose private static TestService pod;

  @BeforeAll
  static void startAPodThatIsToldOfAStranger() throws IOException {
    stranger = HttpsServer.create(new InetSocketAddress(LOOPBACK, 0), 0);
    stranger.setHttpsConfigurator(
        new HttpsConfigurator(new ClusterKey("millrace", "another-secret-altogether").context()) {
          @Override
          public void configure(HttpsParameters parameters) {
            strangersConnections.incrementAndGet();
            super.configure(parameters);
          }
        });
    stranger.createContext("/", _ -> strangersRequests.incrementAndGet());
    stranger.start();
    try (ServerSocket probe = new ServerSocket(0, 1, LOOPBACK)) {
      clusterPort = new HttpHost("https", "127.0.0.1", probe.getLocalPort());
    }
    pod =
        new TestService(
            "--millrace.cluster.enabled=true",
            "--millrace.cluster.secret=" + SECRET,
            "--millrace.cluster.failure-timeout=3s",
            "--millrace.cluster.port=" + clusterPort.getPort(),
            "--millrace.cluster.members=127.0.0.1:" + stranger.getAddress().getPort());
  }

  @AfterAll
  static void stopTheStranger() {
    stranger.stop(0);
  }

  @Test
  void isOffByDefault() {
    assertThat(TestService.shared().context().getBeanNamesForType(Pods.class)).isEmpty();
  }

  @Test
  void theClusterPortAnswersOnlyThoseWhoHaveTheSecret() throws Exception {
    ClusterKey key = new ClusterKey("millrace", SECRET);
    assertThat(identity(key.context())).contains("\"port\":" + clusterPort.getPort());

    // These trust the pod, so it is the pod that refuses.
    SSLContext anonymous = SSLContexts.custom().loadTrustMaterial(key.trusted(), null).build();
    assertThatThrownBy(() -> identity(anonymous)).isInstanceOf(IOException.class);
    SSLContext otherCluster =
        SSLContexts.custom()
            .loadTrustMaterial(key.trusted(), null)
            .loadKeyMaterial(
                new ClusterKey("other", SECRET).keys(), ClusterKey.PASSWORD.toCharArray())
            .build();
    assertThatThrownBy(() -> identity(otherCluster)).isInstanceOf(IOException.class);
    try (TestService plain = TestService.at(clusterPort.getPort())) {
      assertThat(plain.get("/cluster/identity").expect(400).text()).contains("requires TLS");
    }
  }

  @Test
  void aMemberWithoutTheSecretIsSentNothing() {
    await().atMost(Duration.ofMinutes(1)).until(() -> strangersConnections.get() > 1);
    assertThat(strangersRequests).hasValue(0);
  }

  @Test
  void aPodThatFallsSilentIsTakenForDeadAndHoldsNothingUp() throws Exception {
    ClusterKey key = new ClusterKey("millrace", SECRET);
    HttpsServer frozen = HttpsServer.create(new InetSocketAddress(LOOPBACK, 0), 0);
    PodAddress address = new PodAddress("frozen", "127.0.0.1", frozen.getAddress().getPort());
    frozen.setHttpsConfigurator(new HttpsConfigurator(key.context()));
    HttpContext identity =
        frozen.createContext(
            "/cluster/identity",
            exchange -> {
              exchange.sendResponseHeaders(200, 0);
              JsonMapper.shared().writeValue(exchange.getResponseBody(), address);
            });
    frozen.createContext("/cluster/reports", _ -> {});
    frozen.start();
    try {
      Pods pods = pod.context().getBean(Pods.class);
      await()
          .atMost(Duration.ofMinutes(1))
          .until(
              () -> {
                pods.heardFrom(address, List.of());
                return pods.isAlive("frozen");
              });
      frozen.removeContext(identity);
      pod.post("/buffers?shape=s32[]", "1").expect(201);
      assertThat(pods.isAlive("frozen")).isFalse();
    } finally {
      frozen.stop(0);
    }
  }

  @Test
  void onlyPodsOnLoopbackMayGoWithoutASecret(@TempDir Path home) throws IOException {
    MockEnvironment environment = new MockEnvironment().withProperty("HOME", home.toString());
    String generated = ClusterSecret.of(settings("", "127.0.0.1", List.of()), environment);
    assertThat(ClusterSecret.of(settings("", "127.0.0.1", List.of()), environment))
        .isEqualTo(generated)
        .hasSize(64);
    assertThat(Files.getPosixFilePermissions(home.resolve(".config/millrace/cluster-secret")))
        .isEqualTo(PosixFilePermissions.fromString("rw-------"));
    assertThat(ClusterSecret.of(settings(SECRET + "\n", "192.0.2.1", List.of()), environment))
        .isEqualTo(SECRET);
    for (String secret : List.of("", "short")) {
      assertThatThrownBy(
              () -> ClusterSecret.of(settings(secret, "192.0.2.1", List.of()), environment))
          .hasMessageContaining("millrace.cluster.secret")
          .hasMessageNotContaining("short");
    }
  }

  @Test
  void resolvesMembers() throws IOException {
    assertThat(
            new Seeds(settings("", "127.0.0.1", List.of("127.0.0.1:6001", "localhost"))).resolve())
        .extracting(HttpHost::toHostString)
        .contains("127.0.0.1:6001", "127.0.0.1:5701");
    assertThatThrownBy(() -> new Seeds(settings("", "127.0.0.1", List.of("http://pod"))))
        .hasMessageContaining("host:port");
  }

  private static String identity(SSLContext context) throws IOException {
    try (Socket socket = context.getSocketFactory().createSocket(LOOPBACK, clusterPort.getPort())) {
      socket.getOutputStream().write("GET /cluster/identity HTTP/1.0\r\n\r\n".getBytes(UTF_8));
      return new String(socket.getInputStream().readAllBytes(), UTF_8);
    }
  }

  private static ClusterSettings settings(String secret, String address, List<String> members)
      throws IOException {
    return new ClusterSettings(
        true, "test", secret, 5701, members, "", InetAddress.getByName(address), Duration.ZERO);
  }
}
