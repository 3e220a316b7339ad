package dev.millrace.eval.elementwise;

import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.FloatFormat;
import java.util.function.DoubleBinaryOperator;
import java.util.function.DoubleUnaryOperator;

/**
 * Arithmetic on floats of any width: computed in f64, then rounded. For the basic operations that
 * is the correctly rounded result, because f64 has more than twice the digits of any narrower type.
 */
final class FloatArithmetic {
  private static final double LOG_2 = Math.log(2);

  /** Past this, one is lost beside a square. */
  private static final double LARGE = 0x1p28;

  private FloatArithmetic() {}

  static ScalarOperation of(Opcode opcode, ElementType type, Instruction at) {
    if (opcode == Opcode.IS_FINITE) {
      return (a, _, _) -> Double.isFinite(FloatFormat.decode(type, a)) ? 1 : 0;
    }
    if (opcode.group() == Opcode.Group.UNARY) {
      DoubleUnaryOperator unary = unary(opcode, at);
      return (a, _, _) ->
          FloatFormat.encode(type, unary.applyAsDouble(FloatFormat.decode(type, a)));
    }
    DoubleBinaryOperator binary = binary(opcode, at);
    return (a, b, _) ->
        FloatFormat.encode(
            type, binary.applyAsDouble(FloatFormat.decode(type, a), FloatFormat.decode(type, b)));
  }

  private static DoubleUnaryOperator unary(Opcode opcode, Instruction at) {
    return switch (opcode) {
      case ABS -> Math::abs;
      case ACOS -> Math::acos;
      case ACOSH -> FloatArithmetic::acosh;
      case ASIN -> Math::asin;
      case ASINH -> FloatArithmetic::asinh;
      case ATANH -> x -> Math.copySign(Math.log1p(2 * Math.abs(x) / (1 - Math.abs(x))) / 2, x);
      case CBRT -> Math::cbrt;
      case CEIL -> Math::ceil;
      case COSH -> Math::cosh;
      case COSINE -> Math::cos;
      case ERF -> FloatArithmetic::erf;
      case EXPONENTIAL -> Math::exp;
      case EXPONENTIAL_MINUS_ONE -> Math::expm1;
      case FLOOR -> Math::floor;
      case LOG -> Math::log;
      case LOG_PLUS_ONE -> Math::log1p;
      case LOGISTIC -> x -> x < 0 ? Math.exp(x) / (1 + Math.exp(x)) : 1 / (1 + Math.exp(-x));
      case NEGATE -> x -> -x;
      case ROUND_NEAREST_AFZ -> FloatArithmetic::roundAwayFromZero;
      case ROUND_NEAREST_EVEN -> Math::rint;
      case RSQRT -> x -> 1 / Math.sqrt(x);
      case SIGN -> Math::signum;
      case SINE -> Math::sin;
      case SINH -> Math::sinh;
      case SQRT -> Math::sqrt;
      case TAN -> Math::tan;
      case TANH -> Math::tanh;
      default -> throw ScalarOperation.undefined(at);
    };
  }

  private static DoubleBinaryOperator binary(Opcode opcode, Instruction at) {
    return switch (opcode) {
      case ADD -> (x, y) -> x + y;
      case SUBTRACT -> (x, y) -> x - y;
      case MULTIPLY -> (x, y) -> x * y;
      case DIVIDE -> (x, y) -> x / y;
      case REMAINDER -> (x, y) -> x % y;
      case MAXIMUM -> Math::max;
      case MINIMUM -> Math::min;
      case ATAN2 -> Math::atan2;
      // C's pow, unlike Java's, gives one for these.
      case POWER -> (x, y) -> x == 1 || (x == -1 && Double.isInfinite(y)) ? 1 : Math.pow(x, y);
      default -> throw ScalarOperation.undefined(at);
    };
  }

  private static double roundAwayFromZero(double x) {
    double whole = Math.floor(Math.abs(x));
    return Math.copySign(Math.abs(x) - whole >= 0.5 ? whole + 1 : whole, x);
  }

  static double asinh(double x) {
    double a = Math.abs(x);
    return Math.copySign(
        a > LARGE ? Math.log(a) + LOG_2 : Math.log1p(a + a * a / (1 + Math.sqrt(1 + a * a))), x);
  }

  private static double acosh(double x) {
    if (x < 1) {
      return Double.NaN;
    }
    double excess = x - 1;
    return x > LARGE ? Math.log(x) + LOG_2 : Math.log1p(excess + Math.sqrt(excess * (x + 1)));
  }

  /** The Maclaurin series below one, and Laplace's continued fraction for the tail above it. */
  private static double erf(double x) {
    double a = Math.abs(x);
    if (a < 1) {
      double sum = 0;
      for (int n = 20; n >= 1; n--) {
        sum = -x * x / n * (1.0 / (2 * n + 1) + sum);
      }
      return 2 / Math.sqrt(Math.PI) * (x * (1 + sum));
    }
    double denominator = a;
    for (int n = 12 + (int) (240 / (a * a)); n >= 1; n--) {
      denominator = a + n / 2.0 / denominator;
    }
    return Math.copySign(1 - Math.exp(-a * a) / (Math.sqrt(Math.PI) * denominator), x);
  }
}
