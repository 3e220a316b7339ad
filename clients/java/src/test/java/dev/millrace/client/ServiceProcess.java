package dev.millrace.client;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;

/** The service's own jar, started once for all tests. */
final class ServiceProcess {
  static final int PORT = start();
  static final String URL = "http://127.0.0.1:" + PORT;

  private ServiceProcess() {}

  static MillraceClient clientOf(String principal) {
    return MillraceClient.builder(URL).token(principal + "-token").build();
  }

  private static int start() {
    try {
      int port;
      try (ServerSocket probe = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
        port = probe.getLocalPort();
      }
      Path folder = Files.createTempDirectory(Path.of("target"), "service");
      Process service =
          new ProcessBuilder(
                  Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                  "-XX:TieredStopAtLevel=1",
                  "-jar",
                  "../../target/millrace.jar",
                  "--server.port=" + port,
                  "--spring.grpc.server.port=0",
                  "--millrace.warm-up=false",
                  "--millrace.store-directory=" + folder.resolve("store"),
                  "--millrace.security.tokens.ann=ann-token",
                  "--millrace.security.tokens.bob=bob-token")
              .redirectErrorStream(true)
              .redirectOutput(folder.resolve("log").toFile())
              .start();
      Runtime.getRuntime().addShutdownHook(new Thread(service::destroyForcibly));
      while (!Files.readString(folder.resolve("log")).contains("Started ")) {
        if (!service.isAlive()) {
          throw new AssertionError(Files.readString(folder.resolve("log")));
        }
        LockSupport.parkNanos(100_000_000);
      }
      return port;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
