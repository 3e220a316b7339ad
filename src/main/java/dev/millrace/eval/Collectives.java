package dev.millrace.eval;

import dev.millrace.eval.array.ElementAccess;
import dev.millrace.eval.array.View;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.DevicePosition;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Instruction;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.tensor.TupleShape;
import java.util.List;
import java.util.OptionalInt;
import java.util.function.Function;
import java.util.stream.IntStream;

/**
 * Collectives. Every member gets the whole group's operands and computes its own result from them
 * in group order, so all get the same bits. A {@code -start} does all the work.
 */
final class Collectives {
  private final Instruction instruction;
  private final Evaluator evaluator;
  private final DevicePosition position;

  /** This device's index in its group. */
  private final int own;

  /** The arrays that each member handed in. */
  private final List<List<ArrayLiteral>> members;

  private Collectives(Instruction instruction, List<Literal> operands, Evaluator evaluator) {
    this.instruction = instruction;
    this.evaluator = evaluator;
    position = evaluator.effects().position();
    List<Integer> group = position.group(instruction);
    own = group.indexOf(position.device());
    members =
        evaluator.effects().exchange(instruction, group, operands).stream()
            .map(values -> new TupleLiteral(values).leaves())
            .toList();
  }

  static Literal evaluate(Instruction instruction, List<Literal> operands, Evaluator evaluator) {
    return switch (instruction.opcode()) {
      case ALL_REDUCE_DONE -> operands.getFirst();
      case ALL_GATHER_DONE, COLLECTIVE_PERMUTE_DONE -> Evaluator.element(operands.getFirst(), 1);
      case ALL_GATHER_START, COLLECTIVE_PERMUTE_START -> {
        Shape shape = ((TupleShape) instruction.shape()).elements().get(1);
        Literal result = new Collectives(instruction, operands, evaluator).result(shape);
        yield Evaluator.inFlight(instruction, operands, result);
      }
      default -> new Collectives(instruction, operands, evaluator).result(instruction.shape());
    };
  }

  private Literal result(Shape shape) {
    List<ArrayLiteral> leaves =
        switch (instruction.opcode()) {
          case ALL_REDUCE, ALL_REDUCE_START -> perOperand(this::reduce);
          case REDUCE_SCATTER -> perOperand(values -> reduce(ownShares(values)));
          case ALL_GATHER, ALL_GATHER_START -> perOperand(this::join);
          case ALL_TO_ALL -> allToAll();
          default -> receive();
        };
    List<ArrayShape> declared = shape.leaves();
    for (int i = 0; i < declared.size(); i++) {
      ArrayShape expected = declared.get(i);
      if (expected.dynamicDimensions().isEmpty() && !expected.matches(leaves.get(i).shape())) {
        throw wrongGroupSize();
      }
    }
    return Literal.assemble(shape, leaves.iterator());
  }

  /** Combines, for each operand, the values that the members gave for it. */
  private List<ArrayLiteral> perOperand(Function<List<ArrayLiteral>, ArrayLiteral> combine) {
    return IntStream.range(0, members.get(own).size())
        .mapToObj(i -> combine.apply(members.stream().map(member -> member.get(i)).toList()))
        .toList();
  }

  private ArrayLiteral reduce(List<ArrayLiteral> values) {
    Fold fold = Fold.stepwise(instruction.attributes().computations().getFirst(), evaluator);
    List<List<ArrayLiteral>> terms = values.stream().map(List::of).toList();
    List<ArrayLiteral> result = List.of(ArrayLiteral.allocate(values.getFirst().shape()));
    for (long i = 0, count = values.getFirst().shape().elementCount(); i < count; i++) {
      fold.start(terms.getFirst(), i);
      for (int member = 1; member < terms.size(); member++) {
        fold.add(terms.get(member), i);
      }
      fold.store(result, i);
    }
    return result.getFirst();
  }

  private ArrayLiteral join(List<ArrayLiteral> values) {
    return Movement.concatenate(values, dimensions().getFirst(), evaluator.pacer());
  }

  private List<ArrayLiteral> allToAll() {
    if (!dimensions().isEmpty()) {
      return perOperand(values -> join(ownShares(values)));
    }
    if (members.get(own).size() != members.size()) {
      throw wrongGroupSize();
    }
    return members.stream().map(member -> member.get(own)).toList();
  }

  /** Of each value, split evenly among the members, the part that falls to this one. */
  private List<ArrayLiteral> ownShares(List<ArrayLiteral> values) {
    int dimension = dimensions().getFirst();
    long[] sizes = ElementAccess.sizes(values.getFirst().shape());
    if (sizes[dimension] % members.size() != 0) {
      throw wrongGroupSize();
    }
    sizes[dimension] /= members.size();
    ArrayShape share = ArrayShape.of(values.getFirst().type(), sizes);
    return values.stream()
        .map(value -> View.of(value).along(dimension, own * sizes[dimension], 1))
        .map(view -> view.toArray(share, evaluator.pacer()))
        .toList();
  }

  private List<ArrayLiteral> receive() {
    OptionalInt source = position.source(instruction);
    return source.isPresent()
        ? members.get(source.getAsInt())
        : perOperand(values -> ArrayLiteral.allocate(values.get(own).shape()));
  }

  private List<Integer> dimensions() {
    return instruction.attributes() instanceof Attributes.CollectiveReduce reduce
        ? reduce.dimensions()
        : instruction.attributes(Attributes.Collective.class).dimensions();
  }

  private HloException wrongGroupSize() {
    return new HloException(
        Fault.INVALID_ARGUMENT,
        instruction,
        "its shapes do not fit a group of %d: run the module with the number of replicas it was made for"
            .formatted(members.size()));
  }
}
