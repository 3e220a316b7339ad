package dev.millrace.eval.elementwise;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;

/**
 * An elementwise instruction on one element of a type that is not complex. Values are as {@link
 * ArrayLiteral#getLong} gives them; operands that the opcode lacks are ignored.
 */
public interface ScalarOperation {
  long apply(long a, long b, long c);

  static ScalarOperation of(Instruction instruction) {
    ElementType type = instruction.operand(0).arrayShape().type();
    ElementType result = instruction.arrayShape().type();
    return switch (instruction.opcode()) {
      case CONVERT -> Conversion.of(type, result);
      case STOCHASTIC_CONVERT -> Conversion.stochastic(type, result);
      case REDUCE_PRECISION ->
          Conversion.reducePrecision(
              type, instruction.attributes(Attributes.ReducePrecision.class));
      case COMPARE -> Comparison.of(type, instruction.attributes(Attributes.Compare.class));
      case SELECT -> (choice, onTrue, onFalse) -> choice != 0 ? onTrue : onFalse;
      case REAL -> (a, _, _) -> a;
      case IMAG -> (_, _, _) -> 0;
      case CLAMP -> {
        ScalarOperation maximum = arithmetic(Opcode.MAXIMUM, type, instruction);
        ScalarOperation minimum = arithmetic(Opcode.MINIMUM, type, instruction);
        yield (low, x, high) -> minimum.apply(maximum.apply(low, x, 0), high, 0);
      }
      default -> arithmetic(instruction.opcode(), type, instruction);
    };
  }

  static HloException undefined(Instruction instruction) {
    return new HloException(
        Fault.UNSUPPORTED,
        instruction,
        "it is not defined on " + instruction.operand(0).arrayShape().type());
  }

  private static ScalarOperation arithmetic(Opcode opcode, ElementType type, Instruction at) {
    return type.isFloat()
        ? FloatArithmetic.of(opcode, type, at)
        : IntegerArithmetic.of(opcode, type, at);
  }
}
