package dev.millrace.frontend;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millrace.tensor.HostMemory;
import dev.millrace.tensor.format.ReadBudget;
import dev.millrace.tensor.format.SegmentInput;
import dev.millrace.tensor.format.Spool;
import dev.millrace.tensor.format.Text;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * A program as it was given: bytes, whose content says which {@link ProgramFormat} they are in.
 * Immutable, and off the heap unless it is small.
 */
public final class Program {
  private final MemorySegment bytes;
  private final ProgramFormat format;

  private Program(MemorySegment bytes) {
    this.bytes = bytes.asReadOnly();
    format = ProgramFormat.of(bytes);
  }

  public static Program of(String text) {
    return of(text.getBytes(UTF_8));
  }

  public static Program of(byte[] bytes) {
    return new Program(HostMemory.allocate(bytes.length).copyFrom(MemorySegment.ofArray(bytes)));
  }

  public static Program read(Path file) throws IOException {
    try (InputStream in = Files.newInputStream(file)) {
      return read(in, ReadBudget.UNLIMITED);
    }
  }

  /** Reads to the end of a stream, and leaves it open. */
  public static Program read(InputStream in, ReadBudget budget) throws IOException {
    return new Program(Spool.readAll(in, budget));
  }

  public ProgramFormat format() {
    return format;
  }

  public long size() {
    return bytes.byteSize();
  }

  public InputStream open() {
    return new SegmentInput(bytes);
  }

  public byte[] toByteArray() {
    return bytes.toArray(JAVA_BYTE);
  }

  /** Decoded anew on each call. A binary program has none, and gives the empty string. */
  public String text() {
    return format.isText() ? decode(bytes) : "";
  }

  @Override
  public String toString() {
    return format + " of " + size() + " bytes";
  }

  MemorySegment bytes() {
    return bytes;
  }

  static String decode(MemorySegment bytes) {
    try {
      return Text.read(new SegmentInput(bytes));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
