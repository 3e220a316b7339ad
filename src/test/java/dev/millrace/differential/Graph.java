package dev.millrace.differential;

import static dev.millrace.hlo.Attributes.None.NONE;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Origin;
import dev.millrace.hlo.verify.ShapeInference;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.stream.IntStream;

/** One computation in the making, with the values that later steps may use. */
final class Graph {
  private static final int LARGEST_CONSTANT = 2000;

  final Dice dice;
  private final List<Function<Graph, List<Value>>> steps;
  private final int depth;
  private final List<Instruction> instructions = new ArrayList<>();
  private final List<Value> pool = new ArrayList<>();
  private final List<Literal> arguments = new ArrayList<>();

  Graph(Dice dice, List<Function<Graph, List<Value>>> steps) {
    this(dice, steps, 0);
  }

  private Graph(Dice dice, List<Function<Graph, List<Value>>> steps, int depth) {
    this.dice = dice;
    this.steps = steps;
    this.depth = depth;
  }

  /** An empty graph for a computation that this one calls. */
  Graph inner() {
    return new Graph(dice, steps, depth + 1);
  }

  /** Takes some random steps, or fewer if most of them do not fit. */
  void grow(int count) {
    int done = 0;
    for (int attempt = 0; done < count && attempt < 10 * count; attempt++) {
      done += step() ? 1 : 0;
    }
  }

  private boolean step() {
    try {
      dice.pick(steps).apply(this).forEach(this::offer);
      return true;
    } catch (Discarded e) {
      return false;
    } catch (MillraceException e) {
      // An empty array passes every limit on elements, however long its other dimensions grow.
      if (e.fault() != Fault.TOO_LARGE) {
        throw e;
      }
      return false;
    }
  }

  Set<Instruction> ancestors(Value value) {
    Set<Instruction> ancestors = Pruning.needed(instructions, value.instruction());
    ancestors.remove(value.instruction());
    return ancestors;
  }

  /** How many computations lie above this one. Only the entry, at 0, can gain parameters. */
  int depth() {
    return depth;
  }

  List<Value> pool() {
    return pool;
  }

  List<Literal> arguments() {
    return arguments;
  }

  Value offer(Value value) {
    pool.add(value);
    return value;
  }

  Computation finish(Instruction root) {
    return Pruning.finish("computation", instructions, root);
  }

  Instruction emit(
      Opcode opcode,
      Shape shape,
      List<Instruction> operands,
      Attributes attributes,
      Agreement how) {
    Discarded.unless(
        shape.leaves().stream()
            .allMatch(leaf -> leaf.elementCount() <= 2 * dice.mostElements() && leaf.rank() <= 6));
    String name = how.prefix() + "." + instructions.size();
    instructions.add(new Instruction(name, opcode, shape, operands, attributes, Origin.NONE));
    return instructions.getLast();
  }

  Instruction emit(Opcode opcode, List<Instruction> operands, Attributes attributes) {
    return emit(opcode, infer(opcode, operands, attributes), operands, attributes, Agreement.EQUAL);
  }

  /** An operation whose results are no larger, and no less exact, than its operands. */
  Value move(Opcode opcode, Shape shape, List<Value> operands, Attributes attributes) {
    return compute(opcode, shape, operands, attributes, largest(operands), Agreement.EXACT)
        .getFirst();
  }

  Value move(Opcode opcode, List<Value> operands, Attributes attributes) {
    return compute(opcode, operands, attributes, largest(operands), Agreement.EXACT).getFirst();
  }

  List<Value> compute(
      Opcode opcode, List<Value> operands, Attributes attributes, double bound, Agreement best) {
    Shape shape = infer(opcode, instructions(operands), attributes);
    return compute(opcode, shape, operands, attributes, bound, best);
  }

  /** An operation's array, or the elements of its tuple. */
  List<Value> compute(
      Opcode opcode,
      Shape shape,
      List<Value> operands,
      Attributes attributes,
      double bound,
      Agreement best) {
    Agreement how =
        operands.stream()
            .filter(Value::isInexact)
            .map(Value::agreement)
            .reduce(best, Agreement::weakest);
    return unpack(emit(opcode, shape, instructions(operands), attributes, how), bound);
  }

  List<Value> unpack(Instruction made, double bound) {
    Agreement how = Agreement.of(made);
    if (!(made.shape() instanceof TupleShape(List<Shape> elements))) {
      return List.of(new Value(made, bound, how));
    }
    List<Value> values = new ArrayList<>();
    for (int i = 0; i < elements.size(); i++) {
      Attributes index = new Attributes.TupleIndex(i);
      values.addAll(
          unpack(
              emit(Opcode.GET_TUPLE_ELEMENT, elements.get(i), List.of(made), index, how), bound));
    }
    return values;
  }

  Instruction tuple(List<Value> values) {
    return emit(Opcode.TUPLE, instructions(values), NONE);
  }

  Value apply(Opcode opcode, Value... operands) {
    return move(opcode, Arrays.asList(operands), NONE);
  }

  Value compare(Direction direction, Value left, Value right) {
    return move(Opcode.COMPARE, List.of(left, right), new Attributes.Compare(direction, false));
  }

  Value convert(Value value, ElementType type) {
    if (value.type() == type) {
      return value;
    }
    Value real = value.type().isComplex() && !type.isComplex() ? apply(Opcode.REAL, value) : value;
    // Complex arithmetic on NaN and infinities has more than one right answer.
    Value from = type.isComplex() && real.type().isFloat() ? convert(real, ElementType.S8) : real;
    // Rounding may go up, and the coarsest type doubles.
    double bound = from.isInexact() ? from.bound() : Math.scalb(1.0, from.type().bits());
    return compute(
            Opcode.CONVERT,
            from.shape().withType(type).withoutLayout(),
            List.of(from),
            NONE,
            type.bits() < Integer.SIZE ? 2 * bound : bound,
            Agreement.EXACT)
        .getFirst();
  }

  Value reshape(Value value, List<Long> sizes) {
    return move(Opcode.RESHAPE, ArrayShape.of(value.type(), sizes), List.of(value), NONE);
  }

  Value broadcast(Value value, List<Long> sizes, List<Integer> dimensions) {
    return sizes.isEmpty()
        ? value
        : move(
            Opcode.BROADCAST,
            ArrayShape.of(value.type(), sizes),
            List.of(value),
            new Attributes.Dimensions(dimensions));
  }

  Value iota(ElementType type, List<Long> sizes, int dimension) {
    Discarded.unless(type != ElementType.PRED);
    Attributes along = new Attributes.Dimension(dimension);
    double bound = 2.0 * sizes.get(dimension);
    return compute(
            Opcode.IOTA, ArrayShape.of(type, sizes), List.of(), along, bound, Agreement.EXACT)
        .getFirst();
  }

  Value filled(ElementType type, List<Long> sizes, double number) {
    ArrayLiteral scalar = ArrayLiteral.allocate(ArrayShape.of(type));
    if (type.componentType().isFloat()) {
      scalar.setDouble(0, number);
    } else {
      scalar.setLong(0, (long) number);
    }
    double bound = Double.isFinite(number) ? 2 * Math.abs(number) : 0;
    return broadcast(constant(scalar, bound), sizes, List.of());
  }

  Value filledLike(Value like, double number) {
    return filled(like.type(), like.sizes(), number);
  }

  Value constant(ArrayLiteral literal, double bound) {
    Attributes value = new Attributes.Constant(literal);
    return compute(Opcode.CONSTANT, List.of(), value, bound, Agreement.EXACT).getFirst();
  }

  Instruction parameter(int number, Shape shape, Agreement how) {
    return emit(Opcode.PARAMETER, shape, List.of(), new Attributes.Parameter(number), how);
  }

  /** A new parameter or constant. */
  Value fresh(ElementType type, List<Long> sizes) {
    ArrayShape shape = ArrayShape.of(type, sizes);
    Discarded.unless(shape.elementCount() <= 2 * dice.mostElements());
    boolean small = shape.elementCount() <= LARGEST_CONSTANT;
    if (depth == 0 && !(small && dice.chance(0.15))) {
      Instruction parameter = parameter(arguments.size(), shape, Agreement.EXACT);
      arguments.add(dice.literal(shape));
      return offer(new Value(parameter, Dice.LARGEST_FLOAT, Agreement.EXACT));
    }
    if (small) {
      return constant(dice.literal(shape), Dice.LARGEST_FLOAT);
    }
    int d = dice.below(sizes.size());
    return convert(iota(ElementType.S32, sizes, d), type);
  }

  /** A computation on scalars. */
  Computation scalar(List<ElementType> types, BiFunction<Graph, List<Value>, List<Value>> body) {
    Graph inner = inner();
    List<Value> parameters =
        IntStream.range(0, types.size())
            .mapToObj(i -> inner.parameter(i, ArrayShape.of(types.get(i)), Agreement.EQUAL))
            .map(parameter -> new Value(parameter, 0, Agreement.EQUAL))
            .toList();
    List<Value> results = body.apply(inner, parameters);
    return inner.finish(
        results.size() == 1 ? results.getFirst().instruction() : inner.tuple(results));
  }

  static List<Instruction> instructions(List<Value> values) {
    return values.stream().map(Value::instruction).toList();
  }

  static double largest(List<Value> values) {
    return values.stream().filter(Value::isInexact).mapToDouble(Value::bound).max().orElse(0);
  }

  private static Shape infer(Opcode opcode, List<Instruction> operands, Attributes attributes) {
    try {
      return ShapeInference.infer(opcode, operands, attributes).withoutLayout();
    } catch (MillraceException e) {
      Discarded.unless(false);
      throw e;
    }
  }
}
