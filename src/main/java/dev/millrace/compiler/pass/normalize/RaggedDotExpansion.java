package dev.millrace.compiler.pass.normalize;

import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.hlo.analysis.DotSide;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.Collections;
import java.util.List;

/**
 * Writes a ragged dot as a dense one for all groups, under a mask. The mask selects and never
 * multiplies, so an infinity in one group cannot reach another.
 *
 * <pre>
 * ragged rows:    y = sum over g of select(row in group g, dot(lhs, rhs[g]), 0)
 * ragged depth:   y[g] = dot(select(k in group g, lhs, 0), select(k in group g, rhs, 0))
 * </pre>
 */
public final class RaggedDotExpansion {
  public static final Rule RULE =
      Rule.of("ragged-dot-expansion", RaggedDotExpansion::rewrite, Opcode.RAGGED_DOT);

  private RaggedDotExpansion() {}

  public static Instruction rewrite(Instruction dot, Builder builder) {
    Attributes.RaggedDot ragged = dot.attributes(Attributes.RaggedDot.class);
    DotSide left = DotSide.left(dot.operand(0), ragged.dot());
    DotSide right = DotSide.right(dot.operand(1), ragged.dot());
    int dimension = ragged.lhsRagged().getFirst();
    if (left.batch().contains(dimension)) {
      return DotSide.multiply(builder, left, right, dot);
    }
    Instruction groupSizes = dot.operand(2);
    int depth = left.contracting().indexOf(dimension);
    if (depth >= 0) {
      return DotSide.multiply(
          builder,
          byGroup(left, depth, groupSizes, builder),
          byGroup(right, depth, groupSizes, builder),
          dot);
    }
    Instruction all = DotSide.multiply(builder, left, right, dot);
    int batch = left.batch().size();
    int row = batch + left.free().indexOf(dimension);
    int group = batch + left.free().size() + right.free().indexOf(ragged.rhsGroup().getFirst());
    return builder.sum(mask(all, Axes.range(row + 1), group, groupSizes, builder), List.of(group));
  }

  /** The side with a leading batch dimension that holds one masked copy for each group. */
  private static DotSide byGroup(DotSide side, int depth, Instruction groupSizes, Builder builder) {
    List<Long> sizes = Axes.join(List.of(sizesOf(groupSizes).getLast()), sizesOf(side.operand()));
    List<Integer> shifted = Axes.range(1, sizes.size());
    List<Integer> batch = Axes.pick(shifted, side.batch());
    List<Integer> contracting = Axes.pick(shifted, side.contracting());
    Instruction copies = builder.broadcast(side.operand(), sizes, shifted);
    List<Integer> lines = Axes.join(batch, contracting.subList(0, depth + 1));
    return new DotSide(
        mask(copies, lines, 0, groupSizes, builder), Axes.join(List.of(0), batch), contracting);
  }

  /**
   * Zeroes what lies outside its group.
   *
   * @param lines the dimensions that the group sizes may vary along, then the ragged one
   */
  private static Instruction mask(
      Instruction values, List<Integer> lines, int group, Instruction groupSizes, Builder builder) {
    List<Long> sizes = sizesOf(values);
    Instruction counts = counts(groupSizes, sizes.get(lines.getLast()), builder);
    Instruction ends = runningTotals(counts, builder);
    Instruction starts = builder.apply(Opcode.SUBTRACT, ends, counts);
    List<Integer> placed = Axes.join(lines.subList(0, sizesOf(counts).size() - 1), List.of(group));
    Instruction index = builder.iota(Builder.resized(counts, sizes), lines.getLast());
    Instruction inside =
        builder.apply(
            Opcode.AND,
            builder.compare(Direction.GE, index, builder.broadcast(starts, sizes, placed)),
            builder.compare(Direction.LT, index, builder.broadcast(ends, sizes, placed)));
    return builder.select(inside, values, builder.zeros(values.shape()));
  }

  private static Instruction counts(Instruction groupSizes, long limit, Builder builder) {
    boolean signed = groupSizes.arrayShape().type().isSigned();
    Instruction wide = builder.convert(groupSizes, signed ? ElementType.S64 : ElementType.U64);
    return builder.apply(Opcode.MAXIMUM, builder.apply(Opcode.MINIMUM, wide, limit), 0);
  }

  private static Instruction runningTotals(Instruction counts, Builder builder) {
    long groups = Math.max(1, sizesOf(counts).getLast());
    List<WindowDimension> window =
        Axes.join(
            Collections.nCopies(sizesOf(counts).size() - 1, WindowDimension.UNIT),
            List.of(new WindowDimension(groups, 1, groups - 1, 0, 1, 1, false)));
    ArrayShape scalar = ArrayShape.of(counts.arrayShape().type());
    return builder
        .reduceWindow(
            List.of(counts),
            List.of(builder.zeros(scalar)),
            window,
            builder.combiner(Opcode.ADD, scalar))
        .getFirst();
  }
}
