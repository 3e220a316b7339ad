package dev.millrace.hlo.text;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.FloatFormat;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenLiteral;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** Reads the value of a constant whose shape is known. */
final class LiteralParser {
  private final Lexer lexer;
  private final ShapeParser shapes;
  private final ParseOptions options;
  private final UnsupportedFeatures unsupported;

  LiteralParser(
      Lexer lexer, ShapeParser shapes, ParseOptions options, UnsupportedFeatures unsupported) {
    this.lexer = lexer;
    this.shapes = shapes;
    this.options = options;
    this.unsupported = unsupported;
  }

  /**
   * The value of a constant, or a scalar that stands for all of an array. XLA takes a bare number
   * for an array's first element and leaves the rest zero, which few who write one can mean.
   */
  Literal constant(Shape shape) {
    int start = lexer.mark();
    if (!(shape instanceof ArrayShape array)
        || array.rank() == 0
        || "{.".indexOf(lexer.peek()) >= 0
        || atRepeatedShape(shape)) {
      return literal(shape);
    }
    ArrayLiteral scalar = ArrayLiteral.allocate(ArrayShape.of(array.type()));
    element(scalar, 0);
    if (array.elementCount() > 1 && !scalar.equals(ArrayLiteral.allocate(scalar.shape()))) {
      throw lexer.error(
          Fault.HLO_SYNTAX,
          start,
          "one number cannot fill " + array + ": write all in braces, or broadcast a scalar");
    }
    return scalar;
  }

  private Literal literal(Shape shape) {
    int start = lexer.mark();
    if (acceptEllipsis()) {
      return elided(shape, start);
    }
    if (atRepeatedShape(shape)) {
      Shape repeated = shapes.shapeOfLiteral();
      if (!repeated.matches(shape)) {
        throw lexer.error(Fault.HLO_INVALID, start, "expected a literal of shape " + shape);
      }
    }
    return switch (shape) {
      case ArrayShape array -> array(array);
      case TupleShape tuple -> tuple(tuple);
      case TokenShape _ -> {
        lexer.acceptKeyword("token");
        yield TokenLiteral.INSTANCE;
      }
    };
  }

  private boolean acceptEllipsis() {
    int start = lexer.mark();
    if (lexer.accept("...") || (lexer.accept('{') && lexer.accept("...") && lexer.accept('}'))) {
      return true;
    }
    lexer.seek(start);
    return false;
  }

  private Literal elided(Shape shape, int start) {
    if (options.elidedConstants().isEmpty()) {
      unsupported.add(
          start,
          "an elided constant {...}: dump with XLA_FLAGS=--xla_dump_large_constants=true, print"
              + " with as_hlo_text(print_large_constants=True), or set random to fill it in");
      return TokenLiteral.INSTANCE;
    }
    return Literal.assemble(
        shape, shape.leaves().stream().map(options.elidedConstants().get()).iterator());
  }

  // Older printers repeat the shape in front of the value.
  private boolean atRepeatedShape(Shape shape) {
    if (!(shape instanceof TupleShape)) {
      return lexer.peekAfterName() == '[';
    }
    int start = lexer.mark();
    int depth = 0;
    do {
      char c = lexer.peek();
      depth += c == '(' ? 1 : c == ')' ? -1 : 0;
      lexer.seek(Math.min(lexer.offset() + 1, lexer.offset() + lexer.remaining()));
    } while (depth > 0 && !lexer.atEnd());
    boolean valueFollows = lexer.peek() == '(';
    lexer.seek(start);
    return valueFollows;
  }

  private Literal tuple(TupleShape shape) {
    lexer.expect('(');
    List<Literal> elements = new ArrayList<>();
    for (Shape element : shape.elements()) {
      if (!elements.isEmpty()) {
        lexer.expect(',');
      }
      elements.add(literal(element));
    }
    lexer.expect(')');
    return new TupleLiteral(elements);
  }

  private Literal array(ArrayShape shape) {
    if (shape.elementCount() > lexer.remaining()) {
      throw lexer.error(
          Fault.HLO_SYNTAX,
          lexer.mark(),
          "expected "
              + shape.elementCount()
              + " values for "
              + shape
              + ", but the text is shorter");
    }
    ArrayLiteral literal = ArrayLiteral.allocate(shape);
    values(literal, 0, 0);
    return literal;
  }

  /** Reads one dimension's braces, and gives the position after the last that it filled. */
  private long values(ArrayLiteral literal, int dimension, long first) {
    ArrayShape shape = literal.shape();
    if (dimension == shape.rank()) {
      return element(literal, first);
    }
    lexer.expect('{');
    if (lexer.peek() == '}' && shape.elementCount() == 0) {
      lexer.expect('}');
      return first;
    }
    long size = shape.dimension(dimension);
    long position = first;
    for (long i = 0; i < size; i++) {
      if (i > 0 && !lexer.accept(',')) {
        throw lexer.expected("',' and more values: " + sizeOf(shape, dimension));
      }
      position = values(literal, dimension + 1, position);
    }
    lexer.accept(',');
    if (!lexer.accept('}')) {
      throw lexer.expected("'}': " + sizeOf(shape, dimension));
    }
    return position;
  }

  private static String sizeOf(ArrayShape shape, int dimension) {
    return "dimension " + dimension + " of " + shape + " has " + shape.dimension(dimension);
  }

  private long element(ArrayLiteral literal, long position) {
    ElementType type = literal.type();
    if (!type.isComplex()) {
      literal.setLong(position, bits(type));
      return position + 1;
    }
    lexer.expect('(');
    literal.setLong(position, bits(type.componentType()));
    lexer.expect(',');
    literal.setLong(position + 1, bits(type.componentType()));
    lexer.expect(')');
    return position + 2;
  }

  /** The bit pattern of one real number. */
  long bits(ElementType type) {
    int start = lexer.mark();
    String numeral = lexer.numeral();
    try {
      return type.isFloat() ? floatBits(type, numeral) : integer(type, numeral);
    } catch (NumberFormatException e) {
      lexer.seek(start);
      throw lexer.expected("a value in the range of " + type);
    }
  }

  private static long integer(ElementType type, String numeral) {
    if (type == ElementType.PRED && (numeral.equals("true") || numeral.equals("false"))) {
      return numeral.equals("true") ? 1 : 0;
    }
    boolean unsigned = type == ElementType.U64 && !numeral.startsWith("-");
    long value = unsigned ? Long.parseUnsignedLong(numeral) : Long.parseLong(numeral);
    if (type.wrap(value) != value) {
      throw new NumberFormatException();
    }
    return value;
  }

  private long floatBits(ElementType type, String numeral) {
    char last = numeral.isEmpty() ? Lexer.END : numeral.charAt(numeral.length() - 1);
    if (!Lexer.isDigit(last) && last != '.') {
      return nonFiniteBits(type, numeral);
    }
    double value =
        type == ElementType.F32 ? Float.parseFloat(numeral) : Double.parseDouble(numeral);
    long bits = FloatFormat.encode(type, value);
    double rounded = FloatFormat.decode(type, bits);
    // The narrowest float saturates where the others overflow.
    if (!Double.isFinite(rounded) || (type == ElementType.F4E2M1FN && Math.abs(value) >= 7)) {
      throw new NumberFormatException();
    }
    return bits;
  }

  private long nonFiniteBits(ElementType type, String numeral) {
    double sign = numeral.startsWith("-") ? -1 : 1;
    String word = numeral.substring(sign < 0 ? 1 : 0).toLowerCase(Locale.ROOT);
    if (word.equals("inf") || word.equals("infinity")) {
      return FloatFormat.encode(type, sign * Double.POSITIVE_INFINITY);
    }
    if (!word.equals("nan")) {
      throw new NumberFormatException();
    }
    long quiet = FloatFormat.encode(type, Math.copySign(Double.NaN, sign));
    if (lexer.adjacent() != '(') {
      return quiet;
    }
    lexer.expect("(0x");
    long payload = Long.parseLong(lexer.numeral(), 16);
    lexer.expect(')');
    long mask = nanPayloadMask(type);
    if (payload <= 0 || payload > mask) {
      throw new NumberFormatException();
    }
    return (quiet & ~mask) | payload;
  }

  /** The bits in which the NaNs of one sign differ; none if a type has only one. */
  static long nanPayloadMask(ElementType type) {
    int bits =
        switch (type) {
          case F64 -> 52;
          case F32 -> 23;
          default -> {
            FloatFormat format = FloatFormat.of(type);
            yield format.specials() == FloatFormat.Specials.IEEE ? format.mantissaBits() : 0;
          }
        };
    return (1L << bits) - 1;
  }
}
