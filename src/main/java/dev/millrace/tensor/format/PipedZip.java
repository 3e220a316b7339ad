package dev.millrace.tensor.format;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipException;

/**
 * A zip file that was written to a pipe without compression. The size of each entry follows its
 * data, so the JDK cannot stream it: only the entry's own reader knows where that ends.
 */
final class PipedZip {
  /** Enough of the first header to {@link #recognize} it. */
  static final int START_BYTES = 10;

  private static final int ENTRY = 0x04034b50;
  private static final int DESCRIPTOR = 0x08074b50;
  private static final int DIRECTORY = 0x02014b50;
  private static final int HEADER_BYTES = 26;
  private static final int SIZE_FOLLOWS = 8;
  private static final short ZIP64_FIELD = 1;

  /** Reads an entry to its last byte, and no further. */
  interface Visitor {
    void read(String name, InputStream data) throws IOException;
  }

  private PipedZip() {}

  static boolean recognize(byte[] start) {
    ByteBuffer header = ByteBuffer.wrap(start).order(LITTLE_ENDIAN);
    return start.length == START_BYTES
        && header.getInt(0) == ENTRY
        && (header.getShort(6) & SIZE_FOLLOWS) != 0
        && header.getShort(8) == ZipEntry.STORED;
  }

  static void read(InputStream in, Visitor visitor) throws IOException {
    for (int kind; (kind = next(in, Integer.BYTES).getInt()) != DIRECTORY; ) {
      if (kind != ENTRY) {
        throw new ZipException("an entry has no header");
      }
      ByteBuffer header = next(in, HEADER_BYTES);
      String name = new String(next(in, header.getChar(22)).array(), UTF_8);
      ByteBuffer extra = next(in, header.getChar(24));
      CheckedInputStream data = new CheckedInputStream(in, new CRC32());
      visitor.read(name, data);
      boolean wide = extra.remaining() >= Short.BYTES && extra.getShort() == ZIP64_FIELD;
      ByteBuffer descriptor = next(in, 2 * Integer.BYTES + 2 * (wide ? Long.BYTES : Integer.BYTES));
      if (descriptor.getInt() != DESCRIPTOR
          || descriptor.getInt() != (int) data.getChecksum().getValue()) {
        throw new ZipException("the checksum of " + Refusals.quote(name) + " is wrong");
      }
    }
    in.transferTo(OutputStream.nullOutputStream());
  }

  private static ByteBuffer next(InputStream in, int count) throws IOException {
    byte[] bytes = in.readNBytes(count);
    if (bytes.length < count) {
      throw new EOFException("it is cut off");
    }
    return ByteBuffer.wrap(bytes).order(LITTLE_ENDIAN);
  }
}
