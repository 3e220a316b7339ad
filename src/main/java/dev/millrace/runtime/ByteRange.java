package dev.millrace.runtime;

import dev.millrace.device.DeviceBuffer;
import dev.millrace.device.Stream;

/** Some bytes of a buffer. */
record ByteRange(DeviceBuffer buffer, long offset, long bytes) {
  static ByteRange of(DeviceBuffer buffer) {
    return new ByteRange(buffer, 0, buffer.bytes());
  }

  /** One of {@code count} equal pieces. */
  ByteRange piece(int index, int count) {
    return new ByteRange(buffer, offset + index * (bytes / count), bytes / count);
  }

  /** Queues a copy into this range, on a stream of its device. */
  void copyFrom(ByteRange source, Stream stream) {
    if (source.bytes != bytes) {
      throw new IllegalStateException("cannot copy " + source.bytes + " bytes into " + bytes);
    }
    stream.copy(source.buffer, source.offset, buffer, offset, bytes);
  }
}
