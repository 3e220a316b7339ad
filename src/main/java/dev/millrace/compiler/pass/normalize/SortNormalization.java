package dev.millrace.compiler.pass.normalize;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.SortKey;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Lifting;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Shape;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Leaves sorts along the last dimension by one {@link SortKey} of their first operand. A comparator
 * with no keys becomes a {@link SortingNetwork}; only one with control flow stays as it is.
 *
 * <pre>
 * sort(x), dimensions={0}       =>   transpose(sort(transpose(x)), dimensions={1})
 * sort(x, y) by x, then y       =>   a stable sort by y, then a stable sort by x
 * </pre>
 */
public final class SortNormalization {
  public static final Rule RULE =
      Rule.of("sort-normalization", SortNormalization::rewrite, Opcode.SORT);

  private SortNormalization() {}

  private static @Nullable Instruction rewrite(Instruction sort, Builder builder) {
    Attributes.Sort attributes = sort.attributes(Attributes.Sort.class);
    Computation comparator = attributes.comparator();
    int last = sort.operand(0).arrayShape().rank() - 1;
    if (attributes.dimension() != last) {
      List<Integer> sorted = List.of(attributes.dimension());
      List<Integer> order = Axes.join(Axes.except(last + 1, sorted), sorted);
      List<Instruction> results =
          builder.sort(
              sort.operands().stream().map(o -> builder.transpose(o, order)).toList(),
              new Attributes.Sort(last, attributes.stable(), comparator));
      return builder.pack(
          sort.shape(),
          results.stream().map(r -> builder.transpose(r, Axes.inverse(order))).toList());
    }
    if (!Lifting.isPossible(comparator) || SortKey.of(comparator).isPresent()) {
      return null;
    }
    List<SortKey> keys = SortKey.lexicographic(comparator);
    List<Instruction> values = sort.operands();
    if (keys.isEmpty()) {
      return builder.pack(sort.shape(), SortingNetwork.sort(values, comparator, builder));
    }
    for (SortKey key : keys.reversed()) {
      List<Instruction> arguments = values.stream().flatMap(v -> Stream.of(v, v)).toList();
      Instruction keyed = Lifting.valueOf(key.key(), builder, comparator, arguments);
      values =
          byFirst(Axes.join(List.of(keyed), values), key.comparison(), builder)
              .subList(1, values.size() + 1);
    }
    return builder.pack(sort.shape(), values);
  }

  /** A stable sort along the last dimension that compares the first operand's elements. */
  static List<Instruction> byFirst(
      List<Instruction> operands, Attributes.Compare comparison, Builder builder) {
    List<Shape> scalars =
        operands.stream()
            .<Shape>map(operand -> ArrayShape.of(operand.arrayShape().type()))
            .flatMap(scalar -> Stream.of(scalar, scalar))
            .toList();
    Computation comparator =
        builder.computation("by_key", scalars, (b, p) -> b.compare(comparison, p.get(0), p.get(1)));
    int last = operands.getFirst().arrayShape().rank() - 1;
    return builder.sort(operands, new Attributes.Sort(last, true, comparator));
  }
}
