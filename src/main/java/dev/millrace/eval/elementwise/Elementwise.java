package dev.millrace.eval.elementwise;

import dev.millrace.eval.array.Application;
import dev.millrace.eval.array.Pacer;
import dev.millrace.tensor.ArrayLiteral;
import java.util.List;

/** Applies a scalar operation at every index. A scalar operand stands for all of its indices. */
public final class Elementwise {
  private Elementwise() {}

  public static ArrayLiteral evaluate(Application operation) {
    List<ArrayLiteral> operands = operation.operands();
    ArrayLiteral result = operation.newResult();
    if (result.type().isComplex() || operands.getLast().type().isComplex()) {
      ComplexElementwise.evaluate(operation, result);
      return result;
    }
    ScalarOperation scalar = ScalarOperation.of(operation.instruction());
    int arity = operands.size();
    Pacer pacer = operation.pacer();
    for (long i = 0, count = result.positions(); i < count; i++) {
      long a = read(operands.get(0), i);
      long b = arity > 1 ? read(operands.get(1), i) : 0;
      long c = arity > 2 ? read(operands.get(2), i) : 0;
      result.setLong(i, scalar.apply(a, b, c));
      pacer.advance(1);
    }
    return result;
  }

  static long read(ArrayLiteral operand, long index) {
    return operand.getLong(operand.shape().rank() == 0 ? 0 : index);
  }
}
