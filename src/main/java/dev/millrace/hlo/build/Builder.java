package dev.millrace.hlo.build;

import static dev.millrace.hlo.Attributes.None.NONE;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Attributes.Pad.Padding;
import dev.millrace.hlo.Attributes.Slice.Range;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Origin;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.hlo.verify.ShapeInference;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.FloatFormat;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * Makes instructions in a draft, under one name and origin: those of what they stand for. An
 * operation that would do nothing returns its operand. {@link ShapeInference} gives each shape that
 * follows from the operands, and throws {@link MillraceException} at those that do not fit.
 */
public record Builder(Draft draft, String name, Origin origin) {
  public Builder(Draft draft, Instruction source) {
    this(draft, source.name(), source.origin());
  }

  /** A builder in the same draft, for what a reader has found under another name. */
  public Builder named(String otherName, Origin otherOrigin) {
    return new Builder(draft, otherName, otherOrigin);
  }

  /** A builder in the same draft, for what stands in for another instruction. */
  public Builder standingFor(Instruction other) {
    return new Builder(draft, other);
  }

  public boolean isShared(Instruction instruction) {
    return draft.isShared(instruction);
  }

  public Instruction add(Instruction instruction) {
    return draft.add(instruction);
  }

  /** An instruction of a declared shape, which only the verifier checks. */
  public Instruction make(
      Opcode opcode, Shape shape, List<Instruction> operands, Attributes attributes) {
    return add(new Instruction(name, opcode, shape, operands, attributes, origin));
  }

  public Instruction make(Opcode opcode, List<Instruction> operands, Attributes attributes) {
    return make(opcode, infer(opcode, operands, attributes), operands, attributes);
  }

  private static Shape infer(Opcode opcode, List<Instruction> operands, Attributes attributes) {
    return infer(opcode, () -> ShapeInference.infer(opcode, operands, attributes));
  }

  private static Shape infer(Opcode opcode, Supplier<Shape> inference) {
    try {
      return inference.get();
    } catch (MillraceException e) {
      throw new MillraceException(
          e.fault(), "in the " + opcode + " that it stands for: " + e.getMessage(), e);
    }
  }

  public Instruction parameter(int number, Shape shape) {
    return make(Opcode.PARAMETER, shape, List.of(), new Attributes.Parameter(number));
  }

  /** The same elementwise operation on other operands, whose dimensions it takes. */
  public Instruction repeat(Instruction elementwise, List<Instruction> operands) {
    ArrayShape shape = operands.getLast().arrayShape().withType(elementwise.arrayShape().type());
    return add(elementwise.withOperands(operands).withShape(shape));
  }

  public Computation computation(
      String title, List<Shape> shapes, BiFunction<Builder, List<Instruction>, Instruction> body) {
    Builder inner = new Builder(new Draft(), name, origin);
    List<Instruction> parameters = new ArrayList<>();
    shapes.forEach(shape -> parameters.add(inner.parameter(parameters.size(), shape)));
    return inner.draft.finish(title, body.apply(inner, parameters));
  }

  /** Builds a loop from functions of its variables, and returns their final values. */
  public List<Instruction> loop(
      List<Instruction> initial,
      BiFunction<Builder, List<Instruction>, Instruction> test,
      BiFunction<Builder, List<Instruction>, List<Instruction>> step) {
    Instruction state = tuple(initial);
    List<Shape> signature = List.of(state.shape());
    Computation condition =
        computation("condition", signature, (b, p) -> test.apply(b, b.unpack(p.getFirst())));
    Computation body =
        computation("body", signature, (b, p) -> b.tuple(step.apply(b, b.unpack(p.getFirst()))));
    return unpack(make(Opcode.WHILE, List.of(state), new Attributes.While(condition, body)));
  }

  /** Copies a computation's instructions here, and returns its result. */
  public Instruction inline(Computation callee, List<Instruction> arguments) {
    return inline(callee, arguments, Map.of());
  }

  /** The same, with the values of some of its instructions given. */
  public Instruction inline(
      Computation callee, List<Instruction> arguments, Map<Instruction, Instruction> given) {
    Map<Instruction, Instruction> copies = new HashMap<>(given);
    for (Instruction original : callee.instructions()) {
      if (original.attributes() instanceof Attributes.Parameter(int number)) {
        copies.put(original, arguments.get(number));
      } else if (!given.containsKey(original)) {
        copies.put(original, copy(original, copies));
      }
    }
    return copies.getOrDefault(callee.root(), callee.root());
  }

  /** A distinct instruction like the original, reading the copies of its operands. */
  public Instruction copy(Instruction original, Map<Instruction, Instruction> copies) {
    List<Instruction> operands = new ArrayList<>(original.operands());
    operands.replaceAll(operand -> copies.getOrDefault(operand, operand));
    if (original.attributes() instanceof Attributes.TupleIndex(int index)) {
      return standingFor(original).element(operands.getFirst(), index);
    }
    return standingFor(original)
        .make(original.opcode(), original.shape(), operands, original.attributes());
  }

  public Instruction tuple(List<Instruction> elements) {
    return make(Opcode.TUPLE, new TupleShape(shapesOf(elements)), elements, NONE);
  }

  public Instruction element(Instruction tuple, int index) {
    return tuple.opcode() == Opcode.TUPLE && index < tuple.operands().size()
        ? tuple.operand(index)
        : make(Opcode.GET_TUPLE_ELEMENT, List.of(tuple), new Attributes.TupleIndex(index));
  }

  /** A tuple's elements, or any other value alone: how variadic operations give results. */
  public List<Instruction> unpack(Instruction value) {
    return value.shape() instanceof TupleShape(List<Shape> elements)
        ? IntStream.range(0, elements.size()).mapToObj(i -> element(value, i)).toList()
        : List.of(value);
  }

  /** The inverse of {@link #unpack}, for a value nested like {@code shape}. */
  public Instruction pack(Shape shape, List<Instruction> values) {
    return shape instanceof TupleShape ? tuple(values) : values.getFirst();
  }

  public Instruction constant(ArrayLiteral value) {
    return make(Opcode.CONSTANT, value.shape(), List.of(), new Attributes.Constant(value));
  }

  /** An integer, or a float's bit pattern. */
  public Instruction scalar(ElementType type, long bits) {
    ArrayLiteral scalar = ArrayLiteral.allocate(ArrayShape.of(type));
    scalar.setLong(0, bits);
    return constant(scalar);
  }

  /** An array filled with an integer, or with a float's bit pattern. */
  public Instruction filled(ArrayShape shape, long bits) {
    return splat(scalar(shape.type(), bits), shape.dimensions());
  }

  /** An array of any type filled with a real number, which an integer type truncates. */
  public Instruction filledWithReal(ArrayShape shape, double value) {
    ElementType part = shape.type().componentType();
    return filled(shape, part.isFloat() ? FloatFormat.encode(part, value) : (long) value);
  }

  public Instruction zeros(Shape shape) {
    return switch (shape) {
      case ArrayShape array when array.elementCount() == 0 ->
          constant(ArrayLiteral.allocate(array));
      case ArrayShape array -> filled(array, 0);
      case TupleShape tuple -> tuple(tuple.elements().stream().map(this::zeros).toList());
      case TokenShape token -> make(Opcode.AFTER_ALL, token, List.of(), NONE);
    };
  }

  public Instruction iota(ArrayShape shape, int dimension) {
    return make(Opcode.IOTA, shape, List.of(), new Attributes.Dimension(dimension));
  }

  /** An elementwise operation, whose scalar operands are spread over the others. */
  public Instruction apply(Opcode opcode, Instruction... operands) {
    return make(opcode, spread(operands), NONE);
  }

  private List<Instruction> spread(Instruction... operands) {
    for (Instruction widest : operands) {
      if (widest.shape() instanceof ArrayShape array && array.rank() > 0) {
        List<Instruction> all = Arrays.asList(operands.clone());
        all.replaceAll(it -> sizesOf(it).isEmpty() ? splat(it, array.dimensions()) : it);
        return all;
      }
    }
    return List.of(operands);
  }

  public Instruction scaled(Instruction array, double factor) {
    return factor == 1
        ? array
        : apply(Opcode.MULTIPLY, array, filledWithReal(array.arrayShape(), factor));
  }

  /** An array times the one element of another, in the array's type. */
  public Instruction scaled(Instruction array, Instruction factor) {
    return apply(
        Opcode.MULTIPLY, array, convert(reshape(factor, List.of()), array.arrayShape().type()));
  }

  public Instruction apply(Opcode opcode, Instruction left, long right) {
    return apply(opcode, left, filled(left.arrayShape(), right));
  }

  public Instruction compare(Direction direction, Instruction left, Instruction right) {
    return compare(new Attributes.Compare(direction, false), left, right);
  }

  public Instruction compare(Direction direction, Instruction left, long right) {
    return compare(direction, left, filled(left.arrayShape(), right));
  }

  public Instruction compare(Attributes.Compare how, Instruction left, Instruction right) {
    return make(Opcode.COMPARE, spread(left, right), how);
  }

  public Instruction select(Instruction predicate, Instruction onTrue, Instruction onFalse) {
    return apply(Opcode.SELECT, predicate, onTrue, onFalse);
  }

  /** The branch that a conditional takes: true is the first, and a number out of range the last. */
  public Instruction branchNumber(Instruction selector, int branches) {
    return selector.arrayShape().type() == ElementType.PRED
        ? convert(apply(Opcode.NOT, selector), ElementType.U32)
        : apply(Opcode.MINIMUM, convert(selector, ElementType.U32), branches - 1);
  }

  public Instruction convert(Instruction operand, ElementType type) {
    return operand.arrayShape().type() == type
        ? operand
        : make(Opcode.CONVERT, operand.arrayShape().withType(type), List.of(operand), NONE);
  }

  public Instruction bitcastConvert(Instruction operand, ArrayShape shape) {
    return operand.shape().matches(shape)
        ? operand
        : make(Opcode.BITCAST_CONVERT, shape, List.of(operand), NONE);
  }

  public Instruction reshape(Instruction operand, List<Long> sizes) {
    return sizesOf(operand).equals(sizes)
        ? operand
        : make(Opcode.RESHAPE, resized(operand, sizes), List.of(operand), NONE);
  }

  public Instruction transpose(Instruction operand, List<Integer> permutation) {
    return Axes.isSorted(permutation)
        ? operand
        : make(Opcode.TRANSPOSE, List.of(operand), new Attributes.Dimensions(permutation));
  }

  public Instruction reverse(Instruction operand, List<Integer> dimensions) {
    return dimensions.isEmpty()
        ? operand
        : make(Opcode.REVERSE, List.of(operand), new Attributes.Dimensions(dimensions));
  }

  /** A broadcast with ascending dimensions, after a transpose if those given are not. */
  public Instruction broadcast(Instruction operand, List<Long> sizes, List<Integer> dimensions) {
    List<Integer> ascending = Axes.sorted(dimensions);
    Instruction ordered = transpose(operand, Axes.positionsIn(dimensions, ascending));
    Attributes kept = new Attributes.Dimensions(ascending);
    return dimensions.size() == sizes.size() && sizesOf(ordered).equals(sizes)
        ? ordered
        : make(Opcode.BROADCAST, resized(operand, sizes), List.of(ordered), kept);
  }

  public Instruction splat(Instruction scalar, List<Long> sizes) {
    return broadcast(scalar, sizes, List.of());
  }

  public Instruction slice(Instruction operand, List<Range> ranges) {
    Attributes slice = new Attributes.Slice(ranges);
    Shape shape = infer(Opcode.SLICE, List.of(operand), slice);
    return sizesOf(operand).equals(shape.asArray().dimensions())
        ? operand
        : make(Opcode.SLICE, shape, List.of(operand), slice);
  }

  public Instruction slice(Instruction operand, int dimension, long start, long limit) {
    List<Range> whole = sizesOf(operand).stream().map(size -> new Range(0, size, 1)).toList();
    return slice(operand, Axes.splice(whole, dimension, List.of(new Range(start, limit, 1))));
  }

  public Instruction dynamicSlice(Instruction operand, List<Instruction> starts, List<Long> sizes) {
    Attributes slice = new Attributes.DynamicSlice(List.copyOf(sizes));
    return make(Opcode.DYNAMIC_SLICE, Axes.join(List.of(operand), starts), slice);
  }

  public Instruction dynamicUpdate(
      Instruction array, Instruction update, List<Instruction> starts) {
    return make(Opcode.DYNAMIC_UPDATE_SLICE, Axes.join(List.of(array, update), starts), NONE);
  }

  public Instruction pad(Instruction operand, Instruction value, List<Padding> paddings) {
    return paddings.stream().allMatch(new Padding(0, 0, 0)::equals)
        ? operand
        : make(Opcode.PAD, List.of(operand, value), new Attributes.Pad(List.copyOf(paddings)));
  }

  public Instruction pad(
      Instruction operand, Instruction value, int dimension, long low, long high) {
    List<Padding> none = Collections.nCopies(sizesOf(operand).size(), new Padding(0, 0, 0));
    return pad(operand, value, Axes.splice(none, dimension, List.of(new Padding(low, high, 0))));
  }

  public Instruction concatenate(List<Instruction> pieces, int dimension) {
    return pieces.size() == 1
        ? pieces.getFirst()
        : make(Opcode.CONCATENATE, pieces, new Attributes.Dimension(dimension));
  }

  public Instruction dot(Instruction lhs, Instruction rhs, Attributes.Dot dot, ElementType type) {
    return product(Opcode.DOT, List.of(lhs, rhs), dot, type);
  }

  /** A dot or a convolution that accumulates in the given type. */
  public Instruction product(
      Opcode opcode, List<Instruction> operands, Attributes attributes, ElementType type) {
    Shape shape = infer(opcode, () -> ShapeInference.infer(opcode, operands, attributes, type));
    return make(opcode, shape, operands, attributes);
  }

  public List<Instruction> reduce(
      List<Instruction> inputs,
      List<Instruction> initial,
      List<Integer> dimensions,
      Computation reducer) {
    Attributes reduce = new Attributes.Reduce(dimensions, reducer);
    return unpack(make(Opcode.REDUCE, Axes.join(inputs, initial), reduce));
  }

  /** Reduces one array with a binary opcode. */
  public Instruction reduce(
      Opcode opcode, Instruction input, Instruction initial, List<Integer> dimensions) {
    Computation reducer = combiner(opcode, initial.arrayShape());
    return reduce(List.of(input), List.of(initial), dimensions, reducer).getFirst();
  }

  public Instruction sum(Instruction operand, List<Integer> dimensions) {
    return reduce(Opcode.ADD, operand, scalar(operand.arrayShape().type(), 0), dimensions);
  }

  public Computation combiner(Opcode opcode, ArrayShape scalar) {
    return computation(
        opcode.toString(), List.of(scalar, scalar), (b, p) -> b.apply(opcode, p.get(0), p.get(1)));
  }

  public List<Instruction> reduceWindow(
      List<Instruction> inputs,
      List<Instruction> initial,
      List<WindowDimension> window,
      Computation reducer) {
    Attributes reduce = new Attributes.ReduceWindow(window, reducer);
    return unpack(make(Opcode.REDUCE_WINDOW, Axes.join(inputs, initial), reduce));
  }

  public List<Instruction> sort(List<Instruction> operands, Attributes.Sort sort) {
    return unpack(make(Opcode.SORT, operands, sort));
  }

  public static ArrayShape resized(Instruction array, List<Long> sizes) {
    return ArrayShape.of(array.arrayShape().type(), sizes);
  }

  public static List<Long> sizesOf(Instruction array) {
    return array.arrayShape().dimensions();
  }

  public static List<Shape> shapesOf(List<Instruction> values) {
    return values.stream().map(Instruction::shape).toList();
  }

  /** The attribute of a broadcast, transpose or reverse. */
  public static List<Integer> dimensionsOf(Instruction instruction) {
    return instruction.attributes(Attributes.Dimensions.class).dimensions();
  }
}
