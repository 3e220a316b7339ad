package dev.millrace.tensor.format;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenLiteral;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.core.exc.StreamReadException;
import tools.jackson.core.exc.UnexpectedEndOfInputException;

/**
 * Reads literals from a stream of JSON. Data whose shape is already known goes straight into host
 * memory; other data is kept as it was written, off the heap, until its shape is known.
 */
public final class JsonLiteralReader {
  private final JsonParser json;
  private final ReadBudget budget;
  private int depth;

  public JsonLiteralReader(JsonParser json, ReadBudget budget) {
    this.json = json;
    this.budget = budget;
  }

  /** Reads from the current token to the literal's last. */
  public UncheckedValue read() {
    JsonToken token = json.currentToken();
    if (token == null) {
      throw Refusals.unreadable("expected a literal, got nothing");
    }
    if (token == JsonToken.VALUE_NULL) {
      throw Refusals.invalid("expected a literal, got null");
    }
    budget.chargeValue();
    if (token != JsonToken.START_OBJECT) {
      return keepData();
    }
    json.nextToken();
    return readFields();
  }

  /** Reads a literal's object, of which the current token is the first field's name. */
  public UncheckedValue readFields() {
    Shape shape = null;
    UncheckedValue content = null;
    for (; json.currentToken() != JsonToken.END_OBJECT; json.nextToken()) {
      String field = json.currentName();
      json.nextToken();
      if (field.equals("shape")) {
        shape = ShapeText.parse(Json.string(json, field));
      } else if (content == null) {
        content =
            readContent(field, shape == null || SizesWithinBounds.occurIn(shape) ? null : shape);
      } else {
        throw Refusals.invalid(
            "a literal has one of data, base64, tuple and buffer, and nothing else but a shape; "
                + Refusals.quote(field)
                + " is one field too many");
      }
    }
    if (content != null) {
      return shape == null ? content : withShape(content, shape);
    }
    if (shape instanceof TokenShape) {
      return new UncheckedValue.Complete(TokenLiteral.INSTANCE);
    }
    throw Refusals.invalid("a literal needs one of data, base64, tuple and buffer");
  }

  /** Reads an array of literals; {@code place} names each in a refusal. */
  public List<UncheckedValue> readList(IntFunction<String> place) {
    if (json.currentToken() != JsonToken.START_ARRAY) {
      throw Refusals.invalid("expected an array of literals, got " + Json.describe(json));
    }
    List<UncheckedValue> drafts = new ArrayList<>();
    while (json.nextToken() != JsonToken.END_ARRAY) {
      try {
        drafts.add(read());
      } catch (MillraceException e) {
        throw Refusals.at(place.apply(drafts.size()), e);
      }
    }
    return drafts;
  }

  /** Decodes the current string, which is base64, off the heap. */
  public InputStream readBytes() {
    Spool spool = new Spool(budget);
    decodeBase64(spool);
    return spool.open();
  }

  private UncheckedValue readContent(String field, @Nullable Shape shape) {
    return switch (field) {
      case "data" -> shape == null ? keepData() : readData(shape);
      case "base64" -> readBase64(shape);
      case "tuple" -> readTuple();
      case "buffer" -> new UncheckedValue.Reference(Refusals.checkName(Json.string(json, field)));
      default ->
          throw Refusals.invalid(
              "a literal has no field %s: it takes shape, data, base64, tuple or buffer"
                  .formatted(Refusals.quote(field)));
    };
  }

  /** Applies a stated shape to content that came before it, or that is only checked against it. */
  private static UncheckedValue withShape(UncheckedValue content, Shape shape) {
    return switch (content) {
      case UncheckedValue.Complete _ -> content;
      case UncheckedValue.Shapeless shapeless -> withShape(shapeless.shaper().apply(shape), shape);
      default -> new UncheckedValue.Stated(content, shape);
    };
  }

  private UncheckedValue readData(Shape shape) {
    return switch (shape) {
      case ArrayShape array ->
          new UncheckedValue.Complete(JsonArrayReader.read(json, array, budget));
      case TupleShape _ when json.currentToken() == JsonToken.START_ARRAY -> readTuple();
      default -> throw Refusals.invalid("expected " + shape + ", got " + Json.describe(json));
    };
  }

  private UncheckedValue readTuple() {
    Refusals.checkTupleDepth(++depth);
    List<UncheckedValue> elements = readList(index -> "tuple element " + index);
    depth--;
    return new UncheckedValue.Tuple(elements);
  }

  private UncheckedValue readBase64(@Nullable Shape shape) {
    if (shape instanceof ArrayShape known) {
      ArrayLiteral array = budget.allocate(known);
      SegmentOutput out = new SegmentOutput(array.data());
      decodeBase64(out);
      if (out.count() != known.byteSize()) {
        throw RawFormat.wrongSize(known, out.count());
      }
      return new UncheckedValue.Complete(CanonicalBytes.checkCanonical(array));
    }
    Spool spool = new Spool(budget);
    decodeBase64(spool);
    return RawFormat.shapeless(spool, budget);
  }

  private void decodeBase64(OutputStream out) {
    Json.checkString(json, "base64");
    try {
      json.readBinaryValue(Json.BASE64, out);
    } catch (UnexpectedEndOfInputException e) {
      throw e;
    } catch (StreamReadException | IllegalArgumentException e) {
      throw Refusals.invalid("base64 holds text that is not standard base64");
    }
  }

  private UncheckedValue keepData() {
    Spool spool = new Spool(budget);
    try (JsonGenerator copy = Json.generator(spool)) {
      copyValue(copy);
    }
    ReadBudget laterBudget = budget;
    return new UncheckedValue.Shapeless(
        shape -> {
          if (shape == null) {
            throw Refusals.invalid(
                "nothing here gives the data a shape: write {\"shape\":\"f32[2]\",\"data\":[1,2]}");
          }
          return readKept(spool, shape, laterBudget);
        });
  }

  private static UncheckedValue readKept(Spool spool, Shape shape, ReadBudget budget) {
    try (JsonParser kept = Json.parser(spool.open())) {
      kept.nextToken();
      return new JsonLiteralReader(kept, budget).readData(sized(shape, spool));
    } catch (JacksonException e) {
      throw Json.refusal(e);
    }
  }

  private static Shape sized(Shape shape, Spool data) {
    if (shape instanceof ArrayShape bounds && SizesWithinBounds.occurIn(bounds)) {
      try (JsonParser kept = Json.parser(data.open())) {
        return SizesWithinBounds.ofJson(bounds, kept);
      }
    }
    return shape;
  }

  // Numbers are copied as text: how they round depends on a type that is not known yet.
  private void copyValue(JsonGenerator copy) {
    int open = 0;
    for (JsonToken token = json.currentToken(); ; token = json.nextToken()) {
      if (token.isNumeric()) {
        copy.writeNumber(
            json.getStringCharacters(), json.getStringOffset(), json.getStringLength());
      } else {
        copy.copyCurrentEvent(json);
      }
      if (token == JsonToken.PROPERTY_NAME) {
        budget.chargeValue();
      }
      open += token.isStructStart() ? 1 : token.isStructEnd() ? -1 : 0;
      if (open == 0) {
        return;
      }
    }
  }
}
