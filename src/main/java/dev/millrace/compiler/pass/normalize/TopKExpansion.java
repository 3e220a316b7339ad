package dev.millrace.compiler.pass.normalize;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.CallOptions;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayShape;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Writes top-k as a stable sort of which only the start is read.
 *
 * <pre>
 * y = topk(x), k=3      =>   s = sort(x, iota), descending
 *                            y = tuple(slice(s[0], [0:3]), slice(s[1], [0:3]))
 * </pre>
 */
public final class TopKExpansion {
  public static final Rule RULE =
      Rule.firstOf(
          "top-k-expansion",
          Rule.of("top-k-call", TopKExpansion::call, Opcode.CUSTOM_CALL),
          Rule.of(
              "top-k",
              (it, builder) -> topK(it, it.attributes(Attributes.TopK.class).largest(), builder),
              Opcode.TOPK));

  private TopKExpansion() {}

  private static @Nullable Instruction call(Instruction call, Builder builder) {
    return switch (CustomCallTarget.of(call)) {
      case TOP_K -> topK(call, true, builder);
      case APPROX_TOP_K -> exactly(call, builder);
      default -> null;
    };
  }

  private static Instruction exactly(Instruction approximate, Builder builder) {
    List<ArrayShape> results = approximate.shape().leaves();
    int dimension = (int) CallOptions.of(approximate).integer("reduction_dim");
    long kept = results.getFirst().dimension(dimension);
    List<Instruction> sorted =
        builder.sort(
            approximate.operands().subList(0, results.size()),
            new Attributes.Sort(
                dimension, true, approximate.attributes().computations().getFirst()));
    return builder.pack(
        approximate.shape(),
        sorted.stream().map(s -> builder.slice(s, dimension, 0, kept)).toList());
  }

  private static Instruction topK(Instruction topK, boolean largest, Builder builder) {
    Instruction values = topK.operand(0);
    ArrayShape indices = topK.shape().leaves().getLast();
    int last = indices.rank() - 1;
    List<Instruction> sorted =
        SortNormalization.byFirst(
            List.of(values, builder.iota(values.arrayShape().withType(indices.type()), last)),
            new Attributes.Compare(
                largest ? Direction.GT : Direction.LT, values.arrayShape().type().isFloat()),
            builder);
    return builder.tuple(
        sorted.stream().map(s -> builder.slice(s, last, 0, indices.dimension(last))).toList());
  }
}
