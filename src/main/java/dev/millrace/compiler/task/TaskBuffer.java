package dev.millrace.compiler.task;

import dev.millrace.tensor.ArrayShape;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** An array that one task writes, on the device or on the host. Equality is identity. */
public final class TaskBuffer {
  /** From so many bytes, a copy takes longer than one more small kernel. */
  public static final long COSTLY_TO_COPY = 4096;

  private static final AtomicInteger created = new AtomicInteger();

  private final int serial = created.getAndIncrement();
  private final ArrayShape shape;
  private final boolean onHost;

  private TaskBuffer(ArrayShape shape, boolean onHost) {
    this.shape = shape.withoutLayout();
    this.onHost = onHost;
  }

  public static TaskBuffer onDevice(ArrayShape shape) {
    return new TaskBuffer(shape, false);
  }

  public static TaskBuffer onHost(ArrayShape shape) {
    return new TaskBuffer(shape, true);
  }

  /** Another buffer of the same shape, on the same side. */
  public TaskBuffer twin() {
    return new TaskBuffer(shape, onHost);
  }

  /** The shape that it is written with. On the device, a reshape reads it under another. */
  public ArrayShape shape() {
    return shape;
  }

  public long bytes() {
    return shape.byteSize();
  }

  public boolean isOnHost() {
    return onHost;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return this == other;
  }

  /** In the order of creation, as for an instruction and for the same reason. */
  @Override
  public int hashCode() {
    return serial;
  }
}
