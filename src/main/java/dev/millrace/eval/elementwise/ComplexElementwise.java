package dev.millrace.eval.elementwise;

import dev.millrace.eval.array.Application;
import dev.millrace.eval.array.Complex;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayLiteral;
import java.util.function.BinaryOperator;
import java.util.function.LongConsumer;
import java.util.function.UnaryOperator;

/** Elementwise instructions that take or give complex numbers. */
final class ComplexElementwise {
  private ComplexElementwise() {}

  static void evaluate(Application operation, ArrayLiteral result) {
    LongConsumer element = element(operation, result);
    for (long i = 0, count = result.shape().elementCount(); i < count; i++) {
      element.accept(i);
      operation.pacer().advance(1);
    }
  }

  /** What computes and stores the result's element at an index. */
  private static LongConsumer element(Application operation, ArrayLiteral result) {
    ArrayLiteral a = operation.operand(0);
    ArrayLiteral b = operation.operands().getLast();
    return switch (operation.opcode()) {
      case CONVERT -> Conversion.between(a, result);
      case SELECT ->
          i ->
              ElementAccess.copy(
                  operation.operand(Elementwise.read(a, i) != 0 ? 1 : 2), i, result, i);
      case CLAMP ->
          i -> {
            Complex raised = maximum(read(a, i), read(operation.operand(1), i));
            ElementAccess.setComplex(result, i, minimum(raised, read(b, i)));
          };
      case IS_FINITE -> i -> result.setLong(i, read(a, i).isFinite() ? 1 : 0);
      case COMPARE -> {
        Direction direction = operation.attributes(Attributes.Compare.class).direction();
        yield i -> result.setLong(i, holds(direction, read(a, i), read(b, i)) ? 1 : 0);
      }
      default -> {
        if (operation.opcode().group() == Opcode.Group.UNARY) {
          UnaryOperator<Complex> unary = unary(operation);
          yield i -> ElementAccess.setComplex(result, i, unary.apply(read(a, i)));
        }
        BinaryOperator<Complex> binary = binary(operation);
        yield i -> ElementAccess.setComplex(result, i, binary.apply(read(a, i), read(b, i)));
      }
    };
  }

  /** A type that is not complex takes the real part alone. */
  private static UnaryOperator<Complex> unary(Application operation) {
    return switch (operation.opcode()) {
      case ABS -> z -> Complex.of(z.abs());
      case REAL -> z -> z;
      case IMAG -> z -> Complex.of(z.im());
      case NEGATE -> Complex::negate;
      case SIGN -> ComplexFunctions::sign;
      case EXPONENTIAL -> ComplexFunctions::exp;
      case EXPONENTIAL_MINUS_ONE -> ComplexFunctions::expm1;
      case LOG -> ComplexFunctions::log;
      case LOG_PLUS_ONE -> ComplexFunctions::log1p;
      case LOGISTIC -> ComplexFunctions::logistic;
      case SQRT -> ComplexFunctions::sqrt;
      case RSQRT -> ComplexFunctions::rsqrt;
      case CBRT -> ComplexFunctions::cbrt;
      case SINH -> ComplexFunctions::sinh;
      case COSH -> ComplexFunctions::cosh;
      case TANH -> ComplexFunctions::tanh;
      case SINE -> z -> ComplexFunctions.sinh(z.timesI()).overI();
      case COSINE -> z -> ComplexFunctions.cosh(z.timesI());
      case TAN -> z -> ComplexFunctions.tanh(z.timesI()).overI();
      case ASIN -> ComplexFunctions::asin;
      case ACOS -> ComplexFunctions::acos;
      case ASINH -> z -> ComplexFunctions.asin(z.timesI()).overI();
      case ACOSH -> ComplexFunctions::acosh;
      case ATANH -> ComplexFunctions::atanh;
      default -> throw ScalarOperation.undefined(operation.instruction());
    };
  }

  private static BinaryOperator<Complex> binary(Application operation) {
    return switch (operation.opcode()) {
      case COMPLEX -> (re, im) -> new Complex(re.re(), im.re());
      case ADD -> Complex::plus;
      case SUBTRACT -> Complex::minus;
      case MULTIPLY -> Complex::times;
      case DIVIDE -> Complex::over;
      case POWER -> ComplexFunctions::power;
      case ATAN2 -> ComplexFunctions::atan2;
      case MAXIMUM -> ComplexElementwise::maximum;
      case MINIMUM -> ComplexElementwise::minimum;
      default -> throw ScalarOperation.undefined(operation.instruction());
    };
  }

  /** Real parts decide; imaginary parts break a tie. */
  private static boolean holds(Direction direction, Complex x, Complex y) {
    return x.re() == y.re()
        ? Comparison.holds(direction, x.im(), y.im())
        : Comparison.holds(direction, x.re(), y.re());
  }

  private static Complex maximum(Complex x, Complex y) {
    return holds(Direction.GE, x, y) || holds(Direction.NE, x, x) ? x : y;
  }

  private static Complex minimum(Complex x, Complex y) {
    return holds(Direction.LE, x, y) || holds(Direction.NE, x, x) ? x : y;
  }

  private static Complex read(ArrayLiteral operand, long index) {
    return ElementAccess.getComplex(operand, operand.shape().rank() == 0 ? 0 : index);
  }
}
