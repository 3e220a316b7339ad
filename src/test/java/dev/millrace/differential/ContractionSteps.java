package dev.millrace.differential;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.ConvolutionDimensions;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Precision;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.hlo.verify.ShapeInference;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Dots and convolutions, with their dimensions in any order. */
final class ContractionSteps {
  private static final double WORK_PER_ELEMENT = 60;

  private static final double MOST_MIXED_TERMS = 10_000;
  private static final List<ElementType> MIXED =
      List.of(
          ElementType.S8,
          ElementType.U8,
          ElementType.S32,
          ElementType.S64,
          ElementType.BF16,
          ElementType.F16,
          ElementType.F32,
          ElementType.F64);

  private ContractionSteps() {}

  static Value dot(Graph g) {
    Value lhs = Operands.any(g, ContractionSteps::multiplies);
    List<Integer> order = g.dice.permutation(lhs.rank());
    int contracted = Math.min(g.dice.oneOf(0, 1, 1, 1, 1, 1, 2), lhs.rank());
    int paired = Math.min(contracted + g.dice.oneOf(0, 0, 0, 1, 1, 2), lhs.rank());
    List<Long> free = g.dice.sizes(g.dice.oneOf(0, 1, 1, 1, 1, 2));
    List<Integer> places = g.dice.permutation(paired + free.size());
    List<Long> sizes = new ArrayList<>(Collections.nCopies(places.size(), 0L));
    for (int i = 0; i < places.size(); i++) {
      sizes.set(places.get(i), i < paired ? lhs.size(order.get(i)) : free.get(i - paired));
    }
    Attributes dot =
        new Attributes.Dot(
            order.subList(contracted, paired),
            order.subList(0, contracted),
            places.subList(contracted, paired),
            places.subList(0, contracted),
            g.dice.oneOf(Precision.values()));
    double terms =
        order.stream().limit(contracted).mapToDouble(lhs::size).reduce(1, (a, b) -> a * b);
    return contract(g, Opcode.DOT, lhs, Operands.shaped(g, lhs.type(), sizes), dot, terms);
  }

  static Value convolution(Graph g) {
    Value any = Operands.any(g, ContractionSteps::multiplies);
    Value input = any.rank() >= 3 ? any : Operands.resized(g, any, g.dice.sizes(4));
    int rank = input.rank();
    List<Integer> in = g.dice.permutation(rank);
    List<Integer> of = g.dice.permutation(rank);
    List<Integer> out = g.dice.chance(0.5) ? in : g.dice.permutation(rank);
    long featureGroups = g.dice.chance(0.3) ? g.dice.divisor(input.size(in.get(1))) : 1;
    long batchGroups =
        featureGroups == 1 && g.dice.chance(0.12) ? g.dice.divisor(input.size(in.get(0))) : 1;
    long groups = featureGroups * batchGroups;
    List<Long> sizes = new ArrayList<>(Collections.nCopies(rank, 0L));
    sizes.set(of.get(0), input.size(in.get(1)) / featureGroups);
    sizes.set(of.get(1), groups * (groups > 1 ? g.dice.between(1, 3) : g.dice.size()));
    double terms = sizes.get(of.get(0));
    List<WindowDimension> window = new ArrayList<>();
    for (int d = 2; d < rank; d++) {
      WindowDimension w = ReductionSteps.window(g, true);
      window.add(
          new WindowDimension(
              w.size(),
              w.stride(),
              w.padLow(),
              w.padHigh(),
              w.baseDilation(),
              w.windowDilation(),
              g.dice.chance(0.15)));
      sizes.set(of.get(d), w.size());
      terms *= (double) w.size();
    }
    ConvolutionDimensions labels =
        new ConvolutionDimensions(
            in.get(0),
            in.get(1),
            in.subList(2, rank),
            of.get(0),
            of.get(1),
            of.subList(2, rank),
            out.get(0),
            out.get(1),
            out.subList(2, rank));
    // Whether padding times an infinite weight counts is open.
    Value kernel = Operands.ordered(g, Operands.shaped(g, input.type(), sizes));
    Attributes attributes =
        new Attributes.Convolution(window, labels, featureGroups, batchGroups, Precision.DEFAULT);
    return contract(
        g, Opcode.CONVOLUTION, input, g.convert(kernel, input.type()), attributes, terms);
  }

  private static boolean multiplies(Value value) {
    return value.type().bits() >= (value.isInexact() ? Short.SIZE : Byte.SIZE);
  }

  // Narrow floats are summed in f32 and rounded once.
  static Value contract(
      Graph g, Opcode opcode, Value lhs, Value rhs, Attributes attributes, double terms) {
    double room = Math.sqrt(Operands.EXACT_IN_F32 / Math.max(terms, 1));
    if (!lhs.type().isComplex() && g.dice.chance(0.2)) {
      return mixed(g, opcode, List.of(lhs, rhs), attributes, terms);
    }
    List<Value> operands = List.of(Operands.atMost(g, lhs, room), Operands.atMost(g, rhs, room));
    Shape shape = ShapeInference.infer(opcode, Graph.instructions(operands), attributes);
    Discarded.unless(
        shape.asArray().elementCount() * terms <= WORK_PER_ELEMENT * g.dice.mostElements());
    if (lhs.type().bits() < Integer.SIZE && g.dice.chance(0.5)) {
      shape = shape.asArray().withType(lhs.isInexact() ? ElementType.F32 : ElementType.S32);
    }
    double bound = 2 * terms * operands.getFirst().bound() * operands.getLast().bound();
    return g.compute(opcode, shape, operands, attributes, bound, Agreement.EQUAL).getFirst();
  }

  /**
   * Operands and a result of any three types. Floats hold quarters, so an integer result shows
   * whether the factors or the sum were truncated.
   */
  private static Value mixed(
      Graph g, Opcode opcode, List<Value> given, Attributes attributes, double terms) {
    List<Value> operands = new ArrayList<>();
    ElementType result = g.dice.pick(MIXED);
    for (Value value : given) {
      Value integers = g.convert(value, ElementType.S32);
      Value small = g.apply(Opcode.AND, integers, g.filledLike(integers, 7));
      Value operand = g.convert(small, g.dice.pick(MIXED));
      boolean quarters = operand.isInexact() && result.isInteger();
      operands.add(
          quarters ? g.apply(Opcode.MULTIPLY, operand, g.filledLike(operand, 0.25)) : operand);
    }
    ArrayShape shape =
        ShapeInference.infer(opcode, Graph.instructions(given), attributes).asArray();
    Discarded.unless(
        terms <= MOST_MIXED_TERMS
            && shape.elementCount() * terms <= WORK_PER_ELEMENT * g.dice.mostElements());
    return g.compute(
            opcode, shape.withType(result), operands, attributes, 100 * terms, Agreement.EQUAL)
        .getFirst();
  }
}
