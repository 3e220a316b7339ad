package dev.millrace.tensor.format;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TokenLiteral;
import dev.millrace.tensor.TupleLiteral;
import java.util.List;
import tools.jackson.core.JsonGenerator;

/** The ways to write a literal as JSON. None holds more than a small buffer of the text. */
public enum JsonLiteralWriter {
  /** Nested arrays of numbers. */
  DATA,
  BASE64,
  /** A {@link Summary} in place of each array. */
  SUMMARY;

  private static final long MAX_EMPTY_ROWS = 1024;

  public void write(Literal literal, JsonGenerator json) {
    json.writeStartObject();
    switch (literal) {
      case TupleLiteral tuple -> {
        json.writeArrayPropertyStart("tuple");
        tuple.elements().forEach(element -> write(element, json));
        json.writeEndArray();
      }
      case TokenLiteral token -> json.writeStringProperty("shape", token.shape().toString());
      case ArrayLiteral array -> {
        json.writeStringProperty("shape", array.shape().toString());
        switch (this) {
          case DATA -> writeNested(array, json.writeName("data"));
          case BASE64 ->
              json.writeName("base64")
                  .writeBinary(Json.BASE64, new SegmentInput(List.of(array.data())), -1);
          case SUMMARY -> Summary.of(array).writeFields(json);
        }
      }
    }
    json.writeEndObject();
  }

  /** Writes the elements of an array as one JSON array, in row-major order. */
  public static void writeFlat(ArrayLiteral array, JsonGenerator json) {
    writeLevel(array, List.of(array.shape().elementCount()), 0, json);
  }

  private static void writeNested(ArrayLiteral array, JsonGenerator json) {
    List<Long> dimensions = array.shape().dimensions();
    long rows = dimensions.stream().takeWhile(size -> size > 0).reduce(1L, (a, b) -> a * b);
    if (array.positions() == 0 && rows > MAX_EMPTY_ROWS) {
      writeFlat(array, json);
    } else if (dimensions.isEmpty()) {
      writeElement(array, 0, json);
    } else {
      writeLevel(array, dimensions, 0, json);
    }
  }

  /** Returns the number of the element that follows those written. */
  private static long writeLevel(
      ArrayLiteral array, List<Long> dimensions, long first, JsonGenerator json) {
    List<Long> inner = dimensions.subList(1, dimensions.size());
    boolean innermost = inner.isEmpty();
    long next = first;
    json.writeStartArray();
    for (long left = dimensions.getFirst(); left > 0; left--) {
      if (innermost) {
        writeElement(array, next++, json);
      } else {
        next = writeLevel(array, inner, next, json);
      }
    }
    json.writeEndArray();
    return next;
  }

  private static void writeElement(ArrayLiteral array, long element, JsonGenerator json) {
    ElementType type = array.type();
    if (type.isComplex()) {
      json.writeStartArray();
      JsonNumbers.write(json, type.componentType(), array.getLong(2 * element));
      JsonNumbers.write(json, type.componentType(), array.getLong(2 * element + 1));
      json.writeEndArray();
    } else {
      JsonNumbers.write(json, type, array.getLong(element));
    }
  }
}
