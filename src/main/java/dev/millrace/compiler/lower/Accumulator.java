package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.BodyCopy;
import dev.millrace.compiler.kernel.Combiner;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.compiler.scalar.Elements;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/** How the terms of a fold are combined, and whether their order matters. */
sealed interface Accumulator {
  /** The values of one point of a fold. It counts only where {@code guard} holds. */
  record Term(NodeValue guard, List<Element> values) {}

  /** The accumulators before the first term. */
  List<Element> start(Elements elements, List<Element> initial);

  /** The accumulators after one more term, whose values {@link #prepare} has given. */
  List<Element> combine(
      BodyBuilder body, Elements elements, List<Element> old, List<Element> values);

  /** A term as values of the accumulators' types. */
  List<Element> prepare(KernelBuilder kernel, Term term, List<Element> start);

  /** The fold's results, in types at least as wide as their own. */
  default List<Element> finish(Elements elements, List<Element> last, List<Element> initial) {
    return last.subList(0, initial.size());
  }

  boolean reorderable();

  /**
   * The accumulator for a reducer.
   *
   * @param position the operand that holds each term's position in the fold, or -1
   */
  static Accumulator of(Computation reducer, int position) {
    Instruction root = reducer.root();
    List<Instruction> results = root.opcode() == Opcode.TUPLE ? root.operands() : List.of(root);
    List<Instruction> parameters = reducer.parameters();
    Set<Opcode> commutative =
        Set.of(
            Opcode.ADD,
            Opcode.MULTIPLY,
            Opcode.MAXIMUM,
            Opcode.MINIMUM,
            Opcode.AND,
            Opcode.OR,
            Opcode.XOR);
    boolean plain = true;
    boolean selects = position >= 0;
    for (int i = 0; i < results.size(); i++) {
      Instruction result = results.get(i);
      Set<Instruction> pair = Set.of(parameters.get(i), parameters.get(i + results.size()));
      plain &=
          commutative.contains(result.opcode()) && pair.equals(new HashSet<>(result.operands()));
      selects &=
          result.opcode() == Opcode.SELECT
              && pair.equals(new HashSet<>(result.operands().subList(1, 3)));
    }
    if (plain) {
      return new Plain(results.stream().map(Instruction::opcode).toList());
    }
    return selects ? new Selecting(reducer, position) : new InOrder(reducer);
  }

  /** Folds the terms of a loop's reduced axes. */
  default List<Element> reduce(KernelBuilder kernel, List<Element> start, Term term) {
    BodyBuilder body = new BodyBuilder();
    Elements elements = new Elements(body);
    List<ElementType> types = start.stream().map(Element::type).toList();
    List<NodeValue> arguments = new ArrayList<>();
    List<Element> old = InlinedFunction.arguments(body, types, arguments);
    List<Element> values = InlinedFunction.arguments(body, types, arguments);
    Combiner combiner = combiner(body, arguments, parts(combine(body, elements, old, values)));
    List<NodeValue> reduced =
        kernel.reduce(
            new Reduction(
                combiner, parts(start), parts(prepare(kernel, term, start)), reorderable()));
    List<Element> last = new ArrayList<>();
    for (Element element : start) {
      last.add(
          new Element(element.type(), List.copyOf(reduced.subList(0, element.parts().size()))));
      reduced = reduced.subList(element.parts().size(), reduced.size());
    }
    return last;
  }

  /** A combiner without the dead nodes that building it left. */
  static Combiner combiner(
      BodyBuilder built, Collection<NodeValue> arguments, List<NodeValue> results) {
    BodyBuilder body = new BodyBuilder();
    List<NodeValue> roots = new ArrayList<>(arguments);
    roots.addAll(results);
    BodyCopy copy = new BodyCopy(built.build(), roots, Index::of, body::add);
    return new Combiner(body.build(), results.stream().map(copy::of).toList());
  }

  private static List<NodeValue> parts(List<Element> elements) {
    return elements.stream().flatMap(element -> element.parts().stream()).toList();
  }

  private static List<Element> select(
      Elements elements, NodeValue condition, List<Element> whenTrue, List<Element> whenFalse) {
    return IntStream.range(0, whenTrue.size())
        .mapToObj(i -> elements.select(condition, whenTrue.get(i), whenFalse.get(i)))
        .toList();
  }

  /** One commutative operation for each value. Narrow floats are accumulated in f32. */
  record Plain(List<Opcode> opcodes) implements Accumulator {
    static ElementType widen(ElementType type) {
      return type.isFloat() && type.bits() < 32 ? ElementType.F32 : type;
    }

    @Override
    public List<Element> start(Elements elements, List<Element> initial) {
      return IntStream.range(0, opcodes.size())
          .mapToObj(i -> start(elements, opcodes.get(i), initial.get(i)))
          .toList();
    }

    /** Many accumulators may start from this, so it must not matter how often it is counted. */
    private static Element start(Elements elements, Opcode opcode, Element initial) {
      ElementType type = widen(initial.type());
      Element wide = elements.convert(initial, type);
      return switch (opcode) {
        case ADD, XOR -> wide.equals(elements.zero(type)) ? wide : constant(elements, -0.0, type);
        case MULTIPLY -> constant(elements, 1, type);
        default -> wide;
      };
    }

    // An integer is wrapped, because a conversion would saturate: the one of s1 is -1.
    private static Element constant(Elements elements, double value, ElementType type) {
      if (type.isInteger()) {
        return elements.constant(ArrayLiteral.ofLongs(ArrayShape.of(type), (long) value), 0);
      }
      return elements.convert(
          elements.constant(ArrayLiteral.ofDoubles(ArrayShape.of(ElementType.F32), value), 0),
          type);
    }

    @Override
    public List<Element> combine(
        BodyBuilder body, Elements elements, List<Element> old, List<Element> values) {
      return IntStream.range(0, opcodes.size())
          .mapToObj(i -> apply(elements, i, old.get(i), values.get(i)))
          .toList();
    }

    @Override
    public List<Element> prepare(KernelBuilder kernel, Term term, List<Element> start) {
      Elements elements = kernel.elements();
      List<Element> wide =
          IntStream.range(0, start.size())
              .mapToObj(i -> elements.convert(term.values().get(i), start.get(i).type()))
              .toList();
      return select(elements, term.guard(), wide, start);
    }

    @Override
    public List<Element> finish(Elements elements, List<Element> last, List<Element> initial) {
      List<Element> results = new ArrayList<>();
      for (int i = 0; i < opcodes.size(); i++) {
        Element wide = elements.convert(initial.get(i), last.get(i).type());
        boolean counted = wide.equals(start(elements, opcodes.get(i), initial.get(i)));
        results.add(counted ? last.get(i) : apply(elements, i, wide, last.get(i)));
      }
      return results;
    }

    @Override
    public boolean reorderable() {
      return true;
    }

    private Element apply(Elements elements, int i, Element left, Element right) {
      return elements.apply(
          opcodes.get(i), Attributes.None.NONE, left.type(), List.of(left, right));
    }
  }

  /**
   * A reducer that picks one of its terms, as argmax does. Which of two equals it picks may depend
   * on their order, so each pair is put in order first; then any tree gives the sequential result.
   */
  record Selecting(Computation reducer, int position) implements Accumulator {
    @Override
    public List<Element> start(Elements elements, List<Element> initial) {
      return initial;
    }

    @Override
    public List<Element> combine(
        BodyBuilder body, Elements elements, List<Element> old, List<Element> values) {
      NodeValue inOrder =
          body.apply(
              Op.LESS_EQUAL,
              elements.orderKey(old.get(position)),
              elements.orderKey(values.get(position)));
      List<Element> arguments = new ArrayList<>(select(elements, inOrder, old, values));
      arguments.addAll(select(elements, inOrder, values, old));
      return new InlinedFunction(reducer, body, elements, arguments).results();
    }

    @Override
    public List<Element> prepare(KernelBuilder kernel, Term term, List<Element> start) {
      return term.values();
    }

    @Override
    public boolean reorderable() {
      return true;
    }
  }

  /**
   * Any other reducer. The guard travels as one more value, since no term is known to be neutral.
   */
  record InOrder(Computation reducer) implements Accumulator {
    @Override
    public List<Element> start(Elements elements, List<Element> initial) {
      List<Element> start = new ArrayList<>(initial);
      start.add(elements.zero(ElementType.PRED));
      return start;
    }

    @Override
    public List<Element> combine(
        BodyBuilder body, Elements elements, List<Element> old, List<Element> values) {
      int count = old.size() - 1;
      List<Element> arguments = new ArrayList<>(old.subList(0, count));
      arguments.addAll(values.subList(0, count));
      List<Element> combined =
          new ArrayList<>(
              select(
                  elements,
                  values.getLast().parts().getFirst(),
                  new InlinedFunction(reducer, body, elements, arguments).results(),
                  old));
      combined.add(old.getLast());
      return combined;
    }

    @Override
    public List<Element> prepare(KernelBuilder kernel, Term term, List<Element> start) {
      List<Element> values = new ArrayList<>(term.values());
      values.add(new Element(ElementType.PRED, List.of(term.guard())));
      return values;
    }

    @Override
    public boolean reorderable() {
      return false;
    }
  }
}
