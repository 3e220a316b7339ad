package dev.millrace.compiler.pass.simplify;

import static dev.millrace.hlo.build.Builder.dimensionsOf;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Pad.Padding;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.DotSide;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayShape;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Computes without dimensions of size 1. The reshapes that this puts around each instruction cancel
 * between neighbours, and take with them those that JAX writes for {@code keepdims}.
 *
 * <pre>
 * y = f32[8,1] add(a, b)      =>   y = reshape(f32[8] add(reshape(a), reshape(b)))
 * </pre>
 */
public final class UnitDimensionRemoval {
  public static final Rule RULE =
      new Rule(
          "unit-dimension-removal",
          UnitDimensionRemoval::rewrite,
          opcode -> opcode.group() != Opcode.Group.STRUCTURE);

  private UnitDimensionRemoval() {}

  private static @Nullable Instruction rewrite(Instruction instruction, Builder builder) {
    List<Instruction> operands = instruction.operands();
    if (operands.isEmpty()
        || (!hasUnit(instruction)
            && !hasUnit(operands.getFirst())
            && !hasUnit(operands.getLast()))) {
      return null;
    }
    if (instruction.attributes() instanceof Attributes.Reduce reduce) {
      return reduce(instruction, reduce, builder);
    }
    Instruction squeezed = squeezed(instruction, builder);
    return squeezed == null ? null : builder.reshape(squeezed, sizesOf(instruction));
  }

  private static @Nullable Instruction squeezed(Instruction instruction, Builder builder) {
    Instruction operand = instruction.operand(0);
    if (instruction.isElementwise()) {
      return builder.repeat(instruction, squeezeAll(instruction.operands(), builder));
    }
    return switch (instruction.opcode()) {
      case BROADCAST -> sizesOf(operand).isEmpty() ? null : broadcast(instruction, builder);
      case TRANSPOSE ->
          builder.transpose(
              squeeze(operand, builder), renumber(operand, dimensionsOf(instruction)));
      case REVERSE ->
          builder.reverse(squeeze(operand, builder), renumber(operand, dimensionsOf(instruction)));
      case SLICE -> hasUnit(operand) ? slice(instruction, builder) : null;
      case CONCATENATE -> concatenate(instruction, builder);
      case PAD -> pad(instruction, builder);
      case DOT -> dot(instruction, builder);
      default -> null;
    };
  }

  private static Instruction broadcast(Instruction broadcast, Builder builder) {
    return builder.broadcast(
        squeeze(broadcast.operand(0), builder),
        Axes.pick(sizesOf(broadcast), kept(broadcast)),
        renumber(broadcast, dimensionsOf(broadcast)));
  }

  private static Instruction slice(Instruction slice, Builder builder) {
    Instruction operand = slice.operand(0);
    return builder.slice(
        squeeze(operand, builder),
        Axes.pick(slice.attributes(Attributes.Slice.class).ranges(), kept(operand)));
  }

  private static @Nullable Instruction concatenate(Instruction concatenate, Builder builder) {
    List<Integer> kept = kept(concatenate);
    int joined = kept.indexOf(concatenate.attributes(Attributes.Dimension.class).dimension());
    if (!hasUnit(concatenate) || joined < 0) {
      return null;
    }
    return builder.concatenate(
        concatenate.operands().stream().map(piece -> keep(piece, kept, builder)).toList(), joined);
  }

  private static @Nullable Instruction pad(Instruction pad, Builder builder) {
    List<Padding> paddings = pad.attributes(Attributes.Pad.class).paddings();
    List<Integer> kept =
        Axes.range(paddings.size()).stream()
            .filter(d -> sizesOf(pad).get(d) != 1 || !paddings.get(d).equals(new Padding(0, 0, 0)))
            .toList();
    return kept.size() == paddings.size()
        ? null
        : builder.pad(
            keep(pad.operand(0), kept, builder), pad.operand(1), Axes.pick(paddings, kept));
  }

  private static Instruction dot(Instruction dot, Builder builder) {
    Attributes.Dot numbers = dot.attributes(Attributes.Dot.class);
    return DotSide.multiply(
        builder,
        squeeze(DotSide.left(dot.operand(0), numbers), builder),
        squeeze(DotSide.right(dot.operand(1), numbers), builder),
        dot);
  }

  private static Instruction reduce(
      Instruction instruction, Attributes.Reduce reduce, Builder builder) {
    List<Instruction> operands = instruction.operands();
    int count = operands.size() / 2;
    List<Long> sizes = instruction.shape().leaves().getFirst().dimensions();
    List<Instruction> results =
        builder.reduce(
            squeezeAll(operands.subList(0, count), builder),
            operands.subList(count, 2 * count),
            renumber(operands.getFirst(), reduce.dimensions()),
            reduce.reducer());
    return builder.pack(
        instruction.shape(), results.stream().map(r -> builder.reshape(r, sizes)).toList());
  }

  private static DotSide squeeze(DotSide side, Builder builder) {
    Instruction operand = side.operand();
    return new DotSide(
        squeeze(operand, builder),
        renumber(operand, side.batch()),
        renumber(operand, side.contracting()));
  }

  private static Instruction squeeze(Instruction array, Builder builder) {
    return keep(array, kept(array), builder);
  }

  private static List<Instruction> squeezeAll(List<Instruction> arrays, Builder builder) {
    return arrays.stream().map(array -> squeeze(array, builder)).toList();
  }

  private static Instruction keep(Instruction array, List<Integer> dimensions, Builder builder) {
    return builder.reshape(array, Axes.pick(sizesOf(array), dimensions));
  }

  private static List<Integer> renumber(Instruction array, List<Integer> dimensions) {
    return Axes.positionsIn(kept(array), dimensions);
  }

  private static List<Integer> kept(Instruction array) {
    List<Long> sizes = sizesOf(array);
    return Axes.range(sizes.size()).stream().filter(d -> sizes.get(d) != 1).toList();
  }

  static boolean hasUnit(Instruction value) {
    return value.shape() instanceof ArrayShape array && array.dimensions().contains(1L);
  }
}
