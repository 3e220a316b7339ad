package dev.millrace.compiler.pass.simplify;

import static dev.millrace.hlo.build.Builder.dimensionsOf;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Collapses chains of reshape, transpose, reverse and broadcast, with the broadcast last.
 *
 * <pre>
 * reshape(reshape(x))          =>   reshape(x)
 * transpose(broadcast(x))      =>   broadcast(transpose(x))
 * f32[8,4] iota()              =>   broadcast(f32[4] iota())
 * </pre>
 */
public final class ReshapeSimplification {
  public static final Rule RULE =
      Rule.firstOf(
          "reshape-simplification",
          Rule.of("reshape-chain", ReshapeSimplification::reshape, Opcode.RESHAPE),
          Rule.of("broadcast-chain", ReshapeSimplification::broadcast, Opcode.BROADCAST),
          Rule.of("transpose-chain", ReshapeSimplification::transpose, Opcode.TRANSPOSE),
          Rule.of("reverse-chain", ReshapeSimplification::reverse, Opcode.REVERSE),
          Rule.of("iota-of-one-line", ReshapeSimplification::iota, Opcode.IOTA));

  private ReshapeSimplification() {}

  private static @Nullable Instruction reshape(Instruction reshape, Builder builder) {
    Instruction operand = reshape.operand(0);
    List<Long> sizes = sizesOf(reshape);

    if (operand.opcode() == Opcode.RESHAPE) {
      return builder.reshape(operand.operand(0), sizes);
    }
    if (operand.opcode() != Opcode.BROADCAST) {
      return null;
    }
    if (dimensionsOf(operand).isEmpty()) {
      return builder.splat(operand.operand(0), sizes);
    }
    return sizes.contains(1L) || UnitDimensionRemoval.hasUnit(operand)
        ? null
        : regroupBroadcast(operand, sizes, builder);
  }

  /** Possible unless the reshape merges a dimension that varies with one that repeats. */
  private static @Nullable Instruction regroupBroadcast(
      Instruction broadcast, List<Long> to, Builder builder) {
    List<Long> from = sizesOf(broadcast);
    List<Integer> varying = new ArrayList<>();
    int source = 0;
    long consumed = 1;
    long produced = 1;
    boolean varies = false;
    for (int d = 0; d < to.size(); d++) {
      if (consumed == produced) {
        varies = dimensionsOf(broadcast).contains(source);
      }
      produced *= to.get(d);
      for (; consumed < produced; source++) {
        if (dimensionsOf(broadcast).contains(source) != varies) {
          return null;
        }
        consumed *= from.get(source);
      }
      if (varies) {
        varying.add(d);
      }
    }
    Instruction operand = builder.reshape(broadcast.operand(0), Axes.pick(to, varying));
    return builder.broadcast(operand, to, varying);
  }

  private static @Nullable Instruction broadcast(Instruction broadcast, Builder builder) {
    Instruction operand = broadcast.operand(0);

    return operand.opcode() == Opcode.BROADCAST
        ? builder.broadcast(
            operand.operand(0),
            sizesOf(broadcast),
            Axes.pick(dimensionsOf(broadcast), dimensionsOf(operand)))
        : null;
  }

  private static @Nullable Instruction transpose(Instruction transpose, Builder builder) {
    Instruction operand = transpose.operand(0);
    List<Integer> permutation = dimensionsOf(transpose);
    if (Axes.isSorted(permutation)) {
      return operand;
    }
    return switch (operand.opcode()) {
      case TRANSPOSE ->
          builder.transpose(operand.operand(0), Axes.pick(dimensionsOf(operand), permutation));
      case BROADCAST ->
          builder.broadcast(
              operand.operand(0),
              sizesOf(transpose),
              Axes.positionsIn(permutation, dimensionsOf(operand)));
      default -> null;
    };
  }

  private static @Nullable Instruction reverse(Instruction reverse, Builder builder) {
    Instruction operand = reverse.operand(0);
    List<Integer> outer = dimensionsOf(reverse);
    if (outer.isEmpty()) {
      return operand;
    }
    return switch (operand.opcode()) {
      case REVERSE ->
          builder.reverse(
              operand.operand(0),
              Axes.range(sizesOf(operand).size()).stream()
                  .filter(d -> outer.contains(d) != dimensionsOf(operand).contains(d))
                  .toList());
      case BROADCAST ->
          builder.broadcast(
              builder.reverse(operand.operand(0), Axes.positionsIn(dimensionsOf(operand), outer)),
              sizesOf(operand),
              dimensionsOf(operand));
      default -> null;
    };
  }

  private static @Nullable Instruction iota(Instruction iota, Builder builder) {
    int dimension = iota.attributes(Attributes.Dimension.class).dimension();
    List<Long> sizes = sizesOf(iota);
    if (sizes.size() == 1) {
      return null;
    }
    Instruction line = builder.iota(Builder.resized(iota, List.of(sizes.get(dimension))), 0);
    return builder.broadcast(line, sizes, List.of(dimension));
  }
}
