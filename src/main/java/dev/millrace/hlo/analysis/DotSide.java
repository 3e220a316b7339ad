package dev.millrace.hlo.analysis;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.build.Builder;
import java.util.List;

/** One operand of a dot, with the part that each of its dimensions plays. */
public record DotSide(Instruction operand, List<Integer> batch, List<Integer> contracting) {
  public static DotSide left(Instruction lhs, Attributes.Dot dot) {
    return new DotSide(lhs, dot.lhsBatch(), dot.lhsContracting());
  }

  public static DotSide right(Instruction rhs, Attributes.Dot dot) {
    return new DotSide(rhs, dot.rhsBatch(), dot.rhsContracting());
  }

  /** A dot of two sides, with the result type and precision of the one that it replaces. */
  public static Instruction multiply(
      Builder builder, DotSide left, DotSide right, Instruction replaced) {
    Attributes.Dot dot =
        replaced.attributes() instanceof Attributes.RaggedDot ragged
            ? ragged.dot()
            : replaced.attributes(Attributes.Dot.class);
    return builder.dot(
        left.operand,
        right.operand,
        new Attributes.Dot(
            left.batch, left.contracting, right.batch, right.contracting, dot.precision()),
        replaced.arrayShape().type());
  }

  /** The dimensions that are neither batch nor contracting, ascending. */
  public List<Integer> free() {
    return Axes.except(operand.arrayShape().rank(), Axes.join(batch, contracting));
  }
}
