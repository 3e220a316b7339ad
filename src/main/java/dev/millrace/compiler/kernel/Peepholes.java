package dev.millrace.compiler.kernel;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** Finds a cheaper way to exactly the value of an operation: the same NaN, infinity or zero. */
final class Peepholes {
  private final BodyBuilder body;

  Peepholes(BodyBuilder body) {
    this.body = body;
  }

  /** The cheaper value, or null if the operation has to be added as it is. */
  @Nullable NodeValue simplify(Node.Apply node) {
    Op op = node.op();
    List<NodeValue> arguments = node.arguments();
    NodeValue first = arguments.getFirst();
    if (!op.isTranscendental() && arguments.stream().allMatch(body::isConstant)) {
      return fold(node);
    }
    if (op == Op.SELECT) {
      return select(first, arguments.get(1), arguments.get(2));
    }
    if (arguments.size() == 1) {
      return unary(op, node.type(), first);
    }
    if (arguments.size() > 2) {
      return null;
    }
    NodeValue second = arguments.get(1);
    if (body.node(second) instanceof Node.Constant(ValueType type, long bits)) {
      return type.isFloat()
          ? withReal(op, first, OpEvaluator.real(type, bits))
          : withInteger(op, first, second, bits);
    }
    if (body.isConstant(first) && commutes(op)) {
      return body.apply(op, node.type(), second, first);
    }
    return first.equals(second) && isIdempotent(op) ? first : null;
  }

  private NodeValue fold(Node.Apply node) {
    long[] bits = new long[3];
    for (int i = 0; i < node.arguments().size(); i++) {
      bits[i] = ((Node.Constant) body.node(node.arguments().get(i))).bits();
    }
    ValueType source = node.arguments().getFirst().type();
    long result = OpEvaluator.evaluate(node.op(), node.type(), source, bits[0], bits[1], bits[2]);
    return body.add(new Node.Constant(node.type(), result));
  }

  private @Nullable NodeValue select(NodeValue condition, NodeValue onTrue, NodeValue onFalse) {
    if (body.node(condition) instanceof Node.Constant constant) {
      return constant.bits() != 0 ? onTrue : onFalse;
    }
    if (onTrue.equals(onFalse)) {
      return onTrue;
    }
    NodeValue opposite = argumentOf(Op.NOT, condition);
    return opposite == null ? null : body.apply(Op.SELECT, opposite, onFalse, onTrue);
  }

  private @Nullable NodeValue unary(Op op, ValueType type, NodeValue argument) {
    if ((op == Op.CONVERT || op == Op.BITCAST) && argument.type() == type) {
      return argument;
    }
    if (op == Op.NOT && body.node(argument) instanceof Node.Apply test && test.op() == Op.EQUAL) {
      return body.add(new Node.Apply(Op.NOT_EQUAL, type, test.arguments()));
    }
    NodeValue inner = argumentOf(op, argument);
    if (inner == null) {
      return null;
    }
    return switch (op) {
      case NOT, NEGATE, BITCAST -> inner;
      case ABS -> argument;
      case CONVERT -> inner.type() == type && holds(argument.type(), type) ? inner : null;
      default -> null;
    };
  }

  /** Whether {@code wide} has every value of {@code narrow}. */
  private static boolean holds(ValueType wide, ValueType narrow) {
    return !narrow.isWide() && (wide == ValueType.F64 || (wide.isWide() && !narrow.isFloat()));
  }

  private @Nullable NodeValue withReal(Op op, NodeValue x, double constant) {
    return switch (op) {
      case ADD -> Double.compare(constant, -0.0) == 0 ? x : null;
      case SUBTRACT -> Double.compare(constant, 0.0) == 0 ? x : null;
      case MULTIPLY -> constant == 1 ? x : null;
      case DIVIDE ->
          hasExactReciprocal(constant)
              ? body.apply(Op.MULTIPLY, x, body.real(x.type(), 1 / constant))
              : null;
      default -> null;
    };
  }

  private static boolean hasExactReciprocal(double constant) {
    int exponent = Math.getExponent(constant);
    return Math.abs(exponent) < Float.MAX_EXPONENT
        && Math.abs(constant) == Math.scalb(1.0, exponent);
  }

  private @Nullable NodeValue withInteger(Op op, NodeValue x, NodeValue constant, long bits) {
    ValueType type = x.type();
    long ones = type == ValueType.BOOL ? 1 : -1;
    boolean powerOfTwo = bits > 0 && Long.bitCount(bits) == 1;
    int log = Long.numberOfTrailingZeros(bits);
    return switch (op) {
      case ADD, SUBTRACT, SHIFT_RIGHT -> bits == 0 ? x : null;
      case SHIFT_LEFT, SHIFT_RIGHT_UNSIGNED ->
          bits == 0 ? x : bits < 0 || bits >= type.bits() ? body.integer(type, 0) : null;
      case XOR -> bits == 0 ? x : bits == ones ? body.apply(Op.NOT, x) : null;
      case AND -> bits == 0 ? constant : bits == ones ? x : null;
      case OR -> bits == 0 ? x : bits == ones ? constant : null;
      case MULTIPLY -> bits == 0 ? constant : powerOfTwo ? with(Op.SHIFT_LEFT, x, log) : null;
      case DIVIDE_UNSIGNED -> powerOfTwo ? with(Op.SHIFT_RIGHT_UNSIGNED, x, log) : null;
      case REMAINDER_UNSIGNED -> powerOfTwo ? with(Op.AND, x, bits - 1) : null;
      case DIVIDE -> powerOfTwo ? with(Op.SHIFT_RIGHT, towardZero(x, bits), log) : null;
      case REMAINDER ->
          powerOfTwo ? body.apply(Op.SUBTRACT, x, with(Op.AND, towardZero(x, bits), -bits)) : null;
      default -> null;
    };
  }

  /** Biases a negative dividend so that dropping its low bits truncates. */
  private NodeValue towardZero(NodeValue x, long divisor) {
    NodeValue sign = with(Op.SHIFT_RIGHT, x, x.type().bits() - 1L);
    return body.apply(Op.ADD, x, with(Op.AND, sign, divisor - 1));
  }

  private NodeValue with(Op op, NodeValue x, long constant) {
    return body.apply(op, x, body.integer(x.type(), constant));
  }

  private @Nullable NodeValue argumentOf(Op op, NodeValue value) {
    return body.node(value) instanceof Node.Apply apply && apply.op() == op
        ? apply.arguments().getFirst()
        : null;
  }

  private static boolean commutes(Op op) {
    return isIdempotent(op)
        || switch (op) {
          case ADD, MULTIPLY, XOR, EQUAL, NOT_EQUAL -> true;
          default -> false;
        };
  }

  private static boolean isIdempotent(Op op) {
    return op == Op.AND || op == Op.OR || op == Op.MINIMUM || op == Op.MAXIMUM;
  }
}
