package dev.millrace.tensor.format;

import static com.google.protobuf.WireFormat.WIRETYPE_FIXED32;
import static com.google.protobuf.WireFormat.WIRETYPE_FIXED64;
import static com.google.protobuf.WireFormat.WIRETYPE_LENGTH_DELIMITED;
import static com.google.protobuf.WireFormat.WIRETYPE_VARINT;
import static com.google.protobuf.WireFormat.getTagFieldNumber;
import static com.google.protobuf.WireFormat.getTagWireType;

import com.google.protobuf.CodedInputStream;
import com.google.protobuf.InvalidProtocolBufferException;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Layout;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenLiteral;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.tensor.TupleShape;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;

/**
 * Reads XLA's {@code LiteralProto} field by field, so that data goes straight to host memory. The
 * shape must come before the data, as it does from every protobuf library.
 */
final class ProtoReader {
  private static final int CHUNK_BYTES = 64 << 10;

  private final CodedInputStream in;
  private final ReadBudget budget;

  private ProtoReader(InputStream source, ReadBudget budget) {
    this.in = CodedInputStream.newInstance(source, CHUNK_BYTES);
    this.budget = budget;
  }

  static Literal read(InputStream source, ReadBudget budget) throws IOException {
    try {
      return new ProtoReader(source, budget).literal(0);
    } catch (InvalidProtocolBufferException e) {
      throw Refusals.unreadable("this is not a LiteralProto: " + e.getMessage());
    }
  }

  private Literal literal(int depth) throws IOException {
    Refusals.checkTupleDepth(depth);
    if (in.readTag() != (ProtoSchema.LITERAL_SHAPE << 3 | WIRETYPE_LENGTH_DELIMITED)) {
      throw Refusals.unreadable("this is not a LiteralProto: it does not begin with a shape");
    }
    int outer = enter(WIRETYPE_LENGTH_DELIMITED);
    Shape shape = shape(depth);
    leave(outer);
    if (shape instanceof ArrayShape array) {
      return array(array);
    }
    List<Literal> elements = new ArrayList<>();
    for (int tag; (tag = in.readTag()) != 0; ) {
      if (getTagFieldNumber(tag) == ProtoSchema.LITERAL_TUPLE_ELEMENTS) {
        outer = enter(tag);
        elements.add(literal(depth + 1));
        leave(outer);
      } else {
        skip(tag);
      }
    }
    Literal literal =
        shape instanceof TokenShape ? TokenLiteral.INSTANCE : new TupleLiteral(elements);
    UncheckedValue.checkShape(literal.shape(), shape);
    return literal;
  }

  private ArrayLiteral array(ArrayShape shape) throws IOException {
    ArrayLiteral stored = budget.allocate(shape);
    long filled = 0;
    for (int tag; (tag = in.readTag()) != 0; ) {
      if (getTagFieldNumber(tag) == ProtoSchema.LITERAL_DYNAMIC_SIZES) {
        throw new MillraceException(
            Fault.UNSUPPORTED, "a LiteralProto with dynamic sizes is not read: make it static");
      } else if (getTagFieldNumber(tag) != ProtoSchema.of(shape.type()).field()) {
        skip(tag);
      } else if (getTagWireType(tag) != WIRETYPE_LENGTH_DELIMITED) {
        filled = element(stored, filled, getTagWireType(tag));
      } else {
        int outer = enter(tag);
        filled = packed(stored, filled);
        leave(outer);
      }
    }
    if (filled != shape.byteSize()) {
      throw RawFormat.wrongSize(shape, filled);
    }
    return CanonicalBytes.toRowMajor(
        CanonicalBytes.extendSigns(stored), shape.layout().minorToMajor(), budget);
  }

  /** Reads a run of elements, and returns how many bytes are filled after it. */
  private long packed(ArrayLiteral array, long start) throws IOException {
    long filled = start;
    while (in.getBytesUntilLimit() > 0) {
      if (ProtoSchema.isVarint(array.type())) {
        filled = element(array, filled, WIRETYPE_VARINT);
      } else {
        byte[] chunk = in.readRawBytes(Math.min(CHUNK_BYTES, in.getBytesUntilLimit()));
        checkRoom(array, filled + chunk.length);
        array.data().asSlice(filled).copyFrom(MemorySegment.ofArray(chunk));
        filled += chunk.length;
      }
    }
    return filled;
  }

  private long element(ArrayLiteral array, long filled, int wireType) throws IOException {
    ElementType type = array.type().componentType();
    long bits;
    if (wireType == WIRETYPE_FIXED32 && type == ElementType.F32) {
      bits = in.readRawLittleEndian32();
    } else if (wireType == WIRETYPE_FIXED64 && type == ElementType.F64) {
      bits = in.readRawLittleEndian64();
    } else if (wireType == WIRETYPE_VARINT && !type.isFloat()) {
      bits = in.readRawVarint64();
      if (type.wrap(bits) != bits) {
        throw Refusals.invalid(bits + " does not fit " + type);
      }
    } else {
      throw Refusals.unreadable("the LiteralProto's data is not encoded as " + type);
    }
    checkRoom(array, filled + type.bytes());
    array.setLong(filled / type.bytes(), bits);
    return filled + type.bytes();
  }

  private static void checkRoom(ArrayLiteral array, long bytes) {
    if (bytes > array.data().byteSize()) {
      throw Refusals.invalid("the LiteralProto holds more data than " + array.shape() + " takes");
    }
  }

  private Shape shape(int depth) throws IOException {
    Refusals.checkTupleDepth(depth);
    budget.chargeValue();
    long type = 0;
    List<Long> dimensions = new ArrayList<>();
    List<Long> minorToMajor = new ArrayList<>();
    List<Shape> elements = new ArrayList<>();
    for (int tag; (tag = in.readTag()) != 0; ) {
      switch (getTagFieldNumber(tag)) {
        case ProtoSchema.SHAPE_TYPE -> type = in.readRawVarint64();
        case ProtoSchema.SHAPE_DIMENSIONS -> numbers(tag, dimensions);
        case ProtoSchema.SHAPE_LAYOUT -> layout(tag, minorToMajor);
        case ProtoSchema.SHAPE_TUPLE_ELEMENTS -> {
          int outer = enter(tag);
          elements.add(shape(depth + 1));
          leave(outer);
        }
        default -> skip(tag);
      }
    }
    if (type == ProtoSchema.TYPE_TUPLE) {
      return new TupleShape(elements);
    }
    return type == ProtoSchema.TYPE_TOKEN
        ? TokenShape.INSTANCE
        : withOrder(Refusals.checkedShape(ProtoSchema.elementType(type), dimensions), minorToMajor);
  }

  private static ArrayShape withOrder(ArrayShape shape, List<Long> minorToMajor) {
    if (minorToMajor.isEmpty()) {
      return shape;
    }
    List<Long> each = LongStream.range(0, shape.rank()).boxed().toList();
    if (!minorToMajor.stream().sorted().toList().equals(each)) {
      throw Refusals.invalid("minor_to_major " + minorToMajor + " is no layout of " + shape);
    }
    return shape.withLayout(new Layout(minorToMajor.stream().map(Long::intValue).toList(), ""));
  }

  private void layout(int layoutTag, List<Long> minorToMajor) throws IOException {
    int outer = enter(layoutTag);
    for (int tag; (tag = in.readTag()) != 0; ) {
      if (getTagFieldNumber(tag) == ProtoSchema.LAYOUT_MINOR_TO_MAJOR) {
        numbers(tag, minorToMajor);
      } else {
        skip(tag);
      }
    }
    leave(outer);
  }

  private void numbers(int tag, List<Long> numbers) throws IOException {
    if (getTagWireType(tag) == WIRETYPE_VARINT) {
      numbers.add(in.readRawVarint64());
      Refusals.checkRank(numbers.size());
      return;
    }
    int outer = enter(tag);
    while (in.getBytesUntilLimit() > 0) {
      numbers(WIRETYPE_VARINT, numbers);
    }
    leave(outer);
  }

  private int enter(int tag) throws IOException {
    if (getTagWireType(tag) != WIRETYPE_LENGTH_DELIMITED) {
      throw new InvalidProtocolBufferException("a field has the wrong wire type");
    }
    return in.pushLimit(in.readRawVarint32());
  }

  private void leave(int outerLimit) throws IOException {
    if (in.getBytesUntilLimit() != 0) {
      throw new InvalidProtocolBufferException("it ends within a field");
    }
    in.popLimit(outerLimit);
  }

  private void skip(int tag) throws IOException {
    if (!in.skipField(tag)) {
      throw new InvalidProtocolBufferException("a group ends that never began");
    }
  }
}
