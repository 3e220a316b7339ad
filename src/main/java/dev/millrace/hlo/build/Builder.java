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
import dev.millrace.hlo.WindowDimension;
import dev.millrace.hlo.analysis.DotSide;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.stream.IntStream;

/**
 * Makes instructions in a draft, working out their shapes. They take the name and origin of the
 * instruction that they stand in for. An operation that would do nothing returns its operand.
 */
public final class Builder {
  private final Draft draft;
  private final Instruction source;

  public Builder(Draft draft, Instruction source) {
    this.draft = draft;
    this.source = source;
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

  public Instruction make(
      Opcode opcode, Shape shape, List<Instruction> operands, Attributes attributes) {
    return add(
        new Instruction(source.name(), opcode, shape, operands, attributes, source.origin()));
  }

  /** The same elementwise operation on other operands, whose dimensions it takes. */
  public Instruction repeat(Instruction elementwise, List<Instruction> operands) {
    ArrayShape shape = operands.getLast().arrayShape().withType(elementwise.arrayShape().type());
    return add(elementwise.withOperands(operands).withShape(shape));
  }

  public Computation computation(
      String name, List<Shape> shapes, BiFunction<Builder, List<Instruction>, Instruction> body) {
    Draft inner = new Draft();
    Builder builder = new Builder(inner, source);
    List<Instruction> parameters = new ArrayList<>();
    for (Shape shape : shapes) {
      Attributes number = new Attributes.Parameter(parameters.size());
      parameters.add(builder.make(Opcode.PARAMETER, shape, List.of(), number));
    }
    return inner.finish(name, body.apply(builder, parameters));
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
    if (tuple.opcode() == Opcode.TUPLE) {
      return tuple.operand(index);
    }
    Shape shape = ((TupleShape) tuple.shape()).elements().get(index);
    return make(Opcode.GET_TUPLE_ELEMENT, shape, List.of(tuple), new Attributes.TupleIndex(index));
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

  /** An array filled with an integer, or with a float's bit pattern. */
  public Instruction filled(ArrayShape shape, long bits) {
    ArrayLiteral scalar = ArrayLiteral.allocate(ArrayShape.of(shape.type()));
    scalar.setLong(0, bits);
    return splat(constant(scalar), shape.dimensions());
  }

  /** A float or complex array filled with a real number. */
  public Instruction filledWithReal(ArrayShape shape, double value) {
    ArrayLiteral scalar = ArrayLiteral.allocate(ArrayShape.of(shape.type()));
    scalar.setDouble(0, value);
    return splat(constant(scalar), shape.dimensions());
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

  /** An elementwise operation whose result has the shape of its last operand. */
  public Instruction apply(Opcode opcode, Instruction... operands) {
    return make(opcode, operands[operands.length - 1].shape(), List.of(operands), NONE);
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
    ArrayShape shape = left.arrayShape().withType(ElementType.PRED);
    return make(Opcode.COMPARE, shape, List.of(left, right), how);
  }

  public Instruction select(Instruction predicate, Instruction onTrue, Instruction onFalse) {
    return apply(Opcode.SELECT, predicate, onTrue, onFalse);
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
    return sizesOf(operand).equals(sizes) ? operand : move(Opcode.RESHAPE, operand, sizes, NONE);
  }

  public Instruction transpose(Instruction operand, List<Integer> permutation) {
    if (Axes.isSorted(permutation)) {
      return operand;
    }
    List<Long> sizes = Axes.pick(sizesOf(operand), permutation);
    return move(Opcode.TRANSPOSE, operand, sizes, new Attributes.Dimensions(permutation));
  }

  public Instruction reverse(Instruction operand, List<Integer> dimensions) {
    return dimensions.isEmpty()
        ? operand
        : move(Opcode.REVERSE, operand, sizesOf(operand), new Attributes.Dimensions(dimensions));
  }

  /** A broadcast with ascending dimensions, after a transpose if those given are not. */
  public Instruction broadcast(Instruction operand, List<Long> sizes, List<Integer> dimensions) {
    List<Integer> ascending = Axes.sorted(dimensions);
    Instruction ordered = transpose(operand, Axes.positionsIn(dimensions, ascending));
    return sizesOf(ordered).equals(sizes)
        ? ordered
        : move(Opcode.BROADCAST, ordered, sizes, new Attributes.Dimensions(ascending));
  }

  public Instruction splat(Instruction scalar, List<Long> sizes) {
    return broadcast(scalar, sizes, List.of());
  }

  public Instruction slice(Instruction operand, List<Range> ranges) {
    List<Long> sizes =
        ranges.stream().map(r -> Math.ceilDiv(r.limit() - r.start(), r.stride())).toList();
    return sizesOf(operand).equals(sizes)
        ? operand
        : move(Opcode.SLICE, operand, sizes, new Attributes.Slice(ranges));
  }

  public Instruction slice(Instruction operand, int dimension, long start, long limit) {
    List<Range> whole = sizesOf(operand).stream().map(size -> new Range(0, size, 1)).toList();
    return slice(operand, Axes.splice(whole, dimension, List.of(new Range(start, limit, 1))));
  }

  public Instruction dynamicSlice(Instruction operand, List<Instruction> starts, List<Long> sizes) {
    return make(
        Opcode.DYNAMIC_SLICE,
        resized(operand, sizes),
        Axes.join(List.of(operand), starts),
        new Attributes.DynamicSlice(List.copyOf(sizes)));
  }

  public Instruction pad(Instruction operand, Instruction value, List<Padding> paddings) {
    if (paddings.stream().allMatch(new Padding(0, 0, 0)::equals)) {
      return operand;
    }
    List<Long> sizes = new ArrayList<>();
    for (Padding padding : paddings) {
      long size = operand.arrayShape().dimension(sizes.size());
      sizes.add(padding.low() + size + Math.max(size - 1, 0) * padding.interior() + padding.high());
    }
    Attributes attributes = new Attributes.Pad(List.copyOf(paddings));
    return make(Opcode.PAD, resized(operand, sizes), List.of(operand, value), attributes);
  }

  public Instruction pad(
      Instruction operand, Instruction value, int dimension, long low, long high) {
    List<Padding> none = Collections.nCopies(sizesOf(operand).size(), new Padding(0, 0, 0));
    return pad(operand, value, Axes.splice(none, dimension, List.of(new Padding(low, high, 0))));
  }

  public Instruction concatenate(List<Instruction> pieces, int dimension) {
    Instruction first = pieces.getFirst();
    if (pieces.size() == 1) {
      return first;
    }
    long total = pieces.stream().mapToLong(piece -> sizesOf(piece).get(dimension)).sum();
    ArrayShape shape = resized(first, Axes.splice(sizesOf(first), dimension, List.of(total)));
    return make(Opcode.CONCATENATE, shape, pieces, new Attributes.Dimension(dimension));
  }

  public Instruction dot(Instruction lhs, Instruction rhs, Attributes.Dot dot, ElementType type) {
    List<Long> sizes =
        Axes.join(
            Axes.pick(sizesOf(lhs), dot.lhsBatch()),
            Axes.pick(sizesOf(lhs), DotSide.left(lhs, dot).free()),
            Axes.pick(sizesOf(rhs), DotSide.right(rhs, dot).free()));
    return make(Opcode.DOT, ArrayShape.of(type, sizes), List.of(lhs, rhs), dot);
  }

  public List<Instruction> reduce(
      List<Instruction> inputs,
      List<Instruction> initial,
      List<Integer> dimensions,
      Computation reducer) {
    List<Long> sizes = sizesOf(inputs.getFirst());
    return variadic(
        Opcode.REDUCE,
        initial,
        Axes.pick(sizes, Axes.except(sizes.size(), dimensions)),
        Axes.join(inputs, initial),
        new Attributes.Reduce(dimensions, reducer));
  }

  public Instruction sum(Instruction operand, List<Integer> dimensions) {
    ArrayShape scalar = ArrayShape.of(operand.arrayShape().type());
    return reduce(
            List.of(operand), List.of(zeros(scalar)), dimensions, combiner(Opcode.ADD, scalar))
        .getFirst();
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
    List<Long> sizes = sizesOf(inputs.getFirst());
    return variadic(
        Opcode.REDUCE_WINDOW,
        initial,
        Axes.range(sizes.size()).stream().map(d -> window.get(d).outputSize(sizes.get(d))).toList(),
        Axes.join(inputs, initial),
        new Attributes.ReduceWindow(window, reducer));
  }

  public List<Instruction> sort(List<Instruction> operands, Attributes.Sort sort) {
    return variadic(Opcode.SORT, operands, sizesOf(operands.getFirst()), operands, sort);
  }

  private List<Instruction> variadic(
      Opcode opcode,
      List<Instruction> typed,
      List<Long> sizes,
      List<Instruction> operands,
      Attributes attributes) {
    List<Shape> shapes = typed.stream().<Shape>map(value -> resized(value, sizes)).toList();
    Shape shape = shapes.size() == 1 ? shapes.getFirst() : new TupleShape(shapes);
    return unpack(make(opcode, shape, operands, attributes));
  }

  private Instruction move(
      Opcode opcode, Instruction operand, List<Long> sizes, Attributes attributes) {
    return make(opcode, resized(operand, sizes), List.of(operand), attributes);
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
