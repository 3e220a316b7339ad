package dev.millrace.engine.store;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millrace.engine.store.JobRecord.WithValues;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.RawFormat;
import dev.millrace.tensor.format.ReadBudget;
import dev.millrace.tensor.format.ShapeText;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.zip.CRC32C;
import java.util.zip.CheckedInputStream;
import java.util.zip.CheckedOutputStream;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.annotation.JsonDeserialize;
import tools.jackson.databind.annotation.JsonSerialize;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.util.StdConverter;

/**
 * The bytes of a job's file. After its first line, each record is:
 *
 * <pre>length of the JSON | JSON | CRC-32C | the arrays of its values | CRC-32C</pre>
 *
 * The JSON holds the record and the shapes of its values. Arrays are row-major and little-endian,
 * and the three numbers have four bytes, big-endian.
 */
public final class JobRecords {
  public static final JsonMapper JSON =
      JsonMapper.builder()
          .disable(DeserializationFeature.FAIL_ON_NULL_FOR_PRIMITIVES)
          .addMixIn(Literal.class, AsInline.class)
          .build();

  static final byte[] FIRST_LINE = "millrace-job 1\n".getBytes(UTF_8);

  private record Head(JobRecord record, List<String> shapes) {}

  /** A small value within the JSON, such as an operand of a finding. */
  @SuppressWarnings("ArrayRecordComponent")
  record Inline(String shape, byte[] bytes) {}

  @JsonSerialize(converter = ToInline.class)
  @JsonDeserialize(converter = FromInline.class)
  private interface AsInline {}

  static final class ToInline extends StdConverter<Literal, Inline> {
    @Override
    public Inline convert(Literal value) {
      try {
        return new Inline(value.shape().toString(), RawFormat.open(value).readAllBytes());
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  static final class FromInline extends StdConverter<Inline, Literal> {
    @Override
    public Literal convert(Inline value) {
      try {
        return readValue(ShapeText.parse(value.shape()), new ByteArrayInputStream(value.bytes()));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  private JobRecords() {}

  static void write(WithValues entry, OutputStream target) throws IOException {
    CheckedOutputStream checked = new CheckedOutputStream(target, new CRC32C());
    DataOutputStream out = new DataOutputStream(checked);
    List<String> shapes = entry.values().stream().map(it -> it.shape().toString()).toList();
    byte[] json = JSON.writeValueAsBytes(new Head(entry.record(), shapes));
    out.writeInt(json.length);
    out.write(json);
    out.writeInt((int) checked.getChecksum().getValue());
    for (Literal value : entry.values()) {
      RawFormat.write(value, checked);
    }
    out.writeInt((int) checked.getChecksum().getValue());
  }

  static void readFirstLine(InputStream in) throws IOException {
    if (!Arrays.equals(in.readNBytes(FIRST_LINE.length), FIRST_LINE)) {
      throw new IOException("it does not start as a job of this release does");
    }
  }

  /** Empty at the end, and at a record that a crash has cut off or left half on the disk. */
  static Optional<WithValues> read(InputStream source) throws IOException {
    CheckedInputStream checked = new CheckedInputStream(source, new CRC32C());
    DataInputStream in = new DataInputStream(checked);
    try {
      byte[] json = in.readNBytes(Math.max(0, in.readInt()));
      if ((int) checked.getChecksum().getValue() != in.readInt()) {
        return Optional.empty();
      }
      Head head = JSON.readValue(json, Head.class);
      List<Literal> values = new ArrayList<>();
      for (String shape : head.shapes()) {
        values.add(readValue(ShapeText.parse(shape), checked));
      }
      return (int) checked.getChecksum().getValue() == in.readInt()
          ? Optional.of(head.record().with(values))
          : Optional.empty();
    } catch (EOFException _) {
      return Optional.empty();
    } catch (MillraceException e) {
      if (e.fault() == Fault.TOO_LARGE) {
        throw e;
      }
      return Optional.empty();
    } catch (JacksonException e) {
      throw new IOException("it has a record that this release does not know", e);
    }
  }

  private static Literal readValue(Shape shape, InputStream in) throws IOException {
    List<ArrayLiteral> leaves = new ArrayList<>();
    for (ArrayShape leaf : shape.leaves()) {
      leaves.add(RawFormat.readArray(in, leaf, ReadBudget.UNLIMITED));
    }
    return Literal.assemble(shape, leaves.iterator());
  }
}
