package dev.millrace.engine.store;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.security.DigestInputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.regex.Pattern;

/** SHA-256 in hexadecimal, by which the store names things. An id is the first half of one. */
public final class Digests {
  static final int ID_LENGTH = 32;

  private static final Pattern ID = Pattern.compile("[0-9a-f]{32}");
  private static final Pattern DIGEST = Pattern.compile("[0-9a-f]{64}");

  private Digests() {}

  public static boolean isId(String text) {
    return ID.matcher(text).matches();
  }

  static boolean isDigest(String text) {
    return DIGEST.matcher(text).matches();
  }

  static String idOf(String text) {
    return HexFormat.of().formatHex(sha256().digest(text.getBytes(UTF_8))).substring(0, ID_LENGTH);
  }

  /** Reads to the end of the stream. */
  public static String idOf(InputStream source) throws IOException {
    DigestInputStream in = hashing(source);
    in.transferTo(OutputStream.nullOutputStream());
    return finish(in).substring(0, ID_LENGTH);
  }

  static DigestInputStream hashing(InputStream in) {
    return new DigestInputStream(in, sha256());
  }

  static String finish(DigestInputStream in) {
    return HexFormat.of().formatHex(in.getMessageDigest().digest());
  }

  /**
   * A stream that fails at its end, unless its bytes have the digest or the id {@code expected}.
   */
  static InputStream verifying(InputStream source, String expected) {
    DigestInputStream in = hashing(source);
    return new InputStream() {
      private boolean verified;

      @Override
      public int read() throws IOException {
        return checkAtEnd(in.read());
      }

      @Override
      public int read(byte[] bytes, int offset, int length) throws IOException {
        return checkAtEnd(in.read(bytes, offset, length));
      }

      @Override
      public void close() throws IOException {
        in.close();
      }

      private int checkAtEnd(int outcome) throws IOException {
        if (outcome < 0 && !verified) {
          if (!finish(in).startsWith(expected)) {
            throw new IOException(expected + " is damaged: its contents do not hash to its name");
          }
          verified = true;
        }
        return outcome;
      }
    };
  }

  private static MessageDigest sha256() {
    try {
      return MessageDigest.getInstance("SHA-256");
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException("every JDK has SHA-256", e);
    }
  }
}
