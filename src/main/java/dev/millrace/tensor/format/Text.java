package dev.millrace.tensor.format;

import static java.util.Objects.requireNonNullElse;
import static org.apache.commons.io.ByteOrderMark.UTF_16BE;
import static org.apache.commons.io.ByteOrderMark.UTF_16LE;
import static org.apache.commons.io.ByteOrderMark.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.Charset;
import org.apache.commons.io.input.BOMInputStream;

/** Where bytes become text. */
public final class Text {
  private Text() {}

  /** Reads UTF-8, or UTF-16 after a byte-order mark. */
  public static String read(InputStream source) throws IOException {
    BOMInputStream in =
        BOMInputStream.builder()
            .setInputStream(source)
            .setByteOrderMarks(UTF_8, UTF_16LE, UTF_16BE)
            .get();
    String charset = requireNonNullElse(in.getBOMCharsetName(), UTF_8.getCharsetName());
    return new String(in.readAllBytes(), Charset.forName(charset));
  }
}
