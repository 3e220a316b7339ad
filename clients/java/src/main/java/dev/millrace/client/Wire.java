package dev.millrace.client;

import static com.fasterxml.jackson.databind.DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES;
import static java.nio.charset.StandardCharsets.US_ASCII;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Locale;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;

/** Reads the service's replies. Tuples are flattened, and tokens left out. */
final class Wire {
  static final String JSON = "application/json";

  /** A line with the shape, and then the bytes of each array. */
  static final String LITERAL = "application/x-millrace-literal";

  private static final Pattern ARRAY = Pattern.compile("\\b(?!token)(\\w+)\\[([\\d,]*)]");
  private static final JsonMapper MAPPER =
      JsonMapper.builder().disable(FAIL_ON_UNKNOWN_PROPERTIES).build();

  static {
    MAPPER
        .getFactory()
        .setStreamReadConstraints(
            StreamReadConstraints.builder().maxStringLength(Integer.MAX_VALUE).build());
  }

  private Wire() {}

  static byte[] toJson(Object value) {
    try {
      return MAPPER.writeValueAsBytes(value);
    } catch (JsonProcessingException e) {
      throw new IllegalArgumentException(e);
    }
  }

  static JsonNode readJson(InputStream in) throws IOException {
    return MAPPER.readTree(in.readAllBytes());
  }

  static <T> T convert(JsonNode json, Class<T> type) {
    return MAPPER.convertValue(json, type);
  }

  static <T> List<T> convertAll(JsonNode array, Class<T> type) {
    List<T> items = new ArrayList<>();
    array.forEach(item -> items.add(convert(item, type)));
    return List.copyOf(items);
  }

  static List<Tensor> readTensors(InputStream body) throws IOException {
    DataInputStream in = new DataInputStream(new BufferedInputStream(body));
    ByteArrayOutputStream shape = new ByteArrayOutputStream();
    for (byte next; (next = in.readByte()) != '\n'; ) {
      shape.write(next);
    }
    List<Tensor> tensors = new ArrayList<>();
    for (MatchResult array : ARRAY.matcher(shape.toString(US_ASCII)).results().toList()) {
      byte[] bytes = new byte[Tensor.byteSize(type(array), dimensions(array))];
      in.readFully(bytes);
      tensors.add(new Tensor(type(array), dimensions(array), bytes));
    }
    // A connection is used again only once its reply has been read to the end.
    if (in.read() >= 0) {
      throw new IOException("the reply is longer than its shape says");
    }
    return List.copyOf(tensors);
  }

  /** The arrays of a literal that was asked for with {@code output=base64}. */
  static List<Tensor> tensors(JsonNode literal) {
    List<Tensor> tensors = new ArrayList<>();
    for (JsonNode leaf : literal.findParents("base64")) {
      MatchResult array =
          ARRAY.matcher(leaf.path("shape").asText()).results().findFirst().orElseThrow();
      byte[] bytes = Base64.getDecoder().decode(leaf.path("base64").asText());
      tensors.add(new Tensor(type(array), dimensions(array), bytes));
    }
    return List.copyOf(tensors);
  }

  private static TensorType type(MatchResult array) {
    return TensorType.valueOf(array.group(1).toUpperCase(Locale.ROOT));
  }

  private static long[] dimensions(MatchResult array) {
    return array.group(2).isEmpty()
        ? new long[0]
        : Arrays.stream(array.group(2).split(",")).mapToLong(Long::parseLong).toArray();
  }
}
