package dev.millrace.compiler.scalar;

import static dev.millrace.compiler.kernel.ValueType.I32;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Adds the code of elementwise operations to a body. */
public final class Elements {
  private final BodyBuilder body;

  /** What elements were decoded from, so that moving them keeps their bits and costs nothing. */
  private final Map<Element, NodeValue> encodings = new HashMap<>();

  public Elements(BodyBuilder body) {
    this.body = body;
  }

  public Element constant(ArrayLiteral literal, long elementIndex) {
    ElementType type = literal.type();
    List<NodeValue> stored = new ArrayList<>();
    for (int part = 0; part < partCount(type); part++) {
      stored.add(storedConstant(type, literal.getLong(elementIndex * partCount(type) + part)));
    }
    return decode(type, stored);
  }

  /** The element whose bits are all zero. */
  public Element zero(ElementType type) {
    return decode(type, Collections.nCopies(partCount(type), storedConstant(type, 0)));
  }

  /** The element that is stored as the given values. Bits beyond its width are ignored. */
  public Element decode(ElementType type, List<NodeValue> stored) {
    if (type.bits() >= Integer.SIZE) {
      return new Element(type, stored);
    }
    Expression bits = asLoaded(type, expression(stored.getFirst()));
    Expression own = type.bits() < Byte.SIZE ? IntegerExpressions.wrap(type, bits) : bits;
    Element element =
        element(
            type,
            type.isFloat()
                ? NarrowFloats.decode(type, own)
                : type.isInteger() ? own : own.isNot(0));
    encodings.putIfAbsent(element, bits.value());
    return element;
  }

  /** The values to store for an element, as loading them again would give them. */
  public List<NodeValue> encode(Element element) {
    NodeValue known = encodings.get(element);
    if (known != null) {
      return List.of(known);
    }
    if (element.type() == ElementType.PRED) {
      return List.of(real(element).count(I32).value());
    }
    return NarrowFloats.includes(element.type())
        ? List.of(NarrowFloats.encode(element.type(), real(element)).value())
        : element.parts();
  }

  /** Applies any elementwise opcode. */
  public Element apply(
      Opcode opcode, Attributes attributes, ElementType resultType, List<Element> operands) {
    Element first = operands.getFirst();
    Element last = operands.getLast();
    return switch (opcode) {
      case CONVERT -> convert(first, resultType);
      case STOCHASTIC_CONVERT -> {
        Expression whole = Conversions.roundStochastically(real(first), real(last), last.type());
        yield convert(element(ElementType.F64, whole), resultType);
      }
      case SELECT -> select(first.value(), operands.get(1), last);
      case CLAMP -> binary(Opcode.MINIMUM, binary(Opcode.MAXIMUM, first, operands.get(1)), last);
      case COMPARE -> element(resultType, compare((Attributes.Compare) attributes, first, last));
      case COMPLEX -> Element.of(resultType, first.value(), last.value());
      case REDUCE_PRECISION ->
          rounded(
              resultType,
              PrecisionReduction.apply(
                  resultType, real(first), (Attributes.ReducePrecision) attributes));
      default ->
          operands.size() == 1 ? unary(opcode, resultType, first) : binary(opcode, first, last);
    };
  }

  public Element convert(Element element, ElementType type) {
    ElementType from = element.type().componentType();
    if (element.type() == type) {
      return element;
    }
    if (element.type().isComplex() && type.isComplex()) {
      return element(type, complex(element).convert(Element.partType(type)));
    }
    Expression converted = Conversions.convert(real(element), from, type.componentType());
    return type.isComplex()
        ? element(type, new ComplexExpression(converted, converted.constant(0)))
        : rounded(type, converted);
  }

  public Element select(NodeValue condition, Element onTrue, Element onFalse) {
    ElementType type = onTrue.type();
    Expression choice = expression(condition);
    if (type.isComplex()) {
      return element(type, complex(onTrue).where(choice, complex(onFalse)));
    }
    Element chosen = element(type, choice.select(real(onTrue), real(onFalse)));
    if (NarrowFloats.includes(type)) {
      Expression bits = choice.select(encoded(onTrue), encoded(onFalse));
      encodings.putIfAbsent(chosen, bits.value());
    }
    return chosen;
  }

  /** An {@code I32} or {@code I64} whose signed order is the total order of a real type. */
  public NodeValue orderKey(Element element) {
    Expression x = real(element);
    return switch (element.type().kind()) {
      case PREDICATE -> x.count(I32).value();
      case SIGNED, UNSIGNED -> new IntegerExpressions(element.type()).orderKey(x).value();
      case FLOAT ->
          NarrowFloats.includes(element.type())
              ? NarrowFloats.orderKey(element.type(), encoded(element)).value()
              : RealArithmetic.orderKey(x).value();
      case COMPLEX -> throw new IllegalArgumentException("one key cannot order " + element.type());
    };
  }

  /** For what the verifier has let no module contain. */
  static IllegalArgumentException undefined(Opcode opcode, Object type) {
    return new IllegalArgumentException(opcode + " is not defined on " + type);
  }

  private Element unary(Opcode opcode, ElementType resultType, Element operand) {
    ElementType type = operand.type();
    Expression x = real(operand);
    return switch (type.kind()) {
      case PREDICATE -> element(type, x.not());
      case SIGNED, UNSIGNED -> element(type, new IntegerExpressions(type).unary(opcode, x));
      case FLOAT ->
          opcode == Opcode.IMAG
              ? zero(type)
              : rounded(resultType, RealArithmetic.unary(opcode, withHeadroom(operand)));
      case COMPLEX -> {
        ComplexExpression z = complex(operand);
        yield switch (opcode) {
          case REAL -> element(resultType, z.re());
          case IMAG -> element(resultType, z.im());
          case ABS -> element(resultType, z.abs());
          default -> element(type, ComplexArithmetic.unary(opcode, z));
        };
      }
    };
  }

  private Element binary(Opcode opcode, Element left, Element right) {
    ElementType type = left.type();
    Expression x = real(left);
    Expression y = real(right);
    return switch (type.kind()) {
      case PREDICATE ->
          switch (opcode) {
            case OR, ADD, MAXIMUM -> element(type, x.or(y));
            case AND, MULTIPLY, MINIMUM -> element(type, x.and(y));
            case XOR -> element(type, x.xor(y));
            default -> throw undefined(opcode, type);
          };
      case SIGNED, UNSIGNED -> element(type, new IntegerExpressions(type).binary(opcode, x, y));
      case FLOAT ->
          opcode == Opcode.MINIMUM || opcode == Opcode.MAXIMUM
              ? element(type, RealArithmetic.binary(opcode, x, y))
              : rounded(
                  type, RealArithmetic.binary(opcode, withHeadroom(left), withHeadroom(right)));
      case COMPLEX ->
          element(type, ComplexArithmetic.binary(opcode, complex(left), complex(right)));
    };
  }

  private Expression compare(Attributes.Compare compare, Element left, Element right) {
    ElementType type = left.type();
    if (type.isComplex()) {
      return Comparisons.COMPLEX.compare(compare.direction(), complex(left), complex(right));
    }
    if (type.isInteger()) {
      return Comparisons.of(new IntegerExpressions(type))
          .compare(compare.direction(), real(left), real(right));
    }
    return type.isFloat() && !compare.totalOrder()
        ? Comparisons.SIGNED.compare(compare.direction(), real(left), real(right))
        : Comparisons.SIGNED.compare(
            compare.direction(), expression(orderKey(left)), expression(orderKey(right)));
  }

  /** A type without a zero tells a tiny result from none, so it must not underflow on the way. */
  private Expression withHeadroom(Element element) {
    return element.type() == ElementType.F8E8M0FNU
        ? real(element).convert(ValueType.F64)
        : real(element);
  }

  /** The element nearest to a value, which may have more digits than a narrow float. */
  private Element rounded(ElementType type, Expression x) {
    if (!NarrowFloats.includes(type)) {
      return element(type, x);
    }
    Expression bits = NarrowFloats.encode(type, x.type().isWide() ? NarrowFloats.roundToOdd(x) : x);
    Element element = element(type, NarrowFloats.decode(type, bits));
    encodings.putIfAbsent(element, bits.value());
    return element;
  }

  /** Extends narrow bits as a load does, unless they come from one. */
  private Expression asLoaded(ElementType type, Expression bits) {
    Storage storage = Storage.of(type);
    Node source = body.node(bits.value());
    if (source instanceof Node.Argument
        || (source instanceof Node.Load load && load.storage() == storage)) {
      return bits;
    }
    int width = storage.bytes() * Byte.SIZE;
    return type.isSigned()
        ? IntegerExpressions.signExtend(bits, width)
        : IntegerExpressions.zeroExtend(bits, width);
  }

  private NodeValue storedConstant(ElementType type, long bits) {
    ValueType stored = Storage.of(type).valueType();
    return body.add(new Node.Constant(stored, stored.isWide() ? bits : (int) bits));
  }

  private Expression encoded(Element element) {
    return expression(encode(element).getFirst());
  }

  private Expression expression(NodeValue value) {
    return new Expression(body, value);
  }

  private Expression real(Element element) {
    return expression(element.value());
  }

  private ComplexExpression complex(Element element) {
    return new ComplexExpression(real(element), expression(element.parts().getLast()));
  }

  private static Element element(ElementType type, Expression x) {
    return Element.of(type, x.value());
  }

  private static Element element(ElementType type, ComplexExpression z) {
    return Element.of(type, z.re().value(), z.im().value());
  }

  private static int partCount(ElementType type) {
    return type.isComplex() ? 2 : 1;
  }
}
