package dev.millrace.client;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;

/** Passes requests to the service, and breaks the connection in the middle of chosen replies. */
final class LossyProxy implements AutoCloseable {
  final AtomicInteger losses = new AtomicInteger();
  volatile BooleanSupplier losesNext = () -> false;

  private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());

  private interface Work {
    void run() throws IOException;
  }

  LossyProxy() throws IOException {
    inBackground(
        () -> {
          while (!listener.isClosed()) {
            Socket client = listener.accept();
            Socket service = new Socket(InetAddress.getLoopbackAddress(), ServiceProcess.PORT);
            inBackground(() -> client.getInputStream().transferTo(service.getOutputStream()));
            inBackground(() -> passReplies(service, client));
          }
        });
  }

  MillraceClient.Builder client() {
    return MillraceClient.builder("http://127.0.0.1:" + listener.getLocalPort()).token("ann-token");
  }

  @Override
  public void close() throws IOException {
    listener.close();
  }

  private void passReplies(Socket service, Socket client) throws IOException {
    try (service;
        client) {
      byte[] block = new byte[1 << 16];
      for (int count; (count = service.getInputStream().read(block)) >= 0; ) {
        boolean beginsReply = count > 4 && block[0] == 'H' && block[4] == '/';
        if (beginsReply && losesNext.getAsBoolean()) {
          losses.incrementAndGet();
          client.getOutputStream().write(block, 0, count - 8);
          return;
        }
        client.getOutputStream().write(block, 0, count);
      }
    }
  }

  private static void inBackground(Work work) {
    Thread thread =
        new Thread(
            () -> {
              try {
                work.run();
              } catch (IOException e) {
                // One end has closed, which ends this thread's part.
              }
            });
    thread.setDaemon(true);
    thread.start();
  }
}
