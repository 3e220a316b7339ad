package dev.millrace.device;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.HostMemory;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.SequenceInputStream;
import java.lang.foreign.MemorySegment;
import java.util.Collections;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;

/**
 * One user's streams on a device: for compute, host to device and device to host, each borrowed on
 * first use; or one for all three. Any thread may use it.
 *
 * <p>A transfer returns when its own copies have finished, by waiting for an event. It takes no
 * permit: that is for the caller, who knows whether it may be refused.
 */
public final class DeviceContext implements AutoCloseable {
  private enum Role {
    COMPUTE,
    HOST_TO_DEVICE,
    DEVICE_TO_HOST;

    final String label = name().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  private static final int PIECE_BYTES = 1 << 20;
  private static final long MOVED_BYTES = 32 << 20;

  private final SharedDevice device;
  private final StreamPool pool;
  private final Timeline timeline;
  private final Map<Role, StreamPool.Lease> leases = new EnumMap<>(Role.class);

  DeviceContext(SharedDevice device, StreamPool pool, Timeline timeline) {
    this.device = device;
    this.pool = pool;
    this.timeline = timeline;
  }

  public SharedDevice device() {
    return device;
  }

  public Stream compute() {
    return stream(Role.COMPUTE);
  }

  /** Notes on the timeline what the compute stream has done, or waited for, since {@code start}. */
  public void noteCompute(String name, long start) {
    timeline.add(device.id(), Role.COMPUTE.label, name, start);
  }

  public DeviceValue upload(Literal literal) {
    return Holdings.allOrNone(
        held -> {
          DeviceValue value = held.add(device.allocate(literal.shape()));
          List<MemorySegment> parts = literal.leaves().stream().map(ArrayLiteral::data).toList();
          if (packs(value)) {
            uploadPacked(parts, value.leaves());
          } else {
            uploadEach(parts, value.leaves());
          }
          return value;
        });
  }

  /** Uploads a large value piece by piece, and frees each on the host. Its contents are lost. */
  public DeviceValue move(Literal literal) {
    List<ArrayLiteral> leaves = literal.leaves();
    if (leaves.stream().mapToLong(leaf -> leaf.data().byteSize()).sum() <= MOVED_BYTES) {
      DeviceValue value = upload(literal);
      HostMemory.discard(literal);
      return value;
    }
    return Holdings.allOrNone(
        held -> {
          DeviceValue value = held.add(device.allocate(literal.shape()));
          for (int i = 0; i < leaves.size(); i++) {
            MemorySegment data = leaves.get(i).data();
            for (long done = 0; done < data.byteSize(); done += MOVED_BYTES) {
              MemorySegment part =
                  data.asSlice(done, Math.min(MOVED_BYTES, data.byteSize() - done));
              write(part, value.leaves().get(i), done);
              HostMemory.discard(part);
            }
          }
          return value;
        });
  }

  /** The raw bytes of a value that the caller holds meanwhile, fetched as they are read. */
  public InputStream open(DeviceValue value) {
    return new SequenceInputStream(
        Collections.enumeration(value.leaves().stream().map(ArrayInput::new).toList()));
  }

  /** Writes a value that nobody uses yet from all of a stream, with little host memory. */
  public void fill(DeviceValue value, InputStream raw) throws IOException {
    byte[] piece = new byte[Math.clamp(value.paddedBytes(), 1, PIECE_BYTES)];
    for (DeviceArray array : value.leaves()) {
      long bytes = array.shape().byteSize();
      for (long done = 0; done < bytes; done += piece.length) {
        int count = (int) Math.min(piece.length, bytes - done);
        if (raw.readNBytes(piece, 0, count) < count) {
          throw new EOFException("there are too few bytes for " + value.shape());
        }
        write(MemorySegment.ofArray(piece).asSlice(0, count), array, done);
      }
    }
    if (raw.read() >= 0) {
      throw new IOException("there are too many bytes for " + value.shape());
    }
  }

  /** Whatever wrote the value has finished. */
  public Literal download(DeviceValue value) {
    List<ArrayLiteral> leaves =
        value.leaves().stream().map(leaf -> ArrayLiteral.allocate(leaf.shape())).toList();
    List<MemorySegment> parts = leaves.stream().map(ArrayLiteral::data).toList();
    if (packs(value)) {
      downloadPacked(value.leaves(), parts);
    } else {
      downloadEach(value.leaves(), parts);
    }
    return Literal.assemble(value.shape(), leaves.iterator());
  }

  /** A reference to an array here: itself, a peer's copy, or one that came through the host. */
  public DeviceArray fetch(DeviceArray array) {
    if (array.device().equals(device)) {
      return array.retain();
    }
    try (DeviceValue source = new DeviceValue(array.shape(), List.of(array.retain()))) {
      if (!array.device().platform().equals(device.platform())) {
        try (DeviceContext there = array.device().newContext()) {
          return upload(there.download(source)).leaves().getFirst();
        }
      }
      return Holdings.allOrNone(
          held -> {
            DeviceArray copy = held.add(device.allocate(array.shape())).leaves().getFirst();
            transfer(
                Role.HOST_TO_DEVICE,
                "peer copy",
                stream -> stream.copy(array.buffer(), 0, copy.buffer(), 0, array.buffer().bytes()));
            return copy;
          });
    }
  }

  /** Waits until none of its streams touches memory any more, whether they failed or not. */
  public synchronized void quiesce() {
    leases.values().forEach(lease -> quiesce(lease.stream()));
  }

  @Override
  public synchronized void close() {
    quiesce();
    leases.values().forEach(StreamPool.Lease::close);
    leases.clear();
  }

  private void write(MemorySegment part, DeviceArray array, long offset) {
    transfer(
        Role.HOST_TO_DEVICE,
        "upload",
        stream -> device.copyToDevice(stream, part, array.buffer(), offset));
  }

  private boolean packs(DeviceValue value) {
    return device.settings().mode() == TransferSettings.Mode.LITERAL && value.leaves().size() > 1;
  }

  private void uploadEach(List<MemorySegment> parts, List<DeviceArray> arrays) {
    transfer(
        Role.HOST_TO_DEVICE,
        "upload",
        stream -> {
          for (int i = 0; i < parts.size(); i++) {
            device.copyToDevice(stream, parts.get(i), arrays.get(i).buffer(), 0);
          }
        });
  }

  private void downloadEach(List<DeviceArray> arrays, List<MemorySegment> parts) {
    transfer(
        Role.DEVICE_TO_HOST,
        "download",
        stream -> {
          for (int i = 0; i < parts.size(); i++) {
            device.copyToHost(stream, arrays.get(i).buffer(), 0, parts.get(i));
          }
        });
  }

  private void uploadPacked(List<MemorySegment> parts, List<DeviceArray> arrays) {
    long[] offsets = offsets(parts);
    try (DeviceBuffer block = device.device().allocate(offsets[parts.size()])) {
      MemorySegment packed = HostMemory.allocate(block.bytes());
      for (int i = 0; i < parts.size(); i++) {
        packed.asSlice(offsets[i]).copyFrom(parts.get(i));
      }
      transfer(
          Role.HOST_TO_DEVICE,
          "upload",
          stream -> {
            device.copyToDevice(stream, packed, block, 0);
            for (int i = 0; i < parts.size(); i++) {
              stream.copy(block, offsets[i], arrays.get(i).buffer(), 0, parts.get(i).byteSize());
            }
          });
    }
  }

  private void downloadPacked(List<DeviceArray> arrays, List<MemorySegment> parts) {
    long[] offsets = offsets(parts);
    try (DeviceBuffer block = device.device().allocate(offsets[parts.size()])) {
      MemorySegment packed = HostMemory.allocate(block.bytes());
      transfer(
          Role.DEVICE_TO_HOST,
          "download",
          stream -> {
            for (int i = 0; i < parts.size(); i++) {
              stream.copy(arrays.get(i).buffer(), 0, block, offsets[i], parts.get(i).byteSize());
            }
            device.copyToHost(stream, block, 0, packed);
          });
      for (int i = 0; i < parts.size(); i++) {
        parts.get(i).copyFrom(packed.asSlice(offsets[i], parts.get(i).byteSize()));
      }
    }
  }

  /** Where each part starts when they lie end to end, and then where the last ends. */
  private static long[] offsets(List<MemorySegment> parts) {
    long[] offsets = new long[parts.size() + 1];
    for (int i = 0; i < parts.size(); i++) {
      offsets[i + 1] = offsets[i] + parts.get(i).byteSize();
    }
    return offsets;
  }

  private void transfer(Role role, String name, Consumer<Stream> copies) {
    Stream stream = stream(role);
    long start = System.nanoTime();
    try {
      copies.accept(stream);
      try (Event done = stream.record()) {
        done.await();
      }
    } catch (RuntimeException | Error e) {
      quiesce(stream);
      throw e;
    }
    timeline.add(device.id(), inUse(role).label, name, start);
  }

  private synchronized Stream stream(Role role) {
    return leases.computeIfAbsent(inUse(role), _ -> pool.borrow()).stream();
  }

  private Role inUse(Role role) {
    return device.settings().separateStreams() ? role : Role.COMPUTE;
  }

  private static void quiesce(Stream stream) {
    try {
      stream.synchronize();
    } catch (MillraceException _) {
      // Whoever waited for the work has been told, and the pool will drop the stream.
    }
  }

  private final class ArrayInput extends InputStream {
    private final DeviceArray array;
    private long done;

    ArrayInput(DeviceArray array) {
      this.array = array;
    }

    @Override
    public int read() {
      byte[] one = new byte[1];
      return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
    }

    @Override
    public int read(byte[] bytes, int offset, int length) {
      long left = array.shape().byteSize() - done;
      if (left == 0) {
        return -1;
      }
      int count = (int) Math.min(length, left);
      MemorySegment part = MemorySegment.ofArray(bytes).asSlice(offset, count);
      transfer(
          Role.DEVICE_TO_HOST,
          "download",
          stream -> device.copyToHost(stream, array.buffer(), done, part));
      done += count;
      return count;
    }
  }
}
