package dev.millrace.server.http;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.millrace.frontend.ProgramFormat;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.Json;
import dev.millrace.tensor.format.LiteralFormat;
import dev.millrace.tensor.format.RawFormat;
import dev.millrace.tensor.format.ReadBudget;
import dev.millrace.tensor.format.UncheckedValue;
import java.io.IOException;
import java.io.InputStream;
import java.io.PushbackInputStream;
import java.lang.foreign.MemorySegment;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;

/**
 * A request's body, or one part of it. Tools label bodies carelessly ({@code curl --data-binary}
 * calls everything a form), so where the label says little, the first bytes decide.
 */
public final class Payload {
  private static final int START_BYTES = 512;

  /** Passes over byte-order marks and the zeros of UTF-16, which Windows PowerShell writes. */
  private static final Pattern JSON_DOCUMENT =
      Pattern.compile("[\\s\\x00\\xbb\\xbf\\xef\\xfe\\xff]*+[{\\[]");

  private static final Pattern JSON_LITERAL =
      Pattern.compile("(?:\\xef\\xbb\\xbf)?\\s*+(?:[-{\\[\"\\d]|true|false|NaN|Inf)[\\s -~]*+");
  private static final Pattern JSON_OBJECT = Pattern.compile("\\{\\s*+\"\\w++\"\\s*+:[\\s -~]*+");

  private final PushbackInputStream stream;
  private final byte[] start;
  private final String mediaType;
  private final String fileName;
  private final long length;

  /** {@code length} is negative when it is not known. */
  Payload(InputStream source, @Nullable String contentType, @Nullable String fileName, long length)
      throws IOException {
    this.stream = new PushbackInputStream(source, START_BYTES);
    this.start = stream.readNBytes(START_BYTES);
    stream.unread(start);
    this.mediaType =
        contentType == null ? "" : contentType.split(";", 2)[0].strip().toLowerCase(Locale.ROOT);
    this.fileName = fileName == null ? "" : fileName;
    this.length = start.length < START_BYTES ? start.length : length;
  }

  public InputStream stream() {
    return stream;
  }

  /** Empty if it came with none. */
  public String fileName() {
    return fileName;
  }

  public boolean isEmpty() {
    return start.length == 0;
  }

  public boolean isMultipart() {
    return mediaType.equals("multipart/form-data") && !isEmpty();
  }

  public boolean isJsonDocument() {
    return JSON_DOCUMENT.matcher(new String(start, ISO_8859_1)).lookingAt();
  }

  public boolean isBinaryProgram() {
    return !ProgramFormat.of(MemorySegment.ofArray(start)).isText();
  }

  public boolean saysBinary() {
    return LiteralFormat.ofMediaType(mediaType).orElse(LiteralFormat.JSON) != LiteralFormat.JSON;
  }

  /** The format of the literal in this body, given the shape that raw bytes would have. */
  public LiteralFormat format(@Nullable Shape shape) {
    Optional<LiteralFormat> stated = statedFormat();
    if (stated.isPresent()) {
      return stated.get();
    }
    LiteralFormat apparent = LiteralFormat.ofSignature(start).orElseGet(this::jsonOrRaw);
    boolean fitsRaw = shape != null && RawFormat.takes(shape, length);
    boolean brokenJson = apparent == LiteralFormat.JSON && length < START_BYTES && !startIsJson();
    return fitsRaw && (saysRaw() || brokenJson) ? LiteralFormat.RAW : apparent;
  }

  public UncheckedValue readLiteral(@Nullable Shape shape, ReadBudget budget) throws IOException {
    LiteralFormat format = format(shape);
    // Any signature but npy's is short enough to turn up in raw numbers.
    boolean inDoubt =
        saysRaw()
            && length < 0
            && statedFormat().isEmpty()
            && format != LiteralFormat.RAW
            && format != LiteralFormat.NPY;
    return inDoubt && shape != null
        ? format.readUnlessRaw(stream, shape, budget)
        : format.read(stream, shape, budget);
  }

  private Optional<LiteralFormat> statedFormat() {
    return LiteralFormat.ofMediaType(mediaType)
        .filter(_ -> !saysRaw())
        .or(() -> LiteralFormat.ofFileName(fileName));
  }

  /** Which is also what curl calls every file that it does not know. */
  private boolean saysRaw() {
    return mediaType.equals(LiteralFormat.RAW.mediaType());
  }

  private LiteralFormat jsonOrRaw() {
    Pattern json = saysRaw() ? JSON_OBJECT : JSON_LITERAL;
    return json.matcher(new String(start, ISO_8859_1)).matches()
        ? LiteralFormat.JSON
        : LiteralFormat.RAW;
  }

  private boolean startIsJson() {
    try (JsonParser json = Json.parser(start)) {
      json.nextToken();
      return json.skipChildren().nextToken() == null;
    } catch (JacksonException e) {
      return false;
    }
  }
}
