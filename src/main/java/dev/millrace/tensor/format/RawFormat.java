package dev.millrace.tensor.format;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Row-major, little-endian bytes and nothing else. A tuple is its arrays, one after another. */
public final class RawFormat {
  private static final int BUFFER_BYTES = 128 << 10;

  private RawFormat() {}

  /** Reads all of {@code in}: straight into the value if its shape is known, else into a spool. */
  static UncheckedValue read(InputStream in, @Nullable Shape shape, ReadBudget budget)
      throws IOException {
    if (shape != null && !SizesWithinBounds.occurIn(shape)) {
      return new UncheckedValue.Complete(readWhole(in, shape, budget));
    }
    Spool spool = new Spool(budget);
    in.transferTo(spool);
    return shapeless(spool, budget);
  }

  static UncheckedValue shapeless(Spool spool, ReadBudget budget) {
    return new UncheckedValue.Shapeless(
        shape -> new UncheckedValue.Complete(fromSpool(spool, shape, budget)));
  }

  /** Reads one array and leaves what follows it. */
  public static ArrayLiteral readArray(InputStream in, ArrayShape shape, ReadBudget budget)
      throws IOException {
    return CanonicalBytes.checkCanonical(readUnchecked(in, shape, budget));
  }

  public static void write(Literal literal, OutputStream out) throws IOException {
    for (ArrayLiteral leaf : literal.leaves()) {
      write(leaf.data(), out);
    }
  }

  public static void write(MemorySegment data, OutputStream out) throws IOException {
    byte[] buffer = bufferFor(data);
    for (long done = 0; done < data.byteSize(); done += buffer.length) {
      int count = (int) Math.min(buffer.length, data.byteSize() - done);
      MemorySegment.copy(data, JAVA_BYTE, done, buffer, 0, count);
      out.write(buffer, 0, count);
    }
  }

  /** The bytes that {@link #write} writes. */
  public static InputStream open(Literal literal) {
    return new SegmentInput(literal.leaves().stream().map(ArrayLiteral::data).toList());
  }

  public static long byteSize(Shape shape) {
    return shape.leaves().stream().mapToLong(ArrayShape::byteSize).sum();
  }

  /** Whether a value of the shape takes so many bytes. A symbolic shape never says. */
  public static boolean takes(Shape shape, long bytes) {
    return !shape.isSymbolic() && byteSize(shape) == bytes;
  }

  static ArrayLiteral readUnchecked(InputStream in, ArrayShape shape, ReadBudget budget)
      throws IOException {
    ArrayLiteral array = budget.allocate(shape);
    long count = fill(array.data(), in);
    if (count < shape.byteSize()) {
      throw Refusals.unreadable(
          "the data ends after %d of the %d bytes of %s".formatted(count, shape.byteSize(), shape));
    }
    return array;
  }

  private static Literal fromSpool(Spool spool, @Nullable Shape shape, ReadBudget budget) {
    if (shape == null) {
      throw Refusals.invalid(
          "raw bytes have no shape of their own: give one, as in shape=f32[2,3]");
    }
    Shape sized =
        shape instanceof ArrayShape bounds
            ? SizesWithinBounds.ofCount(bounds, spool.size() / bounds.type().bytes())
            : shape;
    if (spool.size() != byteSize(sized)) {
      throw wrongSize(shape.isSymbolic() ? sized : shape, spool.size());
    }
    try {
      return readWhole(spool.open(), sized, budget);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static MillraceException wrongSize(Shape shape, long count) {
    return Refusals.invalid(shape + " takes " + byteSize(shape) + " bytes, but " + count + " came");
  }

  static void checkEnd(InputStream in, String format) throws IOException {
    if (in.read() >= 0) {
      throw Refusals.unreadable("the " + format + " data is longer than its header says");
    }
  }

  private static Literal readWhole(InputStream in, Shape shape, ReadBudget budget)
      throws IOException {
    List<ArrayLiteral> leaves = new ArrayList<>();
    long count = 0;
    for (ArrayShape leaf : shape.leaves()) {
      leaves.add(budget.allocate(ArrayShape.of(leaf.type(), leaf.dimensions())));
      count += fill(leaves.getLast().data(), in);
    }
    if (in.read() >= 0) {
      count += 1 + in.transferTo(OutputStream.nullOutputStream());
    }
    if (count != byteSize(shape)) {
      throw wrongSize(shape, count);
    }
    leaves.forEach(CanonicalBytes::checkCanonical);
    return Literal.assemble(shape, leaves.iterator());
  }

  private static long fill(MemorySegment data, InputStream in) throws IOException {
    byte[] buffer = bufferFor(data);
    long done = 0;
    while (done < data.byteSize()) {
      int count = in.read(buffer, 0, (int) Math.min(buffer.length, data.byteSize() - done));
      if (count < 0) {
        break;
      }
      MemorySegment.copy(buffer, 0, data, JAVA_BYTE, done, count);
      done += count;
    }
    return done;
  }

  private static byte[] bufferFor(MemorySegment data) {
    return new byte[(int) Math.min(BUFFER_BYTES, data.byteSize())];
  }
}
