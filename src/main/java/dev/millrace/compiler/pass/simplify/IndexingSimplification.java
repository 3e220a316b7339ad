package dev.millrace.compiler.pass.simplify;

import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.Constants;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Lifting;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayShape;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Turns a gather or a scatter of one window into slicing, which fuses. JAX writes {@code
 * u.at[1:-1].set(v)} as such a scatter.
 *
 * <pre>
 * gather(x, one index)                   =>   dynamic-slice(x, index)
 * scatter(x, one constant index, v)      =>   dynamic-update-slice(x, combine(slice(x), v), index)
 * </pre>
 */
public final class IndexingSimplification {
  public static final Rule RULE =
      Rule.firstOf(
          "indexing-simplification",
          Rule.of("gather-of-one-window", IndexingSimplification::slice, Opcode.GATHER),
          Rule.of("scatter-of-one-window", IndexingSimplification::update, Opcode.SCATTER));

  private IndexingSimplification() {}

  private static @Nullable Instruction slice(Instruction gather, Builder builder) {
    Attributes.Gather attributes = gather.attributes(Attributes.Gather.class);
    if (!isOneWindow(gather, attributes.dimensions())) {
      return null;
    }
    List<Instruction> starts = starts(gather, attributes.dimensions(), builder);
    return builder.reshape(
        builder.dynamicSlice(gather.operand(0), starts, attributes.sliceSizes()), sizesOf(gather));
  }

  private static boolean isOneWindow(Instruction indexing, IndexingDimensions dimensions) {
    return !dimensions.indexed().isEmpty()
        && dimensions.operandBatch().isEmpty()
        && indexing.operand(1).arrayShape().elementCount() == dimensions.indexed().size();
  }

  /** Where the window starts along each dimension of the operand. */
  private static List<Instruction> starts(
      Instruction indexing, IndexingDimensions dimensions, Builder builder) {
    List<Integer> indexed = dimensions.indexed();
    Instruction vector = builder.reshape(indexing.operand(1), List.of((long) indexed.size()));
    return Axes.range(sizesOf(indexing.operand(0)).size()).stream()
        .map(indexed::indexOf)
        .map(
            i ->
                i < 0
                    ? builder.zeros(Builder.resized(vector, List.of()))
                    : builder.reshape(builder.slice(vector, 0, i, i + 1L), List.of()))
        .toList();
  }

  private static @Nullable Instruction update(Instruction scatter, Builder builder) {
    Attributes.Scatter attributes = scatter.attributes(Attributes.Scatter.class);
    IndexingDimensions dimensions = attributes.dimensions();
    if (!(scatter.shape() instanceof ArrayShape)
        || !isOneWindow(scatter, dimensions)
        || !Constants.isKnown(scatter.operand(1))
        || !Lifting.isPossible(attributes.combiner())) {
      return null;
    }
    Instruction operand = scatter.operand(0);
    Iterator<Long> windowSizes =
        Axes.pick(sizesOf(scatter.operand(2)), dimensions.window()).iterator();
    List<Instruction> starts = starts(scatter, dimensions, builder);
    List<Long> sizes = new ArrayList<>();
    for (int d = 0; d < starts.size(); d++) {
      sizes.add(dimensions.collapsed().contains(d) ? 1 : windowSizes.next());
      BigInteger start = Constants.integer(starts.get(d));
      BigInteger room = BigInteger.valueOf(sizesOf(operand).get(d) - sizes.getLast());
      // A scatter skips a window that is out of bounds, where an update would move it.
      if (start == null || start.signum() < 0 || start.compareTo(room) > 0) {
        return null;
      }
    }
    Instruction combined =
        Lifting.apply(
            builder,
            attributes.combiner(),
            List.of(
                builder.dynamicSlice(operand, starts, sizes),
                builder.reshape(scatter.operand(2), sizes)));
    return builder.dynamicUpdate(operand, combined, starts);
  }
}
