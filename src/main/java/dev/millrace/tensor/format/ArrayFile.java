package dev.millrace.tensor.format;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/**
 * A safetensors or npz file whose arrays are read one by one. It stays open, so deleting or
 * replacing the file changes nothing. If it is written over, a read fails and never gives new
 * bytes.
 */
abstract sealed class ArrayFile implements Closeable {
  final Path path;
  final Map<String, ArrayShape> shapes = new LinkedHashMap<>();

  private ArrayFile(Path path) {
    this.path = path;
  }

  /** Reads the headers alone. */
  static ArrayFile open(Path path, LiteralFormat format) throws IOException {
    ArrayFile file =
        switch (format) {
          case SAFETENSORS -> new Safetensors(path);
          case NPZ -> new Npz(path);
          default -> throw Refusals.unreadable("weights must be a safetensors or an npz file");
        };
    try {
      file.readShapes();
      return file;
    } catch (IOException | RuntimeException e) {
      file.close();
      throw e;
    }
  }

  abstract UncheckedValue read(String key) throws IOException;

  abstract void readShapes() throws IOException;

  private static final class Safetensors extends ArrayFile {
    private final BasicFileAttributes opened;
    // Not a channel, which the interrupt of one reader would close for all.
    private final RandomAccessFile file;
    private final Map<String, Long> offsets = new HashMap<>();
    private final Map<String, Long> checksums = new HashMap<>();

    Safetensors(Path path) throws IOException {
      super(path);
      opened = Files.readAttributes(path, BasicFileAttributes.class);
      file = new RandomAccessFile(path.toFile(), "r");
    }

    @Override
    void readShapes() throws IOException {
      List<SafetensorsFormat.Entry> entries =
          SafetensorsFormat.readEntries(rest(), ReadBudget.UNLIMITED);
      long size = file.getFilePointer();
      for (SafetensorsFormat.Entry entry : entries) {
        shapes.put(entry.name(), entry.shape());
        offsets.put(entry.name(), size);
        size += entry.shape().byteSize();
      }
      if (file.length() != size) {
        throw Refusals.unreadable(
            "it has %d bytes, but its header says %d".formatted(file.length(), size));
      }
    }

    @Override
    synchronized UncheckedValue read(String key) throws IOException {
      file.seek(Objects.requireNonNull(offsets.get(key)));
      CheckedInputStream in = new CheckedInputStream(rest(), new CRC32());
      ArrayLiteral array =
          RawFormat.readArray(in, Objects.requireNonNull(shapes.get(key)), ReadBudget.UNLIMITED);
      Long earlier = checksums.get(key);
      if (earlier == null ? isWrittenOver() : earlier != in.getChecksum().getValue()) {
        throw new IOException("it has been written over since it was opened");
      }
      checksums.put(key, in.getChecksum().getValue());
      return new UncheckedValue.Complete(array);
    }

    @Override
    public void close() throws IOException {
      file.close();
    }

    private boolean isWrittenOver() throws IOException {
      try {
        BasicFileAttributes now = Files.readAttributes(path, BasicFileAttributes.class);
        return Objects.equals(now.fileKey(), opened.fileKey())
            && !now.lastModifiedTime().equals(opened.lastModifiedTime());
      } catch (NoSuchFileException _) {
        return false;
      }
    }

    private InputStream rest() {
      return new InputStream() {
        @Override
        public int read() throws IOException {
          return file.read();
        }

        @Override
        public int read(byte[] bytes, int offset, int length) throws IOException {
          return file.read(bytes, offset, length);
        }
      };
    }
  }

  private static final class Npz extends ArrayFile {
    private final ZipFile zip;
    private final Map<String, ZipEntry> entries = new HashMap<>();

    Npz(Path path) throws IOException {
      super(path);
      zip = new ZipFile(path.toFile());
    }

    @Override
    void readShapes() throws IOException {
      for (ZipEntry entry : Collections.list(zip.entries())) {
        String key = entry.getName().replaceFirst("\\.npy$", "");
        if (entries.put(key, entry) != null) {
          throw Refusals.unreadable("it holds " + Refusals.quote(key) + " twice");
        }
        try (InputStream in = zip.getInputStream(entry)) {
          shapes.put(key, NpyFormat.readShape(in));
        }
      }
    }

    @Override
    UncheckedValue read(String key) throws IOException {
      ZipEntry entry = Objects.requireNonNull(entries.get(key));
      try (var in = new CheckedInputStream(zip.getInputStream(entry), new CRC32())) {
        UncheckedValue array = NpyFormat.read(in, ReadBudget.UNLIMITED);
        if (in.getChecksum().getValue() != entry.getCrc()) {
          throw new IOException("it is damaged, or has been written over since it was opened");
        }
        return array;
      }
    }

    @Override
    public void close() throws IOException {
      zip.close();
    }
  }
}
