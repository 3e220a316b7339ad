package dev.millrace.differential;

import static dev.millrace.hlo.Attributes.None.NONE;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Loops, conditionals and calls, whose bodies are generated like the entry. */
final class ControlSteps {
  private static final int DEEPEST = 2;
  // Whatever enters or leaves a body stays under this, however often a loop runs.
  private static final double BOUND = 64;

  private ControlSteps() {}

  static List<Value> loop(Graph g) {
    List<Value> state = inputs(g);
    state.addFirst(g.filled(ElementType.S32, List.of(), (double) g.dice.mostly(0, -1, 2)));
    Instruction initial = nested(g, state);

    Graph body = g.inner();
    List<Value> current = enter(body, initial.shape());
    Value counter = current.getFirst();
    List<Value> carried = current.subList(1, current.size());
    for (int choices = g.dice.oneOf(0, 0, 1, 2); choices > 0; choices--) {
      carried = branchOn(body, counter, carried, true);
    }
    List<Value> next = outputs(body, carried, true);
    next.addFirst(
        body.apply(Opcode.ADD, counter, body.filledLike(counter, (double) g.dice.mostly(1, 1, 2))));

    Graph condition = g.inner();
    Value step = enter(condition, initial.shape()).getFirst();
    // Short loops are unrolled, and long ones on large values take the reference too long.
    int limit =
        g.dice.below(g.depth() == 0 && g.dice.mostElements() < 1000 ? g.dice.oneOf(6, 30) : 6);
    Value goesOn = condition.compare(Direction.LT, step, condition.filledLike(step, limit));
    if (g.dice.chance(0.25)) {
      Value extra =
          condition.convert(
              Operands.resized(condition, Operands.any(condition), List.of()), ElementType.PRED);
      goesOn = condition.apply(Opcode.AND, goesOn, extra);
    }
    Attributes loop =
        new Attributes.While(
            condition.finish(goesOn.instruction()),
            body.finish(nestedLike(body, next, initial.shape())));
    return g.unpack(g.emit(Opcode.WHILE, List.of(initial), loop), BOUND);
  }

  static List<Value> conditional(Graph g) {
    List<Value> results = inputs(g);
    boolean binary = g.dice.chance(0.6);
    Value selector = Operands.shaped(g, binary ? ElementType.PRED : ElementType.S32, List.of());
    List<Instruction> operands = new ArrayList<>(List.of(selector.instruction()));
    List<Computation> branches = new ArrayList<>();
    for (int count = binary ? 2 : 1 + g.dice.below(3); count > 0; count--) {
      operands.add(nested(g, g.dice.chance(0.6) ? results : inputs(g)));
      branches.add(callee(g, operands.getLast().shape(), results));
    }
    return g.unpack(
        g.emit(Opcode.CONDITIONAL, operands, new Attributes.Conditional(branches)), BOUND);
  }

  /** Branches, taken in turn, that each keep, update or replace the values, or branch again. */
  private static List<Value> branchOn(Graph g, Value counter, List<Value> values, boolean nests) {
    int count = 2 + g.dice.below(2);
    List<Value> passed = new ArrayList<>(values);
    passed.addFirst(counter);
    Instruction argument = g.tuple(passed);
    List<Computation> branches = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      Graph inner = g.inner();
      List<Value> entered = enter(inner, argument.shape());
      List<Value> own = entered.subList(1, entered.size());
      if (nests && g.dice.chance(0.2)) {
        own = branchOn(inner, entered.getFirst(), own, false);
      }
      branches.add(inner.finish(inner.tuple(g.dice.chance(0.3) ? own : outputs(inner, own, true))));
    }
    List<Instruction> operands = new ArrayList<>(Collections.nCopies(count, argument));
    operands.addFirst(
        g.apply(Opcode.REMAINDER, counter, g.filledLike(counter, count)).instruction());
    List<Value> results =
        g.unpack(g.emit(Opcode.CONDITIONAL, operands, new Attributes.Conditional(branches)), BOUND);
    results.forEach(g::offer);
    return results;
  }

  static List<Value> call(Graph g) {
    List<Value> inputs = inputs(g);
    Instruction argument = nested(g, inputs);
    Computation callee = callee(g, argument.shape(), inputs);
    Instruction call =
        g.dice.chance(0.5)
            ? g.emit(Opcode.CALL, List.of(argument), new Attributes.Call(callee))
            : g.emit(Opcode.FUSION, List.of(argument), new Attributes.Fusion("kLoop", callee));
    return g.unpack(call, BOUND);
  }

  static List<Value> barrier(Graph g) {
    return g.unpack(g.emit(Opcode.OPT_BARRIER, List.of(nested(g, inputs(g))), NONE), BOUND);
  }

  static Value map(Graph g) {
    Value first = Operands.array(g);
    Value second = Operands.like(g, first);
    Computation larger =
        g.scalar(
            List.of(first.type(), first.type()),
            (s, p) -> {
              Value same = s.compare(Direction.EQ, p.get(0), p.get(1));
              return List.of(
                  s.apply(Opcode.SELECT, same, p.get(0), s.apply(Opcode.NEGATE, p.get(1))));
            });
    return g.move(Opcode.MAP, List.of(first, second), new Attributes.Call(larger));
  }

  static List<Value> randomBits(Graph g) {
    Value state = Operands.shaped(g, ElementType.U64, List.of(2L));
    ElementType type = g.dice.oneOf(ElementType.U32, ElementType.U64, ElementType.U8);
    return g.compute(
        Opcode.RNG_BIT_GENERATOR,
        TupleShape.of(state.shape(), ArrayShape.of(type, g.dice.sizes())),
        List.of(state),
        new Attributes.RngBits(g.dice.oneOf(Attributes.RngBits.Algorithm.values())),
        0,
        Agreement.EXACT);
  }

  private static Computation callee(Graph g, Shape parameter, List<Value> results) {
    Graph inner = g.inner();
    enter(inner, parameter);
    return inner.finish(inner.tuple(outputs(inner, results, false)));
  }

  private static List<Value> inputs(Graph g) {
    Discarded.unless(g.depth() < DEEPEST);
    List<Value> inputs = new ArrayList<>();
    for (int count = 1 + g.dice.below(4); count > 0; count--) {
      boolean twin = !inputs.isEmpty() && g.dice.chance(0.4);
      inputs.add(
          Operands.atMost(g, twin ? Operands.like(g, inputs.getLast()) : Operands.any(g), BOUND));
    }
    return inputs;
  }

  private static List<Value> enter(Graph inner, Shape parameter) {
    List<Value> values = inner.unpack(inner.parameter(0, parameter, Agreement.EQUAL), BOUND);
    values.forEach(inner::offer);
    return values;
  }

  /** Runs a few steps, and gives values with the wanted shapes: kept, swapped, updated or new. */
  private static List<Value> outputs(Graph inner, List<Value> wanted, boolean areOwn) {
    inner.grow(inner.dice.below(7));
    List<Value> outputs = new ArrayList<>();
    for (Value like : wanted) {
      Value output =
          switch (inner.dice.below(areOwn ? 7 : 4)) {
            case 0, 1 -> Operands.like(inner, like);
            case 2, 3 -> Operands.resized(inner, Operands.any(inner), like.sizes());
            case 4 -> like;
            case 5 -> MovementSteps.updated(inner, like);
            default -> {
              Value other = Operands.atMost(inner, Operands.like(inner, like), BOUND);
              yield Operands.arithmetic(inner, Opcode.ADD, like, other, 2 * BOUND);
            }
          };
      outputs.add(Operands.atMost(inner, inner.convert(output, like.type()), BOUND));
    }
    return outputs;
  }

  /** A tuple of the values, in which the last two may form a tuple of their own. */
  private static Instruction nested(Graph g, List<Value> values) {
    return tuple(g, values, values.size() > 2 && g.dice.chance(0.3));
  }

  private static Instruction nestedLike(Graph g, List<Value> values, Shape shape) {
    return tuple(g, values, ((TupleShape) shape).elements().size() < values.size());
  }

  private static Instruction tuple(Graph g, List<Value> values, boolean nests) {
    if (!nests) {
      return g.tuple(values);
    }
    int split = values.size() - 2;
    List<Instruction> parts = new ArrayList<>(Graph.instructions(values.subList(0, split)));
    parts.add(g.tuple(values.subList(split, values.size())));
    return g.emit(Opcode.TUPLE, parts, NONE);
  }
}
