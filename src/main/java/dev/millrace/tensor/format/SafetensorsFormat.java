package dev.millrace.tensor.format;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.Set;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;

/** Hugging Face's safetensors: a header's length, the header as JSON, and the arrays' bytes. */
final class SafetensorsFormat {
  private static final int LONGEST_HEADER = 16 << 20;

  record Entry(String name, ArrayShape shape, long start) {}

  private SafetensorsFormat() {}

  static UncheckedValue.Archive read(InputStream in, ReadBudget budget) throws IOException {
    SequencedMap<String, UncheckedValue> arrays = new LinkedHashMap<>();
    for (Entry entry : readEntries(in, budget)) {
      try {
        arrays.put(
            entry.name(),
            new UncheckedValue.Complete(RawFormat.readArray(in, entry.shape(), budget)));
      } catch (MillraceException e) {
        throw Refusals.at("array " + Refusals.quote(entry.name()), e);
      }
    }
    RawFormat.checkEnd(in, "safetensors");
    return new UncheckedValue.Archive(arrays);
  }

  /** Reads the header, and leaves the stream where the first of these arrays starts. */
  static List<Entry> readEntries(InputStream in, ReadBudget budget) throws IOException {
    List<Entry> entries = readHeader(in, budget);
    entries.sort(
        Comparator.comparingLong(Entry::start).thenComparingLong(e -> e.shape().byteSize()));
    Set<String> names = new HashSet<>();
    long offset = 0;
    for (Entry entry : entries) {
      if (entry.start() != offset || !names.add(entry.name())) {
        throw Refusals.unreadable(
            "array %s: it overlaps another array, follows a gap, or is named twice"
                .formatted(Refusals.quote(entry.name())));
      }
      offset += entry.shape().byteSize();
    }
    return entries;
  }

  static void write(List<ArrayLiteral> arrays, OutputStream out) throws IOException {
    ByteArrayOutputStream header = new ByteArrayOutputStream();
    try (JsonGenerator json = Json.generator(header)) {
      json.writeStartObject();
      long offset = 0;
      for (int i = 0; i < arrays.size(); i++) {
        ArrayShape shape = arrays.get(i).shape();
        json.writeObjectPropertyStart(ArchiveNames.of(i));
        json.writeStringProperty("dtype", dtype(shape.type()).orElseThrow());
        json.writeArrayPropertyStart("shape");
        shape.dimensions().forEach(size -> json.writeNumber(size.longValue()));
        json.writeEndArray();
        json.writeArrayPropertyStart("data_offsets").writeNumber(offset);
        offset += shape.byteSize();
        json.writeNumber(offset).writeEndArray().writeEndObject();
      }
      json.writeEndObject();
    }
    while (header.size() % Long.BYTES != 0) {
      header.write(' ');
    }
    out.write(
        ByteBuffer.allocate(Long.BYTES)
            .order(ByteOrder.LITTLE_ENDIAN)
            .putLong(header.size())
            .array());
    header.writeTo(out);
    for (ArrayLiteral array : arrays) {
      RawFormat.write(array, out);
    }
  }

  static Optional<String> dtype(ElementType type) {
    return Optional.ofNullable(
        switch (type) {
          case PRED -> "BOOL";
          case S8, S16, S32, S64 -> "I" + type.bits();
          case U8, U16, U32, U64, F16, BF16, F32, F64, C64 -> type.name();
          case F8E4M3FN -> "F8_E4M3";
          case F8E4M3FNUZ -> "F8_E4M3FNUZ";
          case F8E5M2 -> "F8_E5M2";
          case F8E5M2FNUZ -> "F8_E5M2FNUZ";
          case F8E8M0FNU -> "F8_E8M0";
          default -> null;
        });
  }

  private static List<Entry> readHeader(InputStream in, ReadBudget budget) throws IOException {
    byte[] size = in.readNBytes(Long.BYTES);
    long length =
        size.length < Long.BYTES
            ? 0
            : ByteBuffer.wrap(size).order(ByteOrder.LITTLE_ENDIAN).getLong();
    if (length < 2 || length > LONGEST_HEADER) {
      throw Refusals.unreadable(
          "this is not a safetensors file, or its header is longer than " + LONGEST_HEADER);
    }
    budget.charge(length);
    List<Entry> entries = new ArrayList<>();
    try (JsonParser json = Json.parser(in.readNBytes((int) length))) {
      expect(json.nextToken(), JsonToken.START_OBJECT);
      for (String name; (name = json.nextName()) != null; ) {
        json.nextToken();
        if (name.equals("__metadata__")) {
          json.skipChildren();
        } else {
          budget.chargeValue();
          entries.add(readEntry(name, json));
        }
      }
    } catch (JacksonException e) {
      throw Refusals.unreadable("the safetensors header is not JSON: " + e.getOriginalMessage());
    }
    return entries;
  }

  private static Entry readEntry(String name, JsonParser json) {
    expect(json.currentToken(), JsonToken.START_OBJECT);
    String dtype = "";
    List<Long> dimensions = List.of();
    List<Long> offsets = List.of();
    for (String field; (field = json.nextName()) != null; ) {
      json.nextToken();
      switch (field) {
        case "dtype" -> dtype = Json.string(json, field);
        case "shape" -> dimensions = Json.dimensions(json, field);
        case "data_offsets" -> offsets = Json.dimensions(json, field);
        default -> json.skipChildren();
      }
    }
    ArrayShape shape = Refusals.checkedShape(type(name, dtype), dimensions);
    if (offsets.size() != 2 || offsets.get(1) - offsets.get(0) != shape.byteSize()) {
      throw Refusals.unreadable(
          "array %s: data_offsets %s do not span the %d bytes of %s"
              .formatted(Refusals.quote(name), offsets, shape.byteSize(), shape));
    }
    return new Entry(name, shape, offsets.getFirst());
  }

  private static ElementType type(String name, String dtype) {
    return Arrays.stream(ElementType.values())
        .filter(type -> dtype(type).filter(dtype::equals).isPresent())
        .findFirst()
        .orElseThrow(
            () ->
                new MillraceException(
                    Fault.UNSUPPORTED,
                    "array %s: the dtype %s is not supported"
                        .formatted(Refusals.quote(name), Refusals.quote(dtype))));
  }

  private static void expect(JsonToken actual, JsonToken expected) {
    if (actual != expected) {
      throw Refusals.unreadable(
          "the safetensors header must map each name to its dtype, shape and data_offsets");
    }
  }
}
