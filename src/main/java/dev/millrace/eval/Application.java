package dev.millrace.eval;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import java.util.List;

/** An instruction on arrays, with the values of its operands. */
record Application(Instruction instruction, List<ArrayLiteral> operands, Evaluator evaluator) {
  Opcode opcode() {
    return instruction.opcode();
  }

  ArrayLiteral operand(int index) {
    return operands.get(index);
  }

  <A extends Attributes> A attributes(Class<A> kind) {
    return instruction.attributes(kind);
  }

  /** The shape of the result, which is one array. */
  ArrayShape shape() {
    return instruction.arrayShape();
  }

  Pacer pacer() {
    return evaluator.pacer();
  }

  ArrayLiteral newResult() {
    return ArrayLiteral.allocate(shape());
  }

  /** A zeroed array for each leaf of the result. */
  List<ArrayLiteral> newResults() {
    return instruction.shape().leaves().stream().map(ArrayLiteral::allocate).toList();
  }

  /** The result that has these leaves. */
  Literal assemble(List<ArrayLiteral> leaves) {
    return Literal.assemble(instruction.shape(), leaves.iterator());
  }
}
