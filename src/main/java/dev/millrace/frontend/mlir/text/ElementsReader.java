package dev.millrace.frontend.mlir.text;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.Type;
import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.FloatFormat;
import dev.millrace.tensor.HostMemory;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;

/** Reads the elements of tensors: in lists, in hexadecimal, or in the file's resources. */
final class ElementsReader {
  /** A resource starts with its alignment. */
  private static final int RESOURCE_HEADER = 4;

  /** Narrow elements are unpacked into a copy, which all shapes of one size share. */
  private record Use(String resource, ElementType type, long count) {}

  private final Cursor in;
  private final TypeReader types;
  private final ParseOptions options;
  private final Map<String, MemorySegment> resources = new HashMap<>();
  private final Map<Use, ArrayLiteral> used = new HashMap<>();

  ElementsReader(Cursor in, TypeReader types, ParseOptions options) {
    this.in = in;
    this.types = types;
    this.options = options;
  }

  /** What follows {@code dense}. The type stands after the values, so they are read last. */
  Attribute dense() {
    in.expect('<');
    int start = in.mark();
    int end = in.text().indexOf('>', start);
    in.seek(end < 0 ? in.text().length() : end);
    in.expect('>');
    in.expect(':');
    Type type = types.type();
    if (!(type instanceof Type.Tensor tensor)) {
      return notATensor(type, start);
    }
    int after = in.mark();
    in.seek(start);
    Attribute dense = values(tensor, end - start);
    in.expect('>');
    in.seek(after);
    return dense;
  }

  /** What follows {@code dense_resource}. */
  Attribute resource() {
    in.expect('<');
    int start = in.mark();
    String name = in.nameOrString("the name of a resource");
    in.expect('>');
    in.expect(':');
    Type type = types.type();
    if (!(type instanceof Type.Tensor tensor)) {
      return notATensor(type, start);
    }
    ArrayShape shape = shapeOf(tensor, start);
    MemorySegment bytes = resources.get(name);
    if (bytes != null) {
      ArrayLiteral values =
          used.computeIfAbsent(
              new Use(name, shape.type(), shape.elementCount()),
              _ -> ((Attribute.Dense) ofBytes(tensor, bytes, start)).values());
      boolean splat = values.shape().elementCount() != shape.elementCount();
      return new Attribute.Dense(
          tensor,
          splat || values.shape().equals(shape) ? values : new ArrayLiteral(shape, values.data()));
    }
    if (options.elidedConstants().isPresent()) {
      return new Attribute.Dense(tensor, options.elidedConstants().get().apply(shape));
    }
    throw in.error(
        Fault.UNSUPPORTED,
        start,
        "the values of the resource "
            + Cursor.quote(name)
            + " are not in the text: print the module without eliding large constants, or set"
            + " random to fill them in");
  }

  /** The section from <code>{-#</code> to <code>#-}</code>. */
  void resourceSection() {
    in.expect("{-#");
    while (!in.accept("#-}")) {
      resourceEntry();
      in.accept(',');
    }
  }

  private void resourceEntry() {
    String name = in.nameOrString("the name of a resource");
    in.expect(':');
    if (in.peek() == '{') {
      in.each('{', '}', this::resourceEntry);
    } else if (in.text().startsWith("\"0x", in.mark())) {
      MemorySegment bytes = hexadecimal();
      resources.put(name, bytes.asSlice(Math.min(RESOURCE_HEADER, bytes.byteSize())));
    } else {
      in.nameOrString("a resource");
    }
  }

  private Attribute notATensor(Type type, int start) {
    if (type instanceof Type.Other(String name)) {
      return new Attribute.Opaque(name);
    }
    throw in.error(Fault.HLO_INVALID, start, "these elements must have the type of a tensor");
  }

  private ArrayShape shapeOf(Type.Tensor type, int start) {
    if (!type.isStatic() || type.dimensions().size() > Type.Tensor.MAX_RANK) {
      throw in.error(
          Fault.HLO_INVALID,
          start,
          "a constant has at most " + Type.Tensor.MAX_RANK + " dimensions, all of known size");
    }
    return ArrayShape.of(type.element(), type.dimensions());
  }

  private Attribute values(Type.Tensor type, int characters) {
    int start = in.mark();
    ArrayShape shape = shapeOf(type, start);
    if (in.peek() == '"') {
      return ofBytes(type, hexadecimal(), start);
    }
    if (in.peek() == '>' && shape.elementCount() == 0) {
      return new Attribute.Dense(type, ArrayLiteral.allocate(shape));
    }
    if (in.peek() == '[' && shape.elementCount() > characters) {
      throw in.error(Fault.HLO_INVALID, start, "these are too few values for " + shape);
    }
    ArrayLiteral literal =
        ArrayLiteral.allocate(in.peek() == '[' ? shape : ArrayShape.of(shape.type()));
    fill(literal, 0, 0);
    return new Attribute.Dense(type, literal);
  }

  /** Reads one dimension's brackets, and gives the position after the last that it filled. */
  private long fill(ArrayLiteral literal, int dimension, long first) {
    ArrayShape shape = literal.shape();
    if (dimension == shape.rank()) {
      return element(literal, first);
    }
    in.expect('[');
    long position = first;
    for (long i = 0; i < shape.dimension(dimension); i++) {
      if (i > 0 && !in.accept(',')) {
        throw in.expected("',' and more values for " + shape);
      }
      position = fill(literal, dimension + 1, position);
    }
    if (!in.accept(']')) {
      throw in.expected("']' and no more values for " + shape);
    }
    return position;
  }

  private long element(ArrayLiteral literal, long position) {
    ElementType type = literal.type();
    if (!type.isComplex()) {
      literal.setLong(position, bits(type));
      return position + 1;
    }
    in.expect('(');
    literal.setLong(position, bits(type.componentType()));
    in.expect(',');
    literal.setLong(position + 1, bits(type.componentType()));
    in.expect(')');
    return position + 2;
  }

  /** The bit pattern of one real number. */
  long bits(ElementType type) {
    int start = in.mark();
    String numeral = in.numeral();
    try {
      return type.isFloat() ? floatBits(type, numeral) : integer(type, numeral);
    } catch (NumberFormatException e) {
      in.seek(start);
      throw in.expected("a value of type " + type);
    }
  }

  private static long floatBits(ElementType type, String numeral) {
    if (numeral.startsWith("0x")) {
      return integer(type, numeral);
    }
    // Java would also read "NaN", and "1f".
    if (numeral.isEmpty()
        || !(numeral.endsWith(".") || Cursor.isDigit(numeral.charAt(numeral.length() - 1)))) {
      throw new NumberFormatException();
    }
    // As in MLIR, a decimal is read as a double and then rounded.
    return FloatFormat.encode(type, Double.parseDouble(numeral));
  }

  /** MLIR's {@code i8} has no sign, so it takes 255 as well as -1. */
  private static long integer(ElementType type, String numeral) {
    if (type == ElementType.PRED && (numeral.equals("true") || numeral.equals("false"))) {
      return numeral.equals("true") ? 1 : 0;
    }
    boolean negative = numeral.startsWith("-");
    boolean hex = numeral.startsWith("0x", negative ? 1 : 0);
    int first = (negative ? 1 : 0) + (hex ? 2 : 0);
    long magnitude = Long.parseUnsignedLong(numeral, first, numeral.length(), hex ? 16 : 10);
    long most = negative ? 1L << (type.bits() - 1) : -1L >>> (Long.SIZE - type.bits());
    if (Long.compareUnsigned(magnitude, most) > 0
        || (negative && magnitude != 0 && type.kind() == ElementType.Kind.UNSIGNED)) {
      throw new NumberFormatException();
    }
    return type.wrap(negative ? -magnitude : magnitude);
  }

  private MemorySegment hexadecimal() {
    int start = in.mark();
    in.expect("\"0x");
    String text = in.text();
    int first = start + 3;
    int end = text.indexOf('"', first);
    if (end < 0 || (end - first) % 2 != 0) {
      throw in.error(Fault.HLO_SYNTAX, start, "this hexadecimal string is cut off");
    }
    MemorySegment bytes = HostMemory.allocate((end - first) / 2);
    for (int i = first; i < end; i += 2) {
      char high = text.charAt(i);
      char low = text.charAt(i + 1);
      if (!HexFormat.isHexDigit(high) || !HexFormat.isHexDigit(low)) {
        throw in.error(Fault.HLO_SYNTAX, i, "expected two hexadecimal digits");
      }
      int value = HexFormat.fromHexDigit(high) << 4 | HexFormat.fromHexDigit(low);
      bytes.set(JAVA_BYTE, (i - first) / 2, (byte) value);
    }
    in.seek(end + 1);
    return bytes;
  }

  private Attribute ofBytes(Type.Tensor type, MemorySegment bytes, int start) {
    return Attribute.Dense.ofBytes(type, bytes)
        .orElseThrow(
            () ->
                in.error(
                    Fault.HLO_INVALID,
                    start,
                    bytes.byteSize() + " bytes are not the elements of " + type));
  }
}
