package dev.millrace.tensor.format;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.MillraceException;
import java.util.Arrays;
import java.util.stream.LongStream;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;

/** Reads the elements of one array, nested as its shape or flat, straight into host memory. */
final class JsonArrayReader {
  private final JsonParser json;
  private final ArrayShape shape;
  private final int parts;

  /** The length that a JSON array must have at each level. */
  private final long[] extents;

  /** How many entries have begun in the open JSON array of each level. */
  private final long[] counts;

  private int level;

  private JsonArrayReader(JsonParser json, ArrayShape shape) {
    this.json = json;
    this.shape = shape;
    this.parts = shape.type().isComplex() ? 2 : 1;
    while (json.currentToken() == JsonToken.START_ARRAY) {
      level++;
      json.nextToken();
    }
    this.extents = extents();
    this.counts = new long[extents.length];
    Arrays.fill(counts, 0, Math.max(0, level - 1), 1);
  }

  /** Starts at the data's first token and stops at its last. */
  static ArrayLiteral read(JsonParser json, ArrayShape shape, ReadBudget budget) {
    JsonArrayReader reader = new JsonArrayReader(json, shape);
    ArrayLiteral array = budget.allocate(shape);
    reader.fill(array);
    return array;
  }

  /** The depth of the first entry tells nested data from flat. */
  private long[] extents() {
    LongStream pair = parts == 2 ? LongStream.of(2) : LongStream.empty();
    LongStream nested = shape.dimensions().stream().mapToLong(Long::longValue);
    LongStream flat = LongStream.of(shape.elementCount());
    int depth = level - (parts - 1);
    if (json.currentToken() == JsonToken.END_ARRAY && level <= Math.max(1, shape.rank())) {
      return LongStream.concat(level == 1 ? flat : nested, pair).toArray();
    }
    if (depth == shape.rank() || depth == 1) {
      return LongStream.concat(depth == shape.rank() ? nested : flat, pair).toArray();
    }
    throw Refusals.invalid(
        "expected %s, nested as that shape or flat%s, got %s"
            .formatted(
                shape,
                parts == 2 ? ", with [re, im] for each element" : "",
                level == 0 ? Json.describe(json) : "arrays nested " + level + " deep"));
  }

  private void fill(ArrayLiteral array) {
    long position = 0;
    for (JsonToken token = json.currentToken(); ; token = json.nextToken()) {
      if (token == JsonToken.END_ARRAY) {
        if (counts[--level] != extents[level]) {
          throw wrongLength(level, counts[level]);
        }
      } else {
        beginEntry();
        if (level == extents.length) {
          checkRoom(array, position);
          array.setLong(position, readElement(position));
          position++;
        } else if (token == JsonToken.START_ARRAY) {
          counts[level++] = 0;
        } else {
          throw Refusals.invalid(
              "index %s: expected an array, got %s".formatted(path(level), Json.describe(json)));
        }
      }
      if (level == 0) {
        return;
      }
    }
  }

  private void beginEntry() {
    if (level > 0 && ++counts[level - 1] > extents[level - 1]) {
      long count = counts[level - 1];
      for (json.skipChildren(); json.nextToken() != JsonToken.END_ARRAY; json.skipChildren()) {
        count++;
      }
      throw wrongLength(level - 1, count);
    }
  }

  // The arrays that were opened to find the depth have not been counted against an extent of zero.
  private void checkRoom(ArrayLiteral array, long position) {
    if (position == 0 && array.positions() == 0) {
      throw Refusals.invalid(shape + " is empty, but the data holds " + Json.describe(json));
    }
  }

  private long readElement(long position) {
    try {
      return JsonNumbers.read(json, shape.type().componentType());
    } catch (MillraceException e) {
      throw shape.rank() == 0
          ? e
          : Refusals.at("index " + CanonicalBytes.index(shape, position / parts), e);
    }
  }

  private MillraceException wrongLength(int at, long count) {
    return Refusals.invalid(
        "%s takes %d entries%s, but %d came"
            .formatted(shape, extents[at], at == 0 ? "" : " at index " + path(at), count));
  }

  private String path(int depth) {
    return Arrays.toString(Arrays.stream(counts, 0, depth).map(count -> count - 1).toArray());
  }
}
