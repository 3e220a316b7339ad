package dev.millrace.tensor.format;

import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.Locale;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.JsonParser;

/** The formats of a literal that stands alone in a file or a body. All of them stream. */
public enum LiteralFormat {
  JSON("application/json", ".json"),
  RAW("application/octet-stream", ".bin"),
  SHAPED("application/x-millrace-literal", ".literal"),
  NPY("application/x-npy", ".npy"),
  NPZ("application/x-npz", ".npz"),
  SAFETENSORS("application/x-safetensors", ".safetensors"),
  PROTO("application/x-protobuf", ".pb");

  /** How much of a file {@link #ofSignature} looks at. */
  public static final int SIGNATURE_BYTES = 10;

  private final String mediaType;
  private final String extension;

  LiteralFormat(String mediaType, String extension) {
    this.mediaType = mediaType;
    this.extension = extension;
  }

  public static Optional<LiteralFormat> ofMediaType(String mediaType) {
    return Arrays.stream(values()).filter(f -> f.mediaType.equalsIgnoreCase(mediaType)).findFirst();
  }

  public static Optional<LiteralFormat> ofFileName(String name) {
    String lowerCase = name.toLowerCase(Locale.ROOT);
    return Arrays.stream(values()).filter(f -> lowerCase.endsWith(f.extension)).findFirst();
  }

  /** The format that a file's first bytes announce. Only npy, npz and safetensors do. */
  public static Optional<LiteralFormat> ofSignature(byte[] start) {
    if (holds(start, 0, NpyFormat.MAGIC)) {
      return Optional.of(NPY);
    }
    if (holds(start, 0, NpzFormat.MAGIC)) {
      return Optional.of(NPZ);
    }
    return holds(start, 3, new byte[] {0, 0, 0, 0, 0, '{', '"'})
        ? Optional.of(SAFETENSORS)
        : Optional.empty();
  }

  public String mediaType() {
    return mediaType;
  }

  /** Reads {@code in} to its end. Raw bytes are copied once less if {@code shape} is known. */
  public UncheckedValue read(InputStream in, @Nullable Shape shape, ReadBudget budget)
      throws IOException {
    return switch (this) {
      case JSON -> readJson(in, budget);
      case RAW -> RawFormat.read(in, shape, budget);
      case SHAPED -> ShapedFormat.read(in, budget);
      case NPY -> NpyFormat.read(in, budget);
      case NPZ -> NpzFormat.read(in, budget);
      case SAFETENSORS -> SafetensorsFormat.read(in, budget);
      case PROTO -> new UncheckedValue.Complete(ProtoReader.read(in, budget));
    };
  }

  /** Reads this format, unless there prove to be exactly as many bytes as {@code shape} takes. */
  public UncheckedValue readUnlessRaw(InputStream in, Shape shape, ReadBudget budget)
      throws IOException {
    Spool spool = new Spool(budget);
    in.transferTo(spool);
    return (RawFormat.takes(shape, spool.size()) ? RAW : this).read(spool.open(), shape, budget);
  }

  /** Refuses a shape that this format cannot hold, so that nothing is computed or sent in vain. */
  public void checkHolds(Shape shape) {
    if (this == NPY && shape.leaves().size() != 1) {
      throw cannotHold(shape, "it holds one array; use npz");
    }
    if (this == PROTO && !shape.isSymbolic() && RawFormat.byteSize(shape) >= Integer.MAX_VALUE) {
      throw cannotHold(shape, "protobuf ends at 2 GiB; use npz");
    }
    for (ArrayShape leaf : shape.leaves()) {
      if (this == SAFETENSORS && SafetensorsFormat.dtype(leaf.type()).isEmpty()) {
        throw cannotHold(leaf, "it has no such dtype; use npz");
      }
    }
  }

  /** Writes a value. Raw bytes and the formats of NumPy and safetensors hold only its arrays. */
  public void write(Literal literal, OutputStream out) throws IOException {
    checkHolds(literal.shape());
    switch (this) {
      case JSON -> {
        try (JsonGenerator json = Json.generator(out)) {
          JsonLiteralWriter.DATA.write(literal, json);
        }
      }
      case RAW -> RawFormat.write(literal, out);
      case SHAPED -> ShapedFormat.write(literal, out);
      case NPY -> NpyFormat.write(literal.leaves().getFirst(), out);
      case NPZ -> NpzFormat.write(literal.leaves(), out);
      case SAFETENSORS -> SafetensorsFormat.write(literal.leaves(), out);
      case PROTO -> ProtoWriter.write(literal, out);
    }
  }

  private MillraceException cannotHold(Shape shape, String reason) {
    return new MillraceException(
        Fault.UNSUPPORTED, mediaType + " cannot hold " + shape + ": " + reason);
  }

  private static UncheckedValue readJson(InputStream in, ReadBudget budget) {
    try (JsonParser json = Json.parser(in)) {
      json.nextToken();
      UncheckedValue draft = new JsonLiteralReader(json, budget).read();
      Json.checkEnd(json);
      return draft;
    } catch (JacksonException e) {
      throw Json.refusal(e);
    }
  }

  private static boolean holds(byte[] bytes, int offset, byte[] expected) {
    int end = offset + expected.length;
    return bytes.length >= end && Arrays.equals(bytes, offset, end, expected, 0, expected.length);
  }
}
