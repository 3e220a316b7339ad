package dev.millrace.hlo.verify;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;

/** Which types each elementwise opcode takes and gives. */
final class ElementwiseRules {
  private ElementwiseRules() {}

  static ArrayShape unary(ShapeQuery op) {
    ArrayShape operand = op.onlyArray();
    ElementType type = checkedType(op, operand);
    if (op.opcode() == Opcode.REDUCE_PRECISION) {
      Attributes.ReducePrecision bits = op.attributes(Attributes.ReducePrecision.class);
      op.expectRange("exponent_bits", bits.exponentBits(), 1, Short.MAX_VALUE);
      op.expectRange("mantissa_bits", bits.mantissaBits(), 0, Short.MAX_VALUE);
    }
    return operand.withType(
        switch (op.opcode()) {
          case CONVERT -> op.resultArray().type();
          case IS_FINITE -> ElementType.PRED;
          case ABS, REAL, IMAG -> type.componentType();
          default -> type;
        });
  }

  static ArrayShape binary(ShapeQuery op) {
    op.arity(2);
    ArrayShape left = op.array(0);
    ElementType type = checkedType(op, left);
    if (op.opcode() == Opcode.STOCHASTIC_CONVERT) {
      ElementType random = op.alignedArrays(0, 2).getLast().type();
      op.require(
          random.kind() == ElementType.Kind.UNSIGNED && random.bits() == type.bits(),
          "the random bits must be unsigned and as wide as %s, not %s",
          type,
          random);
      return left.withType(op.resultArray().type());
    }
    op.expectOperand(1, left);
    return switch (op.opcode()) {
      case COMPARE -> {
        boolean totalOrder = op.attributes(Attributes.Compare.class).totalOrder();
        op.require(!totalOrder || !type.isComplex(), "%s has no total order", type);
        yield left.withType(ElementType.PRED);
      }
      case COMPLEX -> left.withType(type == ElementType.F32 ? ElementType.C64 : ElementType.C128);
      default -> left;
    };
  }

  static Shape ternary(ShapeQuery op) {
    op.arity(3);
    if (op.opcode() == Opcode.SELECT && op.shape(1) instanceof TupleShape tuple) {
      op.expectOperand(0, ArrayShape.of(ElementType.PRED));
      op.expectOperand(2, tuple);
      return tuple;
    }

    ArrayShape middle = op.array(1);
    if (op.opcode() == Opcode.SELECT) {
      expectScalarOrSame(op, 0, middle.withType(ElementType.PRED));
      op.expectOperand(2, middle);
    } else {
      expectScalarOrSame(op, 0, middle);
      expectScalarOrSame(op, 2, middle);
    }
    return middle;
  }

  private static void expectScalarOrSame(ShapeQuery op, int index, ArrayShape shape) {
    op.expectOperand(index, op.array(index).rank() == 0 ? ArrayShape.of(shape.type()) : shape);
  }

  private static ElementType checkedType(ShapeQuery op, ArrayShape operand) {
    op.require(
        takes(op.opcode(), operand.type()), "it does not take operands of type %s", operand.type());
    return operand.type();
  }

  private static boolean takes(Opcode opcode, ElementType type) {
    return switch (opcode) {
      case ADD, MULTIPLY, MAXIMUM, MINIMUM, COMPARE, CONVERT -> true;
      case ABS, NEGATE, SIGN, SUBTRACT, DIVIDE, POWER -> type != ElementType.PRED;
      case REMAINDER -> type.isInteger() || type.isFloat();
      case NOT, AND, OR, XOR -> type.isInteger() || type == ElementType.PRED;
      case COUNT_LEADING_ZEROS,
          POPCNT,
          MULHI,
          SHIFT_LEFT,
          SHIFT_RIGHT_ARITHMETIC,
          SHIFT_RIGHT_LOGICAL ->
          type.isInteger();
      case CEIL,
          FLOOR,
          ROUND_NEAREST_AFZ,
          ROUND_NEAREST_EVEN,
          ERF,
          IS_FINITE,
          REDUCE_PRECISION,
          STOCHASTIC_CONVERT ->
          type.isFloat();
      case COMPLEX -> type == ElementType.F32 || type == ElementType.F64;
      default -> type.isFloat() || type.isComplex();
    };
  }
}
