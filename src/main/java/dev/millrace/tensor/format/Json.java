package dev.millrace.tensor.format;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Writer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntConsumer;
import tools.jackson.core.Base64Variant;
import tools.jackson.core.Base64Variants;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.core.ObjectWriteContext;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.StreamReadFeature;
import tools.jackson.core.StreamWriteFeature;
import tools.jackson.core.TokenStreamLocation;
import tools.jackson.core.exc.StreamConstraintsException;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.core.json.JsonReadFeature;
import tools.jackson.core.util.JsonRecyclerPools;

/**
 * The dialect of JSON that carries literals. Its parsers and generators leave their streams open.
 */
public final class Json {
  /** Room for the deepest tuple around an array of the highest rank. */
  private static final int MAX_DEPTH = 2 * ShapeText.MAX_TUPLE_DEPTH + ShapeText.MAX_RANK + 16;

  static final Base64Variant BASE64 = Base64Variants.MIME_NO_LINEFEEDS.withPaddingAllowed();

  private static final int LONGEST_STRING = 1 << 20;
  private static final int LONGEST_NAME = 1024;
  private static final int LONGEST_NUMBER = 1200;

  public static final JsonFactory FACTORY =
      JsonFactory.builder()
          .streamReadConstraints(new Constraints(Json::checkShortString))
          .recyclerPool(JsonRecyclerPools.newBoundedPool(64))
          .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
          .enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION)
          .disable(StreamReadFeature.AUTO_CLOSE_SOURCE)
          .enable(StreamWriteFeature.USE_FAST_DOUBLE_WRITER)
          .disable(StreamWriteFeature.AUTO_CLOSE_TARGET)
          .disable(StreamWriteFeature.AUTO_CLOSE_CONTENT)
          .disable(StreamWriteFeature.FLUSH_PASSED_TO_STREAM)
          .build();

  private Json() {}

  /**
   * A parser of strings of any length: {@code lengthCheck} sees each as it grows, and may refuse
   * it. Base64 data is never held as a string.
   */
  public static JsonParser parser(InputStream in, IntConsumer lengthCheck) {
    return FACTORY
        .rebuild()
        .streamReadConstraints(new Constraints(lengthCheck))
        .build()
        .createParser(ObjectReadContext.empty(), in);
  }

  public static JsonParser parser(InputStream in) {
    return FACTORY.createParser(ObjectReadContext.empty(), in);
  }

  public static JsonParser parser(byte[] text) {
    return FACTORY.createParser(ObjectReadContext.empty(), text);
  }

  public static JsonGenerator generator(Writer out) {
    return FACTORY.createGenerator(ObjectWriteContext.empty(), out);
  }

  public static JsonGenerator generator(OutputStream out) {
    return FACTORY.createGenerator(ObjectWriteContext.empty(), out);
  }

  public static void checkEnd(JsonParser json) {
    if (json.nextToken() != null) {
      throw Refusals.unreadable("the JSON goes on after its value has ended");
    }
  }

  /** The current token, which must be a string because it is the value of {@code field}. */
  public static String string(JsonParser json, String field) {
    checkString(json, field);
    return json.getString();
  }

  /** The current array, of no more whole numbers than a shape has. */
  public static List<Long> dimensions(JsonParser json, String field) {
    List<Long> numbers = new ArrayList<>();
    boolean isArray = json.currentToken() == JsonToken.START_ARRAY;
    while (isArray && json.nextToken() == JsonToken.VALUE_NUMBER_INT) {
      numbers.add(json.getLongValue());
      Refusals.checkRank(numbers.size());
    }
    if (json.currentToken() != JsonToken.END_ARRAY) {
      throw Refusals.invalid(field + " must be an array of whole numbers");
    }
    return numbers;
  }

  static void checkString(JsonParser json, String field) {
    if (json.currentToken() != JsonToken.VALUE_STRING) {
      throw Refusals.invalid(field + " must be a string, not " + describe(json));
    }
  }

  /** The current token as a message would name it. */
  public static String describe(JsonParser json) {
    JsonToken token = json.currentToken();
    return switch (token) {
      case null -> "nothing";
      case START_OBJECT -> "an object";
      case START_ARRAY -> "an array";
      case END_ARRAY -> "the end of an array";
      case VALUE_STRING -> Refusals.quote(json.getString());
      default -> json.getString();
    };
  }

  /** Jackson's complaint, without its advice on Jackson's settings. */
  public static MillraceException refusal(JacksonException e) {
    String message =
        String.valueOf(e.getOriginalMessage())
            .replaceAll("(?s)(: enable `| \\(start marker| \\(not recognized as| \\(for ).*", "")
            .replaceAll(", from `[^`]*`", "");
    TokenStreamLocation at = e.getLocation();
    String place =
        at == null || at.getLineNr() < 1
            ? ""
            : " at line " + at.getLineNr() + ", column " + at.getColumnNr();
    return new MillraceException(
        e instanceof StreamConstraintsException ? Fault.TOO_LARGE : Fault.UNREADABLE,
        "the JSON cannot be read" + place + ": " + message,
        e);
  }

  private static void checkShortString(int length) {
    if (length > LONGEST_STRING) {
      throw Refusals.invalid("a string here has at most " + LONGEST_STRING + " characters");
    }
  }

  private static final class Constraints extends StreamReadConstraints {
    private static final long serialVersionUID = 1;
    private static final long UNLIMITED = -1;

    private final transient IntConsumer lengthCheck;

    Constraints(IntConsumer lengthCheck) {
      super(MAX_DEPTH, UNLIMITED, UNLIMITED, LONGEST_NUMBER, Integer.MAX_VALUE, LONGEST_NAME);
      this.lengthCheck = lengthCheck;
    }

    @Override
    public void validateStringLength(int length) {
      lengthCheck.accept(length);
    }
  }
}
