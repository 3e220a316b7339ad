package dev.millrace.compiler.pass.simplify;

import static dev.millrace.hlo.build.Builder.dimensionsOf;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.DotSide;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Reads a factor once where a dot's batch repeats it, as grouped-query attention does its keys and
 * values. The repeats become rows of the other factor.
 *
 * <pre>
 * dot(f32[16,64] q, f32[t,16,64] reshape(f32[t,4,4,64] broadcast(f32[t,4,64] k)))
 *   =>   reshape(dot(f32[4,4,64] reshape(q), k))
 * </pre>
 */
public final class RepeatedDot {
  public static final Rule RULE = Rule.of("repeated-dot", RepeatedDot::rewrite, Opcode.DOT);

  private RepeatedDot() {}

  private static @Nullable Instruction rewrite(Instruction dot, Builder builder) {
    Attributes.Dot numbers = dot.attributes(Attributes.Dot.class);
    DotSide left = DotSide.left(dot.operand(0), numbers);
    DotSide right = DotSide.right(dot.operand(1), numbers);
    Instruction once = readOnce(dot, right, left, false, builder);
    return once != null ? once : readOnce(dot, left, right, true, builder);
  }

  private static @Nullable Instruction readOnce(
      Instruction dot, DotSide repeated, DotSide other, boolean isLeft, Builder builder) {
    int dimension = repeatedDimension(repeated.operand());
    int position = repeated.batch().indexOf(dimension);
    if (position < 0) {
      return null;
    }
    Instruction source = repeated.operand().operand(0).operand(0);
    long distinct = source.arrayShape().dimension(dimension);
    long repeats = repeated.operand().arrayShape().dimension(dimension) / distinct;
    int split = other.batch().get(position);
    DotSide rows =
        new DotSide(
            builder.reshape(
                other.operand(),
                Axes.splice(sizesOf(other.operand()), split, List.of(distinct, repeats))),
            other.batch().stream().map(d -> d > split ? d + 1 : d).toList(),
            other.contracting().stream().map(d -> d > split ? d + 1 : d).toList());
    DotSide once = new DotSide(source, repeated.batch(), repeated.contracting());
    Instruction product =
        DotSide.multiply(builder, isLeft ? once : rows, isLeft ? rows : once, dot);
    int inResult =
        rows.batch().size() + (isLeft ? once.free().size() : 0) + rows.free().indexOf(split + 1);
    List<Integer> order =
        Axes.splice(
            Axes.except(sizesOf(product).size(), List.of(inResult)),
            position,
            List.of(position, inResult));
    return builder.reshape(builder.transpose(product, order), sizesOf(dot));
  }

  /** The dimension along which a value repeats each element of an array of its rank, or -1. */
  private static int repeatedDimension(Instruction value) {
    if (value.opcode() != Opcode.RESHAPE || value.operand(0).opcode() != Opcode.BROADCAST) {
      return -1;
    }
    Instruction broadcast = value.operand(0);
    List<Long> source = sizesOf(broadcast.operand(0));
    List<Integer> added = Axes.except(sizesOf(broadcast).size(), dimensionsOf(broadcast));
    if (added.size() != 1
        || added.getFirst() == 0
        || !Axes.pick(sizesOf(broadcast), dimensionsOf(broadcast)).equals(source)
        || value.arrayShape().elementCount() == 0) {
      return -1;
    }
    int dimension = added.getFirst() - 1;
    long size = source.get(dimension) * broadcast.arrayShape().dimension(dimension + 1);
    return sizesOf(value).equals(Axes.splice(source, dimension, List.of(size))) ? dimension : -1;
  }
}
