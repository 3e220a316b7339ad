package dev.millrace.hlo.expand;

import static dev.millrace.hlo.Opcode.MULTIPLY;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** A {@code scaled-dot}: each block of each factor is multiplied by its scale, then a plain dot. */
public record ScaledDot(Attributes.Dot dot) {
  public Instruction expand(Written w) {
    Builder b = w.builder();
    List<Instruction> operands = w.arrays(4, 4);
    ElementType type = w.workingType();
    Instruction lhs = scaled(w, b.convert(operands.get(0), type), b.convert(operands.get(2), type));
    Instruction rhs = scaled(w, b.convert(operands.get(1), type), b.convert(operands.get(3), type));
    return w.finish(List.of(b.dot(lhs, rhs, dot, type)));
  }

  private static Instruction scaled(Written w, Instruction values, Instruction scales) {
    Builder b = w.builder();
    int rank = values.arrayShape().rank();
    if (scales.arrayShape().elementCount() == 1) {
      return b.scaled(values, scales);
    }
    w.require(scales.arrayShape().rank() == rank, "a scale must have the rank of its operand");
    List<Long> blocked = new ArrayList<>();
    for (int d = 0; d < rank; d++) {
      long size = sizesOf(values).get(d);
      long blocks = sizesOf(scales).get(d);
      w.require(blocks > 0 && size % blocks == 0, "a scale's dimensions must divide its operand's");
      blocked.addAll(List.of(blocks, size / blocks));
    }
    List<Integer> outer = IntStream.range(0, rank).map(d -> 2 * d).boxed().toList();
    return b.apply(
        MULTIPLY, values, b.reshape(b.broadcast(scales, blocked, outer), sizesOf(values)));
  }
}
