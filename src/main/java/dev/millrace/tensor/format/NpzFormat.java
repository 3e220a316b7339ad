package dev.millrace.tensor.format;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.MillraceException;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PushbackInputStream;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.SequencedMap;
import java.util.zip.CRC32;
import java.util.zip.CheckedOutputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipException;
import java.util.zip.ZipInputStream;
import java.util.zip.ZipOutputStream;

/** A zip file of npy files, stored or deflated. */
final class NpzFormat {
  static final byte[] MAGIC = {'P', 'K', 3, 4};

  private static final byte[] MAGIC_OF_EMPTY = {'P', 'K', 5, 6};

  private NpzFormat() {}

  static UncheckedValue.Archive read(InputStream source, ReadBudget budget) throws IOException {
    PushbackInputStream in = new PushbackInputStream(source, PipedZip.START_BYTES);
    byte[] start = in.readNBytes(PipedZip.START_BYTES);
    byte[] magic = Arrays.copyOf(start, MAGIC.length);
    if (!Arrays.equals(magic, MAGIC) && !Arrays.equals(magic, MAGIC_OF_EMPTY)) {
      throw Refusals.unreadable("this is not an npz file: write it with numpy.savez");
    }
    in.unread(start);
    SequencedMap<String, UncheckedValue> arrays = new LinkedHashMap<>();
    try (ZipInputStream zip = new BorrowingZip(in)) {
      if (PipedZip.recognize(start)) {
        PipedZip.read(in, (name, data) -> add(name, data, arrays, budget));
      } else {
        for (ZipEntry entry; (entry = zip.getNextEntry()) != null; ) {
          add(entry.getName(), zip, arrays, budget);
          RawFormat.checkEnd(zip, "npy");
        }
      }
    } catch (ZipException | EOFException | IllegalArgumentException e) {
      throw Refusals.unreadable("the npz file is damaged: " + e.getMessage());
    }
    return new UncheckedValue.Archive(arrays);
  }

  private static void add(
      String file, InputStream in, SequencedMap<String, UncheckedValue> arrays, ReadBudget budget)
      throws IOException {
    String name = Refusals.checkName(file.replaceFirst("\\.npy$", ""));
    budget.chargeValue();
    try {
      if (arrays.put(name, NpyFormat.readStart(in, budget)) != null) {
        throw Refusals.unreadable("the file holds it twice");
      }
    } catch (MillraceException e) {
      throw Refusals.at("array " + Refusals.quote(name), e);
    }
  }

  static void write(List<ArrayLiteral> arrays, OutputStream out) throws IOException {
    ZipOutputStream zip = new ZipOutputStream(out);
    for (int i = 0; i < arrays.size(); i++) {
      zip.putNextEntry(storedEntry(ArchiveNames.of(i) + ".npy", arrays.get(i)));
      NpyFormat.write(arrays.get(i), zip);
    }
    zip.finish();
  }

  // An entry that is not deflated states its size and checksum before its data.
  private static ZipEntry storedEntry(String name, ArrayLiteral array) throws IOException {
    SegmentOutput counter = SegmentOutput.counter();
    CRC32 checksum = new CRC32();
    NpyFormat.write(array, new CheckedOutputStream(counter, checksum));
    ZipEntry entry = new ZipEntry(name);
    entry.setMethod(ZipEntry.STORED);
    entry.setSize(counter.count());
    entry.setCrc(checksum.getValue());
    return entry;
  }

  /** Frees its inflater on closing, and leaves the source open for whatever follows the file. */
  private static final class BorrowingZip extends ZipInputStream {
    BorrowingZip(InputStream source) {
      super(source);
    }

    @Override
    public void close() {
      inf.end();
    }
  }
}
