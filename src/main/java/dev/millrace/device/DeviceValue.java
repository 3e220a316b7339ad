package dev.millrace.device;

import dev.millrace.tensor.Shape;
import java.util.List;

/** A value on a device: one reference to an array for each of its shape's leaves. */
public record DeviceValue(Shape shape, List<DeviceArray> leaves) implements AutoCloseable {
  public DeviceValue {
    leaves = List.copyOf(leaves);
  }

  /** The same value, with references of its own. */
  public DeviceValue retain() {
    return Holdings.allOrNone(
        held -> new DeviceValue(shape, leaves.stream().map(it -> held.add(it.retain())).toList()));
  }

  /** Takes one more reference for whoever holds one, who then closes it twice. */
  public DeviceValue share() {
    leaves.forEach(DeviceArray::retain);
    return this;
  }

  public long paddedBytes() {
    long bytes = 0;
    for (DeviceArray leaf : leaves) {
      bytes += leaf.buffer().paddedBytes();
    }
    return bytes;
  }

  @Override
  public void close() {
    leaves.forEach(DeviceArray::close);
  }
}
