package dev.millrace.hlo.expand;

import static dev.millrace.hlo.Attributes.None.NONE;
import static dev.millrace.hlo.Opcode.COPY;
import static dev.millrace.hlo.Opcode.GET_DIMENSION_SIZE;
import static dev.millrace.hlo.Opcode.SET_DIMENSION_SIZE;
import static dev.millrace.hlo.Opcode.TUPLE;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import java.util.ArrayList;
import java.util.List;

/** The custom calls with which XLA's optimized dumps enter and leave dynamic shapes. */
final class DynamicShapeCalls {
  private DynamicShapeCalls() {}

  static Instruction padToStatic(Written w, Desugaring.Call call) {
    Builder b = w.builder();
    ArrayShape bounds = firstArray(w, false);
    Instruction array = w.operands().getFirst();
    Instruction padded = array;
    List<Instruction> parts = new ArrayList<>();
    for (int d = 0; d < bounds.rank(); d++) {
      Attributes dimension = new Attributes.Dimension(d);
      Instruction bound = b.scalar(ElementType.S32, bounds.dimension(d));
      parts.add(b.make(GET_DIMENSION_SIZE, bound.shape(), List.of(array), dimension));
      padded = b.make(SET_DIMENSION_SIZE, bounds, List.of(padded, bound), dimension);
    }
    parts.addFirst(padded);
    return b.make(TUPLE, w.shape(), parts, NONE);
  }

  static Instruction sliceToDynamic(Written w, Desugaring.Call call) {
    Builder b = w.builder();
    int rank = firstArray(w, true).rank();
    Instruction sliced = w.operands().getFirst();
    for (int d = 0; d < rank; d++) {
      if (w.shape() instanceof ArrayShape shape && shape.dynamicDimensions().contains(d)) {
        List<Instruction> operands = List.of(sliced, w.operands().get(1 + d));
        sliced = b.make(SET_DIMENSION_SIZE, shape, operands, new Attributes.Dimension(d));
      }
    }
    return b.make(COPY, w.shape(), List.of(sliced), NONE);
  }

  private static ArrayShape firstArray(Written w, boolean sizesFollow) {
    List<Instruction> operands = w.operands();
    if (operands.isEmpty()
        || !(operands.getFirst().shape() instanceof ArrayShape array)
        || operands.size() != 1 + (sizesFollow ? array.rank() : 0)) {
      throw w.refusal(
          Fault.HLO_INVALID,
          sizesFollow ? "expected an array and the size of each dimension" : "expected one array");
    }
    return ArrayShape.of(array.type(), array.dimensions());
  }
}
