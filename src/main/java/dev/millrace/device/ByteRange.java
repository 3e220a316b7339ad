package dev.millrace.device;

/** Some bytes of a buffer. */
public record ByteRange(DeviceBuffer buffer, long offset, long bytes) {
  public static ByteRange of(DeviceBuffer buffer) {
    return new ByteRange(buffer, 0, buffer.bytes());
  }

  /** One of {@code count} equal pieces. */
  public ByteRange piece(int index, int count) {
    return new ByteRange(buffer, offset + index * (bytes / count), bytes / count);
  }

  /** Queues a copy into this range, on a stream of its device. */
  public void copyFrom(ByteRange source, Stream stream) {
    if (source.bytes != bytes) {
      throw new IllegalStateException("cannot copy " + source.bytes + " bytes into " + bytes);
    }
    stream.copy(source.buffer, source.offset, buffer, offset, bytes);
  }
}
