package dev.millrace.engine;

import dev.millrace.device.DeviceContext;
import dev.millrace.device.DeviceValue;
import dev.millrace.device.Holdings;
import dev.millrace.device.SharedDevice;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import java.io.FilterInputStream;
import java.io.InputStream;
import java.util.function.Consumer;

/** A value that lives on a device. No execution changes it. */
public final class Buffer implements Value, AutoCloseable {
  private final String id = Ids.next();
  private final String owner;
  private final SharedDevice device;
  private final DeviceValue value;
  private final Consumer<Buffer> onDelete;
  private volatile long lastUsed = System.nanoTime();
  private volatile boolean pinned;
  private boolean deleted;

  Buffer(String owner, SharedDevice device, DeviceValue value, Consumer<Buffer> onDelete) {
    this.owner = owner;
    this.device = device;
    this.value = value;
    this.onDelete = onDelete;
  }

  /** Cannot be guessed. */
  public String id() {
    return id;
  }

  public String owner() {
    return owner;
  }

  /** The id of its device. */
  public String device() {
    return device.id();
  }

  @Override
  public Shape shape() {
    return value.shape();
  }

  /** Its size on the host. */
  public long bytes() {
    return value.leaves().stream().mapToLong(leaf -> leaf.buffer().bytes()).sum();
  }

  /** Its size on the device, where each array is aligned and has slack around it. */
  public long paddedBytes() {
    return value.paddedBytes();
  }

  @Override
  public Literal literal() {
    try (DeviceValue held = use().retain();
        var _ = device.admitTransfer();
        DeviceContext context = device.newContext()) {
      return context.download(held);
    }
  }

  /** Its arrays' raw bytes, copied as they are read. It keeps its memory until this is closed. */
  public InputStream open() {
    return Holdings.allOrNone(
        held -> {
          DeviceValue kept = held.add(use().retain());
          return new FilterInputStream(held.add(device.newContext()).open(kept)) {
            @Override
            public void close() {
              held.close();
            }
          };
        });
  }

  /** Keeps it until it is deleted, however long nothing uses it. */
  public void pin() {
    pinned = true;
  }

  /** Deletes it. Its memory is freed when the last execution that uses it has ended. */
  @Override
  public synchronized void close() {
    if (!deleted) {
      deleted = true;
      onDelete.accept(this);
      value.close();
    }
  }

  @Override
  public String toString() {
    return shape() + " on " + device;
  }

  /** Its arrays, for someone who is about to take a reference to them. */
  synchronized DeviceValue use() {
    if (deleted) {
      throw Buffers.notFound(id);
    }
    lastUsed = System.nanoTime();
    return value;
  }

  long idleNanos() {
    return pinned ? 0 : System.nanoTime() - lastUsed;
  }
}
