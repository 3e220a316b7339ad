package dev.millrace.eval.array;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import java.util.List;

/** An instruction on arrays, with the values of its operands. */
public record Application(Instruction instruction, List<ArrayLiteral> operands, Pacer pacer) {
  public Opcode opcode() {
    return instruction.opcode();
  }

  public ArrayLiteral operand(int index) {
    return operands.get(index);
  }

  public <A extends Attributes> A attributes(Class<A> kind) {
    return instruction.attributes(kind);
  }

  /** The shape of the result, which is one array. */
  public ArrayShape shape() {
    return instruction.arrayShape();
  }

  public ArrayLiteral newResult() {
    return ArrayLiteral.allocate(shape());
  }

  /** A zeroed array for each leaf of the result. */
  public List<ArrayLiteral> newResults() {
    return instruction.shape().leaves().stream().map(ArrayLiteral::allocate).toList();
  }

  /** The result that has these leaves. */
  public Literal assemble(List<ArrayLiteral> leaves) {
    return Literal.assemble(instruction.shape(), leaves.iterator());
  }
}
