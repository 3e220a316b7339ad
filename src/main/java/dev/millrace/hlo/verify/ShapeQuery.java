package dev.millrace.hlo.verify;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * An instruction as a shape rule sees it. Each accessor checks what it assumes.
 *
 * @param declared the shape that the text gives, if it gives one
 */
record ShapeQuery(
    Opcode opcode, List<Instruction> operands, Attributes attributes, @Nullable Shape declared) {
  private static final int LONGEST_MESSAGE = 2000;

  int count() {
    return operands.size();
  }

  void arity(int expected) {
    require(count() == expected, "expected %d operand(s), not %d", expected, count());
  }

  Shape shape(int index) {
    require(index < count(), "expected at least %d operand(s), not %d", index + 1, count());
    return operands.get(index).shape();
  }

  List<Shape> shapes() {
    return operands.stream().map(Instruction::shape).toList();
  }

  ArrayShape array(int index) {
    Shape shape = shape(index);
    require(shape instanceof ArrayShape, "operand %d must be an array, not %s", index, shape);
    return shape.asArray();
  }

  /** The operand of an opcode that takes one array. */
  ArrayShape onlyArray() {
    arity(1);
    return array(0);
  }

  /** A run of at least one operand, all with the same dimensions. */
  List<ArrayShape> alignedArrays(int from, int to) {
    ArrayShape first = array(from);
    List<ArrayShape> arrays = IntStream.range(from, to).mapToObj(this::array).toList();
    for (int i = from; i < to; i++) {
      expectOperand(i, first.withType(array(i).type()));
    }
    return arrays;
  }

  <A extends Attributes> A attributes(Class<A> kind) {
    require(kind.isInstance(attributes), "expected attributes of kind %s", kind.getSimpleName());
    return kind.cast(attributes);
  }

  /** The declared shape, for an opcode whose operands do not decide it. */
  Shape result() {
    if (declared == null) {
      throw failure(Fault.HLO_INVALID, "its shape cannot be inferred and must be written");
    }
    return declared;
  }

  ArrayShape resultArray() {
    require(result() instanceof ArrayShape, "its shape must be an array, not %s", result());
    return result().asArray();
  }

  /** The declared tuple's elements, of which there are at least {@code least}. */
  List<Shape> resultElements(int least) {
    return elements("its shape", result(), least);
  }

  List<Shape> elements(String what, Shape shape, int least) {
    List<Shape> elements = shape instanceof TupleShape tuple ? tuple.elements() : List.of();
    require(
        elements.size() >= least,
        "%s must be a tuple of at least %d element(s), not %s",
        what,
        least,
        shape);
    return elements;
  }

  void expectOperand(int index, Shape wanted) {
    if (!compatible(shape(index), wanted)) {
      expect("operand " + index + " '" + operands.get(index).name() + "'", shape(index), wanted);
    }
  }

  void expect(String what, Shape actual, Shape wanted) {
    require(compatible(actual, wanted), "%s is %s, but %s is expected", what, actual, wanted);
  }

  void expectDimension(String what, int dimension, int rank) {
    require(
        dimension >= 0 && dimension < rank,
        "%s names dimension %d, but the rank is %d",
        what,
        dimension,
        rank);
  }

  /** Checks that the lists, taken together, name dimensions of a rank and none of them twice. */
  @SafeVarargs
  final void expectDimensions(String what, int rank, List<Integer>... lists) {
    BitSet seen = new BitSet();
    for (List<Integer> list : lists) {
      for (int dimension : list) {
        expectDimension(what, dimension, rank);
        require(!seen.get(dimension), "%s names dimension %d twice", what, dimension);
        seen.set(dimension);
      }
    }
  }

  void expectLength(String what, List<?> list, int length) {
    require(list.size() == length, "%s must have %d entries, not %d", what, length, list.size());
  }

  /** Keeps a size, stride or padding so small that sums of a few cannot overflow. */
  void expectRange(String what, long value, long least) {
    expectRange(what, value, least, ArrayShape.MAX_BYTES);
  }

  void expectRange(String what, long value, long least, long most) {
    require(
        value >= least && value <= most,
        "%s must be from %d to %d, not %d",
        what,
        least,
        most,
        value);
  }

  /** Checks a callee's parameters, and gives the shape that it returns. */
  Shape call(Computation callee, List<? extends Shape> arguments) {
    List<Instruction> parameters = callee.parameters();
    require(
        parameters.size() == arguments.size(),
        "computation '%s' must take %d parameter(s), not %d",
        callee,
        arguments.size(),
        parameters.size());
    for (int i = 0; i < parameters.size(); i++) {
      expect(
          "parameter " + i + " of '" + callee + "'", parameters.get(i).shape(), arguments.get(i));
    }
    return callee.root().shape();
  }

  void call(Computation callee, List<? extends Shape> arguments, Shape result) {
    expect("the result of '" + callee + "'", call(callee, arguments), result);
  }

  /** Checks a computation that runs once per element, in no stated order. */
  void apply(Computation callee, List<ElementType> parameters, List<ElementType> results) {
    call(callee, scalars(parameters), oneOrTuple(scalars(results)));
    if (callee.hasEffect()) {
      throw failure(
          Fault.UNSUPPORTED,
          "'"
              + callee
              + "' runs per element, so it cannot hold feeds, collectives, rng or callbacks");
    }
  }

  // The annotation that the check asks for is not on the class path.
  @SuppressWarnings("AnnotateFormatMethod")
  void require(boolean holds, String format, Object... arguments) {
    if (!holds) {
      throw failure(Fault.HLO_INVALID, String.format(format, arguments));
    }
  }

  static MillraceException failure(Fault fault, String message) {
    return new MillraceException(
        fault,
        message.length() > LONGEST_MESSAGE
            ? message.substring(0, LONGEST_MESSAGE) + "..."
            : message);
  }

  static Shape oneOrTuple(List<? extends Shape> shapes) {
    return shapes.size() == 1 ? shapes.getFirst() : new TupleShape(List.copyOf(shapes));
  }

  static List<Long> sizes(ArrayShape shape, List<Integer> dimensions) {
    return dimensions.stream().map(shape::dimension).toList();
  }

  private static List<ArrayShape> scalars(List<ElementType> types) {
    return types.stream().map(ArrayShape::of).toList();
  }

  // As in XLA, a dimension's bound must agree, but not whether it is marked as dynamic.
  private static boolean compatible(Shape one, Shape other) {
    if (one instanceof ArrayShape a && other instanceof ArrayShape b) {
      return a.type() == b.type() && a.dimensions().equals(b.dimensions());
    }
    if (one instanceof TupleShape(List<Shape> a) && other instanceof TupleShape(List<Shape> b)) {
      return a.size() == b.size()
          && IntStream.range(0, a.size()).allMatch(i -> compatible(a.get(i), b.get(i)));
    }
    return one.equals(other);
  }
}
