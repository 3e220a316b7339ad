package dev.millrace.compiler.lower;

import static java.util.Objects.requireNonNull;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.compiler.scalar.Elements;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A reducer, combiner or comparator as straight-line kernel code. */
final class InlinedFunction {
  private final Map<Instruction, List<Element>> values = new HashMap<>();
  private final Computation computation;

  /** Adds the code of a computation that {@link #accepts} passes to a body. */
  InlinedFunction(
      Computation computation, BodyBuilder body, Elements elements, List<Element> arguments) {
    this.computation = computation;
    for (Instruction instruction : computation.instructions()) {
      List<Element> operands =
          instruction.operands().stream().flatMap(operand -> valueOf(operand).stream()).toList();
      values.put(
          instruction,
          switch (instruction.attributes()) {
            case Attributes.Parameter(int number) ->
                List.of(elements.convert(arguments.get(number), instruction.arrayShape().type()));
            case Attributes.Constant constant ->
                List.of(elements.constant(constant.value().asArray(), 0));
            case Attributes.TupleIndex(int index) -> List.of(operands.get(index));
            default ->
                passesOperandsOn(instruction)
                    ? operands
                    : List.of(apply(body, elements, instruction, operands));
          });
    }
  }

  /** Whether a computation holds nothing but elementwise work on single elements. */
  static boolean accepts(Computation computation) {
    return computation.instructions().stream()
        .allMatch(
            instruction ->
                switch (instruction.opcode()) {
                  case TUPLE ->
                      ((TupleShape) instruction.shape())
                          .elements().stream().allMatch(ArrayShape.class::isInstance);
                  case PARAMETER, CONSTANT, GET_TUPLE_ELEMENT, RESHAPE, BROADCAST ->
                      isSingle(instruction);
                  case BITCAST_CONVERT ->
                      isSingle(instruction)
                          && isSingle(instruction.operand(0))
                          && !instruction.arrayShape().type().isComplex()
                          && !instruction.operand(0).arrayShape().type().isComplex();
                  default -> instruction.opcode().isElementwise() && isSingle(instruction);
                });
  }

  /** An elementwise instruction, or a bitcast between types of one width, on one element. */
  static Element apply(
      BodyBuilder body, Elements elements, Instruction instruction, List<Element> operands) {
    ElementType type = instruction.arrayShape().type();
    return instruction.opcode() == Opcode.BITCAST_CONVERT
        ? bitcast(body, elements, operands.getFirst(), type)
        : elements.apply(instruction.opcode(), instruction.attributes(), type, operands);
  }

  /**
   * Elements of the given types, made of the next {@link Node.Argument}s, which it adds to a list.
   */
  static List<Element> arguments(BodyBuilder body, List<ElementType> types, List<NodeValue> all) {
    List<Element> arguments = new ArrayList<>();
    for (ElementType type : types) {
      ValueType valueType =
          type == ElementType.PRED
              ? ValueType.BOOL
              : type.isFloat() && type.bits() < 32 ? ValueType.F32 : Storage.of(type).valueType();
      arguments.add(new Element(type, argumentParts(body, type, valueType, all)));
    }
    return arguments;
  }

  /** The next one or two {@link Node.Argument}s, as many as an element of the type has parts. */
  static List<NodeValue> argumentParts(
      BodyBuilder body, ElementType type, ValueType valueType, List<NodeValue> all) {
    int first = all.size();
    for (int part = 0; part < (type.isComplex() ? 2 : 1); part++) {
      all.add(body.add(new Node.Argument(valueType, all.size())));
    }
    return List.copyOf(all.subList(first, all.size()));
  }

  List<Element> valueOf(Instruction instruction) {
    return requireNonNull(values.get(instruction));
  }

  List<Element> results() {
    return valueOf(computation.root());
  }

  private static boolean passesOperandsOn(Instruction instruction) {
    return instruction.opcode() == Opcode.TUPLE
        || instruction.opcode() == Opcode.RESHAPE
        || instruction.opcode() == Opcode.BROADCAST;
  }

  private static boolean isSingle(Instruction instruction) {
    return instruction.shape() instanceof ArrayShape shape && shape.elementCount() == 1;
  }

  private static Element bitcast(
      BodyBuilder body, Elements elements, Element from, ElementType to) {
    ElementType unsigned = ElementType.named("u" + to.bits()).orElseThrow();
    Element bits =
        from.type().isFloat()
            ? new Element(
                unsigned,
                List.of(reinterpret(body, elements.encode(from).getFirst(), Storage.of(unsigned))))
            : elements.convert(from, unsigned);
    return to.isFloat()
        ? elements.decode(to, List.of(reinterpret(body, bits.parts().getFirst(), Storage.of(to))))
        : elements.convert(bits, to);
  }

  private static NodeValue reinterpret(BodyBuilder body, NodeValue value, Storage as) {
    return value.type() == as.valueType() ? value : body.apply(Op.BITCAST, as.valueType(), value);
  }
}
