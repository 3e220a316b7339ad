package dev.millrace.server.cluster;

import dev.millrace.Millrace;
import dev.millrace.server.TestService;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** The service in a small JVM of its own, as one member of a cluster on loopback. */
record PodProcess(Process process, TestService client, Path log) implements AutoCloseable {
  static PodProcess start(int httpPort, int clusterPort, Path folder, String... settings)
      throws IOException {
    Path log = Files.createDirectories(folder).resolve("log");
    List<String> command =
        new ArrayList<>(
            List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Xmx256m",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                System.getProperty("java.class.path"),
                Millrace.class.getName(),
                "--server.port=" + httpPort,
                "--spring.grpc.server.port=0",
                "--millrace.store-directory=" + folder.resolve("store"),
                "--millrace.default-platform=cpu",
                "--millrace.warm-up=false",
                "--millrace.cluster.enabled=true",
                "--millrace.cluster.port=" + clusterPort));
    command.addAll(List.of(settings));
    Process process =
        new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile()).start();
    return new PodProcess(process, TestService.at(httpPort), log);
  }

  /** Different ports that were free a moment ago. */
  static List<Integer> freePorts(int count) throws IOException {
    List<ServerSocket> sockets = new ArrayList<>();
    while (sockets.size() < count) {
      sockets.add(new ServerSocket(0, 1, InetAddress.getLoopbackAddress()));
    }
    for (ServerSocket socket : sockets) {
      socket.close();
    }
    return sockets.stream().map(ServerSocket::getLocalPort).toList();
  }

  /** How many pods it sees, which is none while it starts. */
  int clusterSize() throws IOException {
    if (!process.isAlive()) {
      throw new AssertionError("the pod has ended:\n" + Files.readString(log));
    }
    try {
      return client.get("/actuator/health").json().at("/components/pods/details/count").asInt(0);
    } catch (UncheckedIOException _) {
      return 0;
    }
  }

  boolean isReady() throws IOException {
    return clusterSize() > 0 && client.get("/actuator/health/readiness").status() == 200;
  }

  /** With SIGKILL: it says no goodbye. */
  void kill() {
    process.destroyForcibly().onExit().join();
  }

  @Override
  public void close() {
    kill();
    client.close();
  }
}
