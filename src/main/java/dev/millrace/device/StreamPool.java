package dev.millrace.device;

import dev.millrace.status.DeviceStatus.Streams;
import java.util.ArrayDeque;
import java.util.Deque;

/**
 * The idle streams of one device, last in, first out. A broken stream is dropped when it comes
 * back, and again if it broke while idle, so one failure never reaches the next borrower.
 */
public final class StreamPool implements AutoCloseable {
  private static final int MAX_IDLE = 64;

  private final Device device;
  private final Deque<Stream> idle = new ArrayDeque<>();
  private long created;
  private long reused;
  private long dropped;
  private int borrowed;
  private boolean closed;

  /** A borrowed stream. Closing returns it, which the borrower does when the stream is idle. */
  public final class Lease implements AutoCloseable {
    private final Stream stream;
    private boolean returned;

    private Lease(Stream stream) {
      this.stream = stream;
    }

    public Stream stream() {
      return stream;
    }

    @Override
    public void close() {
      if (!returned) {
        returned = true;
        giveBack(stream);
      }
    }
  }

  public StreamPool(Device device) {
    this.device = device;
  }

  public synchronized Lease borrow() {
    Stream stream = idle.poll();
    while (stream != null && !stream.ok()) {
      drop(stream);
      stream = idle.poll();
    }
    if (stream == null) {
      stream = device.newStream();
      created++;
    } else {
      reused++;
    }
    borrowed++;
    return new Lease(stream);
  }

  public synchronized Streams counts() {
    return new Streams(created, reused, dropped, borrowed, idle.size());
  }

  @Override
  public synchronized void close() {
    closed = true;
    idle.forEach(Stream::close);
    idle.clear();
  }

  private synchronized void giveBack(Stream stream) {
    borrowed--;
    if (stream.ok() && !closed && idle.size() < MAX_IDLE) {
      idle.push(stream);
    } else {
      drop(stream);
    }
  }

  private void drop(Stream stream) {
    dropped++;
    stream.close();
  }
}
