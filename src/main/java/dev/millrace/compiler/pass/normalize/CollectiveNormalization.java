package dev.millrace.compiler.pass.normalize;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Makes collectives join and split along dimension 0, where each replica's part is contiguous.
 *
 * <pre>
 * y = all-gather(x), dimensions={1}   =>   y = transpose(all-gather(transpose(x)), dimensions={0})
 * </pre>
 */
public final class CollectiveNormalization {
  public static final Rule RULE =
      new Rule(
          "collective-normalization",
          CollectiveNormalization::rewrite,
          opcode -> opcode.group() == Opcode.Group.COLLECTIVE);

  private static final List<Integer> FIRST = List.of(0);

  private CollectiveNormalization() {}

  private static @Nullable Instruction rewrite(Instruction collective, Builder builder) {
    return switch (collective.attributes()) {
      case Attributes.Collective a when isInner(a.dimensions()) ->
          moveFirst(
              collective,
              a.dimensions(),
              new Attributes.Collective(a.participants(), FIRST),
              builder);
      case Attributes.CollectiveReduce a when isInner(a.dimensions()) ->
          moveFirst(
              collective,
              a.dimensions(),
              new Attributes.CollectiveReduce(a.participants(), FIRST, a.reducer()),
              builder);
      default -> null;
    };
  }

  private static boolean isInner(List<Integer> dimensions) {
    return !dimensions.isEmpty() && !dimensions.equals(FIRST);
  }

  private static Instruction moveFirst(
      Instruction collective, List<Integer> moved, Attributes attributes, Builder builder) {
    List<Instruction> operands =
        collective.operands().stream()
            .map(operand -> builder.transpose(operand, order(operand.arrayShape(), moved)))
            .toList();
    List<Shape> shapes =
        collective.shape().leaves().stream()
            .<Shape>map(s -> ArrayShape.of(s.type(), Axes.pick(s.dimensions(), order(s, moved))))
            .toList();
    Shape shape =
        collective.shape() instanceof TupleShape ? new TupleShape(shapes) : shapes.getFirst();
    List<Instruction> results =
        builder.unpack(builder.make(collective.opcode(), shape, operands, attributes)).stream()
            .map(r -> builder.transpose(r, Axes.inverse(order(r.arrayShape(), moved))))
            .toList();
    return builder.pack(shape, results);
  }

  private static List<Integer> order(ArrayShape shape, List<Integer> moved) {
    return Axes.join(moved, Axes.except(shape.rank(), moved));
  }
}
