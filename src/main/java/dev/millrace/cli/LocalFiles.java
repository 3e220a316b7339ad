package dev.millrace.cli;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.Refusals;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.UUID;
import java.util.zip.GZIPInputStream;

/** The files that a command line names. */
final class LocalFiles {
  private static final int BUFFER_BYTES = 1 << 16;

  interface Content {
    void writeTo(OutputStream out) throws IOException;
  }

  private LocalFiles() {}

  /** The path {@code -} is standard input, and a name that ends in {@code .gz} is unpacked. */
  static InputStream open(Path path) throws IOException {
    InputStream in = path.toString().equals("-") ? System.in : Files.newInputStream(path);
    return path.toString().endsWith(".gz") ? new GZIPInputStream(in, BUFFER_BYTES) : in;
  }

  /** Refuses, before any work is done, a place that cannot be written. */
  static void checkWritable(Path path) {
    Path folder = path.toAbsolutePath().getParent();
    if (folder == null || Files.isDirectory(path)) {
      throw new MillraceException(Fault.INVALID_ARGUMENT, "cannot write " + path + ": a folder");
    }
    if (!Files.isDirectory(folder)) {
      throw new MillraceException(Fault.NOT_FOUND, "cannot write " + path + ": no such folder");
    }
  }

  /** A plain file is replaced only once its new content is whole. */
  static void write(Path path, Content content) {
    boolean replace =
        Files.isRegularFile(path, LinkOption.NOFOLLOW_LINKS)
            || Files.notExists(path, LinkOption.NOFOLLOW_LINKS);
    Path target = replace ? path.resolveSibling("." + UUID.randomUUID() + ".part") : path;
    try {
      try {
        try (OutputStream out =
            new BufferedOutputStream(Files.newOutputStream(target), BUFFER_BYTES)) {
          content.writeTo(out);
        }
        if (replace) {
          Files.move(target, path, ATOMIC_MOVE);
        }
      } finally {
        if (replace) {
          Files.deleteIfExists(target);
        }
      }
    } catch (IOException e) {
      throw Refusals.cannot("write", path, e);
    }
  }
}
